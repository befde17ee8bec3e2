"""Two stations on one channel at the same moment, from samples."""

from dataclasses import replace

import numpy as np

import towns
from semsense.simulate.station import Keying

GRID_M = np.array([(x, y) for x in (150, 700, 1300, 1850) for y in (150, 700, 1300, 1850)], float)
PLACES_M = np.array([(420, 380), (1600, 1550)])


def test_a_station_that_keys_up_over_another_gets_its_own_place_and_track():
    stations = [
        towns.station(1, 50e3, "4FSK", 18, tuple(PLACES_M[0])),
        towns.station(2, 50e3, "4FSK", 18, tuple(PLACES_M[1]), overs=Keying(10, 0.8, 0.6)),
        towns.station(3, -60e3, "4FSK", 18, (1000, 900)),
    ]
    made = towns.town(stations, 250e3, shadowing_db=3)
    made = replace(made, receivers_m=GRID_M, flaws=[towns.USUAL] * len(GRID_M))
    results, _ = towns.run(made, 1.8, propagation={"shadowing_db": 3})
    assert [len(results[k].emitters) for k in (4, 9, 12, 17)] == [2, 3, 3, 2]
    alone, *both = sorted(results[12].emitters, key=lambda e: (e.freq_hz > towns.CENTER_HZ, e.x_m))
    assert alone.count_chances is None
    for emitter, place_m in zip(both, PLACES_M, strict=True):
        assert np.hypot(*((emitter.x_m, emitter.y_m) - place_m)) < min(emitter.radius_m, 250)
        assert emitter.count_chances[1] > 0.5
    first = [e.track for k in (4, 17) for e in results[k].emitters if e.freq_hz > towns.CENTER_HZ]
    assert first == [both[0].track] * 2 and both[1].track not in (None, *first)
