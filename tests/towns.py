"""Small towns for tests, played through the library."""

import numpy as np

import semsense
from semsense.evaluation.town_run import site_of
from semsense.simulate.air import Air, Town
from semsense.simulate.cheap import Flaws
from semsense.simulate.demo_town import RECEIVERS
from semsense.simulate.station import Station

CENTER_HZ = 446e6
USUAL = Flaws(bits=8, passband=0.95, lines=((0.0, -5.0),), image=0.003, noise_dbfs=-40)


def station(number, offset_hz, waveform="FM speech", level_db=25, place=None, **rest):
    """Each number has a place and shadows of its own."""
    x_m, y_m = place or np.random.default_rng(number).uniform(200, 1800, 2)
    width_hz = rest.pop("width_hz", 11e3 if "speech" in waveform else 9e3)
    return Station(x_m, y_m, offset_hz, width_hz, level_db, waveform, number % 7, number, **rest)


def town(stations, rate=500e3, flaws=None, seed=1, **rest):
    flaws = flaws or [USUAL] * 6
    return Town(seed, RECEIVERS[: len(flaws)], stations, flaws, rate, CENTER_HZ, **rest)


def frames(made, seconds, site):
    """Of each interval."""
    air, receivers = Air(made), [semsense.Receiver(site, name) for name in site.names]
    return [
        [frame for r, own in enumerate(receivers) for frame in own.push(air.heard(r, interval).iq)]
        for interval in range(round(seconds / made.interval_s))
    ]


def run(made, seconds, **settings):
    """Results and transmissions, under default settings."""
    site = site_of(made, **settings)
    fusion = semsense.Fusion(site)
    results = [result for own in frames(made, seconds, site) for result in fusion.push(own)]
    results += fusion.finish()
    assert not fusion.dropped
    return results, semsense.transmissions(site, results)


def tracks(results):
    """The last that is said of each."""
    return list({track.id: track for result in results for track in result.tracks}.values())


def offsets_hz(listed):
    return sorted(own.freq_hz - CENTER_HZ for own in listed)


def share_right(results, true_hz, within_hz=3000):
    """Of the intervals, those that list just these frequencies."""
    return np.mean(
        [
            len(r.emitters) == len(true_hz)
            and np.allclose(offsets_hz(r.emitters), sorted(true_hz), rtol=0, atol=within_hz)
            for r in results
        ]
    )
