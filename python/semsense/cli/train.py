"""`semsense train`."""

from pathlib import Path
from typing import Any

import click

from semsense.cli import options


@options.command("compact")
@click.argument("recipe")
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
    recipe: str,
    out: Path | None,
    device: str | None,
    threads: int | None,
    overwrite: bool,
    **changes: Any,
) -> None:
    """Train a model from a recipe; run it again to resume.

    RECIPE is a shipped model's name, or a recipe file.
    """
    options.not_both(steps=changes["steps"], minutes=changes["minutes"])
    import torch

    from semsense.training import loop
    from semsense.training.recipe import load_recipe

    if threads:
        torch.set_num_threads(threads)
    folder = out or Path("runs", Path(recipe).stem)
    loop.train(load_recipe(recipe).changed(**changes), folder, device, overwrite)
    print(f"The model is in {folder}")
