from dataclasses import replace

import numpy as np
import pytest

from semsense.locating.locator import OUTSIDE, Readings, locate
from semsense.locating.placer import places
from semsense.locating.prior import Prior
from semsense.locating.region import likely_region
from semsense.simulate.scenes import path_gain_db

PRIOR = Prior((0, 1000), (0, 1000), 3.0, 0.0, (0, 10))


def trial(count, receivers, shadowing_db=0.0, side=1000):
    rng = np.random.default_rng(0)
    places, positions = (
        rng.uniform(0, side, (count, 2)),
        rng.uniform(0, side, (count, receivers, 2)),
    )
    snr_db = path_gain_db(np.linalg.norm(positions - places[:, None], axis=2)) + rng.uniform(
        0, 10, (count, 1)
    )
    return places, positions, snr_db + shadowing_db * rng.standard_normal(snr_db.shape)


def located(prior, places, positions, snr_db):
    scale = np.full(snr_db.shape, 0.2)
    found = locate(prior, positions, Readings(snr_db, scale, scale))
    return np.hypot(*(found[:2] - places.T)), found.radius_m


@pytest.mark.parametrize(("side", "receivers"), [(1000, 8), (10_000, 8), (1000, 300)])
def test_exact_powers_give_the_place(side, receivers):
    prior = replace(PRIOR, x_m=(0, side), y_m=(0, side))
    errors, _ = located(prior, *trial(60, receivers, side=side))
    assert np.median(errors) < side / 300


@pytest.mark.parametrize("receivers", [1, 4, 12])
def test_the_radius_holds_about_nine_in_ten(receivers):
    errors, radii = located(replace(PRIOR, shadowing_db=5.0), *trial(800, receivers, 5.0))
    assert 0.86 <= np.mean(errors <= radii) <= 0.94


def test_one_wild_reading_and_one_missing_do_little_harm():
    places, positions, snr_db = trial(60, 9)
    snr_db[:, 0] += 25
    snr_db[:, 1] = np.nan
    assert np.median(located(PRIOR, places, positions, snr_db)[0]) < 10


def test_an_emitter_beyond_the_area_is_marked_and_not_pinned_to_the_edge():
    places, positions, _ = trial(100, 10)
    places[50:, 0] = -600
    snr_db = path_gain_db(np.linalg.norm(positions - places[:, None], axis=2)) + 5
    found = locate(PRIOR, positions, Readings(snr_db, *np.full((2, 100, 10), 0.5)))
    assert found.outside[:50].max() < OUTSIDE <= found.outside[50:].min()
    assert np.median(found.x_m[50:]) == pytest.approx(-600, abs=100)


@pytest.mark.parametrize("power_db", [np.nan, 20.0])
def test_arrival_times_place_an_emitter_with_powers_or_without(power_db):
    receivers_m = np.array([(0, 0), (9e3, 0), (0, 9e3), (9e3, 9e3), (4e3, -2e3)])
    ranges_m = np.linalg.norm(receivers_m - (3e3, 5e3), axis=1) + 1234
    arrivals = np.column_stack([receivers_m, ranges_m, np.full(5, 30.0**2)])
    prior = Prior((-1e3, 1e4), (-3e3, 1e4), 3.2, 8.0, (0, 60))
    readings = Readings(np.full((1, 5), power_db), *np.ones((2, 1, 5)))
    (place,) = places(prior, receivers_m, readings, arrivals=arrivals)
    assert np.hypot(place.x_m - 3e3, place.y_m - 5e3) < 20 < place.radius_m < 120
    assert place.located_by == "time"
    assert likely_region(prior, receivers_m, readings.rows(0), arrivals)
