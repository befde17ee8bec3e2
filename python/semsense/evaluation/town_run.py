"""A town played through the library's receivers and fusion node."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from semsense.evaluation import plain_detector
from semsense.evaluation.town_scores import OnAir, Tally, match, truth
from semsense.fusion.transmissions import Transmissions
from semsense.inputs import open_model
from semsense.library.fusion import Fusion
from semsense.receiver.features import FeatureExtractor
from semsense.receiver.receiver import Receiver
from semsense.report.erasure import ErasureLink
from semsense.simulate.air import Air, Town
from semsense.simulate.site import field_site
from semsense.site import Site
from semsense.values import Emitter, Result


class Played(NamedTuple):
    """One interval."""

    true: list[OnAir]
    frames: dict[str, list[bytes]]  # by system
    plain: list[Emitter]
    shifts_hz: np.ndarray  # each receiver's true tuning error


def site_of(town: Town, **settings: Any) -> Site:
    """With nothing set but what an operator knows: places, area and band."""
    own = field_site(town.receivers_m, "") | {
        "interval_s": town.interval_s,
        "mode": "replay",
        "band": {"center_hz": town.center_hz, "sample_rate": town.sample_rate},
        "area": {"x_m": town.area[0], "y_m": town.area[1]},
    }
    return Site.model_validate(own | settings)


def play(town: Town, sites: dict[str, Site], intervals: int) -> Iterator[Played]:
    air = Air(town)
    receivers = {name: [Receiver(site, r) for r in site.names] for name, site in sites.items()}
    spec = open_model(next(iter(sites.values()))).manifest.features
    extractor = FeatureExtractor(spec, town.sample_rate, town.interval_s)
    for interval in range(intervals):
        arrived = [air.heard(r, interval) for r in range(len(town.flaws))]
        frames = {
            name: [f for r, a in zip(own, arrived, strict=True) for f in r.push(a.iq)]
            for name, own in receivers.items()
        }
        # The baseline is told each receiver's tuning error, which `field` has to learn.
        bin_hz = town.sample_rate / extractor.framing.size
        peaks = [
            plain_detector.peaks_hz(extractor.push(a.iq)[1][0], bin_hz) - a.shift_hz
            for a in arrived
        ]
        plain = [Emitter(0, 0, freq_hz=town.center_hz + f) for f in plain_detector.shared_hz(peaks)]
        yield Played(
            truth(air, interval, arrived), frames, plain, np.array([a.shift_hz for a in arrived])
        )


def fuse(site: Site, played: list[Played], system: str, erasure: float = 0.0) -> list[Result]:
    fusion, link = Fusion(site), ErasureLink(erasure)
    frames = (data for own in played for frame in own.frames[system] if (data := link.carry(frame)))
    return fusion.push(frames) + fusion.finish()


def score_plain(town: Town, played: list[Played]) -> Tally:
    tally = Tally()
    for interval, own in enumerate(played):
        time_s = interval * town.interval_s
        tally.count(town, time_s, own.true, own.plain, match(town, time_s, own.true, own.plain))
    return tally


def common_error_hz(played: Played, result: Result, before_hz: float) -> float:
    """No site can know an error that all its oscillators share. It is taken as the one that matches most."""
    true_hz = np.array([freq_hz for own in played.true for freq_hz, _ in own.bands])
    listed_hz = np.array([e.freq_hz for e in result.emitters or ()], float)
    gaps_hz = (listed_hz[:, None] - true_hz).ravel()
    tries = np.append(
        before_hz,
        gaps_hz[
            (gaps_hz > played.shifts_hz.min() - 500) & (gaps_hz < played.shifts_hz.max() + 500)
        ],
    )
    votes = (np.abs(gaps_hz - tries[:, None]) < 1000).sum(1)
    return float(tries[votes.argmax()])


def score(town: Town, played: list[Played], results: list[Result]) -> Tally:
    tally, off_hz = Tally(), float(played[0].shifts_hz.mean())
    stations, overs = set(), set()
    for result in results:
        own, listed, time_s = (
            played[result.interval],
            result.emitters or (),
            result.interval * town.interval_s,
        )
        off_hz = common_error_hz(own, result, off_hz)
        pairs = match(town, time_s, own.true, listed, off_hz)
        tally.count(town, time_s, own.true, listed, pairs)
        for i, k in pairs.items():
            if listed[k].track:
                number = own.true[i].station
                stations.add(number)
                overs.add((number, town.stations[number].overs.over(time_s + town.interval_s)))
    log = Transmissions(town.interval_s)
    transmissions = log.follow(results) + log.under_way()
    tracks = {track.id for result in results for track in result.tracks}
    tally.counts.update(
        stations=len(stations),
        overs=len(overs),
        tracks=len(tracks),
        transmissions=len(transmissions),
    )
    return tally
