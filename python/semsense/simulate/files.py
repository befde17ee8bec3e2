"""A simulated site as files: a site file, SigMF recordings and their truth."""

import shutil
from pathlib import Path

import sigmf
import tomlkit
from tqdm import tqdm

from semsense.errors import SemsenseError
from semsense.files import refuse_existing
from semsense.fusion.output import JsonLines
from semsense.simulate import scenes
from semsense.simulate.site import SimulatedSite, reference_site
from semsense.site import Site

START, FIRST_INTERVAL = "2026-01-01T00:00:00.000000Z", 1_767_225_600_000


def write_site(
    folder: Path, seed: int, receivers: int, intervals: int, overwrite: bool = False
) -> None:
    refuse_existing(folder, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    needed = receivers * intervals * scenes.SAMPLES * 8
    if needed > shutil.disk_usage(folder).free:
        raise SemsenseError(
            f"the recordings need {needed / 1e9:.1f} GB, more than {folder} has free"
        )
    settings = reference_site(scenes.draw_receivers(seed, receivers), "{name}.sigmf-meta")
    site = Site.model_validate(settings)
    simulated = SimulatedSite(site, seed)
    numbers = range(FIRST_INTERVAL, FIRST_INTERVAL + intervals)
    paths = [folder / f"{name}.sigmf-data" for name in site.names]
    for interval in tqdm(numbers, "simulating", unit=" intervals", disable=None, leave=False):
        for receiver, path in enumerate(paths):
            with path.open("wb" if interval == numbers[0] else "ab") as file:
                simulated.heard(receiver, interval).tofile(file)
    for path in paths:
        described = {
            "core:datatype": "cf32_le",
            "core:sample_rate": scenes.SAMPLE_RATE,
            "core:description": f"Simulated reference scenes, seed {seed}",
            "core:recorder": "gr-semsense",
        }
        meta = sigmf.SigMFFile(data_file=path, global_info=described, skip_checksum=True)
        meta.add_capture(0, {"core:frequency": scenes.CENTER_HZ, "core:datetime": START})
        meta.validate()
        path.with_suffix(".sigmf-meta").write_text(meta.dumps() + "\n")
    truth = JsonLines(folder / "truth.jsonl", overwrite=True)
    truth.write(list(simulated.truth(numbers)))
    truth.close()
    (folder / "site.toml").write_text(tomlkit.dumps(settings))
