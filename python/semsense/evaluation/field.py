"""The default model on the town scenes, as IQ, beside a plain detector."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from semsense.evaluation import town_run
from semsense.evaluation.findings import Findings, Table
from semsense.evaluation.recorded import recorded_takes
from semsense.evaluation.running import progress
from semsense.evaluation.town_scores import Tally
from semsense.simulate.air import Town
from semsense.simulate.takes import Take
from semsense.simulate.town import draw_town
from semsense.site.link import THIN_BYTES

_INTERVALS = 100  # 10 s
_THIN, _PLAIN = f"{THIN_BYTES} bytes", "plain detector"
_ERASURES = (0.3, 0.6)
_TOWNS_A_SEED = 1000


def study(seed: int, model: str, scenes: int, manifest: Path | None) -> Iterator[Findings]:
    listing: dict[tuple[str, str], Tally] = defaultdict(Tally)
    placing: dict[tuple[float, float], Tally] = defaultdict(Tally)
    takes = recorded_takes(manifest) if manifest else []
    for number in progress(range(scenes), "towns"):
        town = draw_town(_TOWNS_A_SEED * seed + number)
        tallies = _score(town, model, links=True)
        for system, tally in tallies.items():
            listing["all towns", system] += tally
            if system in (model, _PLAIN):
                listing[f"{town.sample_rate / 1e6:g} MS/s", system] += tally
        placing[town.area[0][1] / 1e3, town.shadowing_db] += tallies[model]
        if takes and number % 3 == 0:
            for system, tally in _score(_with_recordings(town, takes), model, links=False).items():
                listing["real recordings as waveforms", system] += tally
        record = {"town": number, **tallies[model].counts}
        yield Findings(
            _tables(listing, placing, number + 1), records=[record], interim=number + 1 < scenes
        )


def _tables(
    listing: dict[tuple[str, str], Tally], placing: dict[tuple[float, float], Tally], towns: int
) -> list[Table]:
    rows = [
        {"towns": case, "system": system, **tally.listing()}
        for (case, system), tally in sorted(
            listing.items(), key=lambda item: (item[0][0] != "all towns", item[0][0])
        )
    ]
    places = [
        {"side km": side_km, "shadowing dB": shadowing_db, **tally.placing()}
        for (side_km, shadowing_db), tally in sorted(placing.items())
    ]
    places.append(
        {"side km": "all", "shadowing dB": "all", **sum(placing.values(), Tally()).placing()}
    )
    return [
        Table("field", f"Listing, in {towns} towns of 10 s", rows),
        Table("field-places", "Locating", places),
    ]


def _score(town: Town, model: str, links: bool) -> dict[str, Tally]:
    """By system. With `links`, also over a thin link and over lossy ones."""
    sites = {model: town_run.site_of(town, model=model)}
    if links:
        sites[_THIN] = town_run.site_of(town, model=model, report_bytes=THIN_BYTES)
    played = list(town_run.play(town, sites, _INTERVALS))
    runs = {name: town_run.fuse(site, played, name) for name, site in sites.items()}
    for erasure in _ERASURES if links else ():
        runs[f"{erasure:.0%} of reports lost"] = town_run.fuse(sites[model], played, model, erasure)
    tallies = {name: town_run.score(town, played, results) for name, results in runs.items()}
    return {model: tallies[model], _PLAIN: town_run.score_plain(town, played)} | tallies


def _with_recordings(town: Town, takes: list[Take]) -> Town:
    """Each digital station plays a real recording, at its own width."""
    rng = np.random.default_rng(town.seed)
    stations = [
        s
        if s.waveform in ("FM speech", "AM speech", "carrier", "noise")
        else replace(s, take=takes[rng.integers(len(takes))])
        for s in town.stations
    ]
    return replace(town, stations=stations)
