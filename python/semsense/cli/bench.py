"""`semsense bench`."""

import argparse
import importlib
import json

from tqdm import tqdm

from semsense.bench import NAMES, Measure
from semsense.errors import SemsenseError
from semsense.evaluation.findings import Table


def run(args: argparse.Namespace) -> None:
    if unknown := set(args.names) - set(NAMES):
        raise SemsenseError(f"no benchmark '{unknown.pop()}'; there are {', '.join(NAMES)}")
    measures: list[Measure] = []
    for name in tqdm(args.names or NAMES, "benchmarks", disable=None, leave=False):
        measures += importlib.import_module(f"semsense.bench.{name}").measure(args.scale)
    rows = [
        {
            k: float(f"{v:.3g}") if isinstance(v, float) else v
            for k, v in (vars(m) | {"ratio": m.ratio}).items()
        }
        for m in measures
    ]
    print(json.dumps(rows, indent=1) if args.json else Table("bench", "", rows).markdown())
