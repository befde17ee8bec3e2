"""`semsense bench`."""

import importlib
import json

import click

from semsense.cli import options


@options.command("receiver --json")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--scale", type=options.POSITIVE, default=1.0, help="multiplies the work")
@options.as_json
def bench(names: tuple[str, ...], scale: float, as_json: bool) -> None:
    """Time the product beside its baselines.

    Each NAME is a benchmark. With none, all of them run.
    """
    from tqdm import tqdm

    from semsense.bench import NAMES, Measure
    from semsense.evaluation.findings import Table

    if unknown := set(names) - set(NAMES):
        raise click.ClickException(f"no benchmark '{unknown.pop()}'; there are {', '.join(NAMES)}")
    measures: list[Measure] = []
    for name in tqdm(names or NAMES, "benchmarks", disable=None, leave=False):
        measures += importlib.import_module(f"semsense.bench.{name}").measure(scale)
    rows = [
        {
            k: float(f"{v:.3g}") if isinstance(v, float) else v
            for k, v in (vars(m) | {"ratio": m.ratio}).items()
        }
        for m in measures
    ]
    print(json.dumps(rows, indent=1) if as_json else Table("bench", "", rows).markdown())
