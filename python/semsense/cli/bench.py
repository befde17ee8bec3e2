"""`semsense bench`."""

import importlib
import json
from typing import Any

import click

from semsense.cli import options


@options.command("rtlsdr --json")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--scale", type=options.POSITIVE, default=1.0, help="multiplies the work")
@click.option("--twice", is_flag=True, help="run again, and fail if a figure moves by over 15 %")
@options.as_json
def bench(names: tuple[str, ...], scale: float, twice: bool, as_json: bool) -> None:
    """Time the product beside its baselines.

    Each NAME is a benchmark. With none, all of them run. A value is the median of its rounds,
    with the lowest and the highest in brackets. A ratio is the median of the rounds' own.
    """
    from tqdm import tqdm

    from semsense.bench import NAMES, STEADY, Measure, pin

    if unknown := set(names) - set(NAMES):
        raise click.ClickException(f"no benchmark '{unknown.pop()}'; there are {', '.join(NAMES)}")
    pin()

    def run() -> list[Measure]:
        return [
            measure
            for name in tqdm(names or NAMES, "benchmarks", disable=None, leave=False)
            for measure in importlib.import_module(f"semsense.bench.{name}").measure(scale)
        ]

    measures = run()
    rows = [measure.to_dict() for measure in measures]
    if twice:
        for row, first, again in zip(rows, measures, run(), strict=True):
            row["apart_percent"] = 100 * first.apart(again)
    _show([{key: _rounded(value) for key, value in row.items()} for row in rows], as_json)
    if moved := [row["work"] for row in rows if row.get("apart_percent", 0) > 100 * STEADY]:
        raise click.ClickException(
            f"the two runs differ by over {STEADY:.0%} in: {'; '.join(moved)}"
        )


def _show(rows: list[dict[str, Any]], as_json: bool) -> None:
    from semsense.evaluation.findings import Table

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
