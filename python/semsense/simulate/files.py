"""A simulated site as files: a site file, SigMF recordings and their truth."""

from fractions import Fraction
from pathlib import Path

import tomlkit
from tqdm import tqdm

from semsense.files import check_room, refuse_existing
from semsense.fusion.output import JsonLines
from semsense.recordings.writer import SigmfWriter
from semsense.simulate.site import SimulatedSite, site_for
from semsense.site import Site

START_S = 1_767_225_600  # 2026


def write_site(
    folder: Path,
    seed: int,
    receivers: int | None,
    intervals: int,
    overwrite: bool = False,
    kind: str = "reference",
) -> Site:
    refuse_existing(folder, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    settings = site_for(kind, seed, receivers, "{name}.sigmf-meta")
    site = Site.model_validate(settings)
    simulated, first = SimulatedSite(site, seed, kind), round(START_S / site.interval_s)
    check_room(folder, len(site.names) * intervals * simulated.clock.samples * 8)
    described = {"core:description": f"Simulated {kind} scenes, seed {seed}"}
    writers = [
        SigmfWriter(folder / name, site.band.sample_rate, site.band.center_hz, described)
        for name in site.names
    ]
    numbers = range(first, first + intervals)
    for interval in tqdm(numbers, "simulating", unit=" intervals", disable=None, leave=False):
        for receiver, writer in enumerate(writers):
            writer.add(
                simulated.heard(receiver, interval),
                Fraction(START_S) if interval == first else None,
            )
    truth = JsonLines(folder / "truth.jsonl", "overwrite")
    truth.add(simulated.truth(numbers))
    truth.close()
    (folder / "site.toml").write_text(tomlkit.dumps(settings))
    return site
