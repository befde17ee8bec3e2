"""Tracks and transmissions, from readings."""

import numpy as np

import semsense
import towns
from semsense.evaluation.town_run import site_of
from semsense.fusion.found import FOUND
from semsense.fusion.tracker import Tracker
from semsense.locating.locator import Readings, locate
from semsense.locating.prior import Prior
from semsense.report import frame
from semsense.simulate.demo_town import AREA, RECEIVERS
from semsense.simulate.scenes import path_gain_db
from semsense.simulate.station import Keying
from semsense.values import ALWAYS

PRIOR = Prior(*AREA, 3.0, 2.0, (-60, 80))
ONE = np.array([(446.1e6, 9e3, 0.99, ALWAYS)], FOUND)


def follow(places, fading_db, erasure=0.0, intervals=None):
    """The track numbers of an emitter at each of these places in turn, and where the last is put."""
    rng, tracker, numbers = np.random.default_rng(0), Tracker(8, 0.1), []
    for interval, place in zip(intervals or range(len(places)), places, strict=True):
        snr_db = path_gain_db(np.linalg.norm(RECEIVERS - place, axis=1))
        snr_db += rng.normal(0, fading_db, 8)
        snr_db[1:][rng.random(7) < erasure] = np.nan
        rows = tracker.follow(interval, "", ONE, Readings(snr_db[None], *np.ones((2, 1, 8))))
        numbers.append(tracker.heads["number"][rows[0]])
    found = locate(PRIOR, RECEIVERS, tracker.pooled(rows))
    return numbers, (found.x_m[0], found.y_m[0]), found.radius_m[0]


def test_a_vehicle_keeps_its_track_and_the_track_keeps_up():
    places = np.linspace((300, 600), (1700, 1300), 800)
    numbers, place, _ = follow(places, 0.7, erasure=0.3)
    assert numbers.count(1) > 790 and np.linalg.norm(place - places[-1]) < 120


def test_time_averages_fading_away_but_not_shadowing():
    *_, early_m = follow([(600, 1300)] * 10, 0.5)
    numbers, place, late_m = follow([(600, 1300)] * 300, 2.5)
    assert set(numbers[5:]) == {1}
    assert np.linalg.norm(np.subtract(place, (600, 1300))) < 90 and late_m > 0.7 * early_m


def test_a_radio_that_is_carried_about_and_fades_deeply_is_one_track():
    numbers, _, _ = follow([(600, 1300)] * 300, 5.5)
    assert numbers.count(1) > 285


def test_a_station_that_returns_after_an_hour_has_its_old_track():
    places = [(600, 1300)] * 9 + [(1400, 500)] * 9 + [(600, 1300)] * 3
    numbers, _, _ = follow(places, 0.5, intervals=[*range(18), 36_000, 36_001, 36_002])
    assert numbers == [0, *[1] * 8, 0, 0, *[2] * 7, 1, 1, 1]


def test_lost_reports_are_no_pause_and_an_answer_ends_an_over():
    overs = Keying(1.2, 0.5), Keying(10, 0.4, 0.5)
    places = (400, 600), (1300, 1100)
    made = towns.town(
        [towns.station(i, 50e3, "4FSK", 25, places[i], overs=overs[i]) for i in range(2)], 250e3
    )
    site = site_of(made)
    fusion = semsense.Fusion(site)
    frames = [
        f for own in towns.frames(made, 1.5, site) for f in own if frame.decode(f).interval != 2
    ]
    results = fusion.push(frames) + fusion.finish()
    found = [(t.start[17:21], t.duration_s, t.track) for t in semsense.transmissions(site, results)]
    assert found == [("00.0", 0.5, 1), ("00.5", 0.4, 2), ("01.2", 0.3, 1)]
    assert results[2].emitters is None and [t.active for t in results[2].tracks] == [None]
    assert results[0].emitters[0].track is None
