"""`semsense simulate` and `score`."""

import argparse
import json
import shlex

from semsense.errors import SemsenseError
from semsense.evaluation.scoring import pool, score_scenes
from semsense.fusion.output import read_lines
from semsense.inputs import lay_out
from semsense.simulate.files import write_site
from semsense.site import Site


def simulate(args: argparse.Namespace) -> None:
    kind = args.scenes or "reference"
    intervals = args.intervals or (100 if kind == "reference" else 30)
    site = write_site(args.folder, args.seed, args.receivers, intervals, args.overwrite, kind)
    print(
        f"Wrote {len(site.names)} recordings of {intervals} intervals, site.toml and truth.jsonl."
    )
    print(f"Next: semsense run {shlex.quote(str(args.folder / 'site.toml'))}")


def score(args: argparse.Namespace) -> None:
    lines, truths = read_lines(args.output), read_lines(args.truth)
    if any(e["radius_m"] for truth in truths for e in truth["emitters"] or ()):
        raise SemsenseError(f"{args.truth} is an output, not the truth, which comes last")
    if not {line["interval"] for line in lines} & {truth["interval"] for truth in truths}:
        raise SemsenseError(f"{args.output} and {args.truth} have no interval in common")
    result = pool(
        score_scenes(
            lines,
            [t for t in truths if t["emitters"] is not None],
            lay_out(Site.load(args.site)).bounds_m,
        )
    )
    print(json.dumps(vars(result)) if args.json else result.describe())
