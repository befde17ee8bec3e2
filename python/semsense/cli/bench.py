"""`semsense bench`."""

import importlib
import json
from typing import Any

import click

from semsense.cli import options


@options.command("rtlsdr --json")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--scale", type=options.POSITIVE, default=1.0, help="multiplies the work")
@options.as_json
def bench(names: tuple[str, ...], scale: float, as_json: bool) -> None:
    """Time the product beside its baselines.

    Each NAME is a benchmark. With none, all of them run. A value is the median of its rounds,
    with the lowest and the highest in brackets.
    """
    from tqdm import tqdm

    from semsense.bench import NAMES, Measure, pin
    from semsense.evaluation.findings import Table

    if unknown := set(names) - set(NAMES):
        raise click.ClickException(f"no benchmark '{unknown.pop()}'; there are {', '.join(NAMES)}")
    pin()
    measures: list[Measure] = []
    for name in tqdm(names or NAMES, "benchmarks", disable=None, leave=False):
        measures += importlib.import_module(f"semsense.bench.{name}").measure(scale)
    rows = [
        {key: _rounded(value) for key, value in (vars(m) | {"ratio": m.ratio}).items()}
        for m in measures
    ]
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    for row in rows:
        for prefix in ("", "baseline_"):
            if spread := row.pop(f"{prefix}spread"):
                row[f"{prefix}value"] = "{:g} ({:g} to {:g})".format(row[f"{prefix}value"], *spread)
    print(Table("bench", "", rows).markdown())


def _rounded(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_rounded, value))
    return float(f"{value:.3g}") if isinstance(value, float) else value
