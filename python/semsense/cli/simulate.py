"""`semsense simulate` and `score`."""

import json
import shlex
from pathlib import Path

import click

from semsense.cli import options


@options.command("sim")
@options.path("folder", metavar="DIR")
@options.scenes("reference")
@options.overwrite
def simulate(
    folder: Path,
    scenes: str | None,
    intervals: int | None,
    receivers: int | None,
    seed: int,
    overwrite: bool,
) -> None:
    """Write a site file, SigMF recordings and their truth."""
    from semsense.simulate.files import write_site

    kind = scenes or "reference"
    intervals = intervals or (100 if kind == "reference" else 30)
    site = write_site(folder, seed, receivers, intervals, overwrite, kind)
    print(
        f"Wrote {len(site.names)} recordings of {intervals} intervals, site.toml and truth.jsonl."
    )
    print(f"Next: semsense run {shlex.quote(str(folder / 'site.toml'))}")


@options.command("sim/site.toml a.jsonl sim/truth.jsonl")
@options.site
@options.path("output")
@options.path("truth_file", metavar="TRUTH")
@options.as_json
def score(site_file: Path, output: Path, truth_file: Path, as_json: bool) -> None:
    """Score a run's output against the truth."""
    from semsense.evaluation.scoring import pool, score_scenes
    from semsense.fusion.output import read_lines
    from semsense.inputs import lay_out
    from semsense.site import Site

    lines, truths = read_lines(output), read_lines(truth_file)
    if any(e["radius_m"] for truth in truths for e in truth["emitters"] or ()):
        raise click.ClickException(f"{truth_file} is an output, not the truth, which comes last")
    if not {line["interval"] for line in lines} & {truth["interval"] for truth in truths}:
        raise click.ClickException(f"{output} and {truth_file} have no interval in common")
    result = pool(
        score_scenes(
            lines,
            [t for t in truths if t["emitters"] is not None],
            lay_out(Site.load(site_file)).bounds_m,
        )
    )
    print(json.dumps(vars(result)) if as_json else result.describe())
