"""`semsense train`."""

from pathlib import Path
from typing import Any

import click

from semsense.cli import options

_SCORES = "scores"


@options.command("compact")
@click.argument("name", metavar="RECIPE")
@options.path("recordings", nargs=-1, metavar="[RECORDINGS]...")
@options.file("--check", multiple=True, help="hold these recordings out, instead of a quarter")
@options.file("--out", metavar="DIR", help="default: runs/RECIPE")
@click.option("--seed", type=options.number(int, 0))
@click.option("--steps", type=options.COUNT)
@click.option("--minutes", type=options.POSITIVE, help="fit the schedule to this CPU time")
@click.option("--encoder", metavar="MODULE:CLASS", help="use another encoder")
@click.option("--decoder", metavar="MODULE:CLASS", help="use another decoder")
@click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), help="default: cuda if there is a GPU"
)
@click.option("--threads", type=options.COUNT)
@options.overwrite
def train(
    name: str,
    recordings: tuple[Path, ...],
    check: tuple[Path, ...],
    out: Path | None,
    device: str | None,
    threads: int | None,
    overwrite: bool,
    **changes: Any,
) -> None:
    """Train a model from a recipe; run it again to resume.

    RECIPE is a shipped model's name, or a recipe file.

    `semsense train amc RECORDINGS` fine-tunes the modulation classifier instead, on SigMF files or
    folders of them. The classes are the labels of their annotations.
    """
    options.not_both(steps=changes["steps"], minutes=changes["minutes"])
    if check and not recordings:
        raise click.UsageError("--check goes with RECORDINGS to fine-tune on")
    import torch

    from semsense.training import loop
    from semsense.training.recipe import load_recipe

    if threads or recordings:  # fine-tuning is so small that more threads only wait for each other
        torch.set_num_threads(threads or 1)
    if recordings:
        folder = out or Path("runs", f"{Path(name).stem}-tuned")
        _fine_tune(name, recordings, check, folder, device, overwrite, changes)
    else:
        folder = out or Path("runs", Path(name).stem)
        loop.train(load_recipe(name).changed(**changes), folder, device, overwrite)
    print(f"The model is in {folder}")


def _fine_tune(
    base: str,
    paths: tuple[Path, ...],
    check: tuple[Path, ...],
    folder: Path,
    device: str | None,
    overwrite: bool,
    changes: dict[str, Any],
) -> None:
    from semsense.evaluation.own_classes import SAVED, study
    from semsense.evaluation.running import run_study
    from semsense.scan.labels import read_and_split
    from semsense.training import loop
    from semsense.training.own_classes import recipe_for

    learned, held = read_and_split(paths, check, changes["seed"] or 0)
    recipe = recipe_for(base, learned).changed(**changes)
    loop.train(recipe, folder, device, overwrite)
    for name in SAVED:  # they would be an earlier model's
        (folder / _SCORES / name).unlink(missing_ok=True)
    if held:
        run_study(study(recipe.seed, str(folder.resolve()), learned, held), folder / _SCORES)
        print()
