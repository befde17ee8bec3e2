"""The default model on what ordinary bands and cheap radios hold, simulated as IQ."""

from dataclasses import replace

import numpy as np
import pytest

import towns
from semsense.fusion.ledger import SIGNAL
from semsense.fusion.tuning import Tuning
from semsense.simulate.station import Keying
from semsense.values import ALWAYS, Span
from towns import USUAL, run, share_right, station, town, tracks

RASTER_HZ = 25e3 * (np.arange(40) - 19.5)


def forty(**rest):
    kinds = "FM speech", "4FSK"
    stations = [station(i, f, kinds[i % 2], 20) for i, f in enumerate(RASTER_HZ)]
    return town(stations, 1.2e6, **rest)


def test_three_stations_that_take_turns_are_three_tracks_and_a_transmission_each_over():
    stations = [
        station(i, 60e3, overs=Keying(9, 2.3, 0.43 + 3 * i), pull_hz=2500, clicks=i == 1)
        for i in range(3)
    ]
    results, transmissions = run(town(stations, 250e3), 27)
    assert len(tracks(results)) == 3
    assert [t.track for t in transmissions] == [1, 2, 3] * 3
    assert [t.duration_s for t in transmissions] == pytest.approx([2.4] * 9, abs=0.15)


def test_forty_stations_on_a_raster_are_all_listed():
    results, _ = run(forty(), 1)
    assert share_right(results, RASTER_HZ) >= 0.9 and len(tracks(results)) == 40
    assert not any("crowded" in r.notes for r in results)


def test_at_51_bytes_forty_stations_are_known_within_2_s_and_the_output_says_crowded():
    results, _ = run(forty(), 3, report_bytes=51)
    assert max(size for r in results for size in r.report_bytes) + 8 <= 51
    assert all(r.notes["crowded"] == list(r.receivers) for r in results)
    assert share_right(results[19:], RASTER_HZ) >= 0.9


def test_at_51_bytes_watched_and_new_signals_go_first_and_an_end_is_told():
    made = forty()
    newcomer = station(50, 525e3, overs=Keying(10, 0.8, 2.2))
    band = {"center_hz": made.center_hz, "sample_rate": made.sample_rate}
    band |= {"watch": [made.center_hz + RASTER_HZ[-1]], "ignore": [made.center_hz + RASTER_HZ[0]]}
    results, transmissions = run(
        replace(made, stations=[*made.stations, newcomer]), 4, report_bytes=51, band=band
    )
    assert np.abs(np.subtract(towns.offsets_hz(results[0].emitters), RASTER_HZ[-1])).min() < 2e3
    assert min(towns.offsets_hz(tracks(results))) > RASTER_HZ[0] + 20e3
    (over,) = (t for t in transmissions if t.freq_hz > made.center_hz + 510e3)
    assert over.start[17:21] in ("02.2", "02.3") and over.duration_s == pytest.approx(0.8, abs=0.25)


@pytest.mark.parametrize(("rate", "apart_hz"), [(2.4e6, 12.5e3), (10e6, 25e3)])
def test_neighbours_are_each_by_themselves(rate, apart_hz):
    true_hz = 300e3 + apart_hz * np.arange(3)
    stations = [station(i, f, ("FM speech", "4FSK")[i == 1]) for i, f in enumerate(true_hz)]
    results, _ = run(town(stations, rate), 0.6)
    assert share_right(results, true_hz) == 1
    assert max(track.bandwidth_hz for track in tracks(results)) < 15e3


def test_a_jammer_that_fills_the_band_is_located_and_every_channel_is_busy():
    jammer = station(3, 0, "noise", 15, (900, 1300), width_hz=560e3, overs=Keying(10, 1.5, 1))
    access = {"channels": 8, "width_hz": 50e3, "false_alarm": 1e-6}
    results, transmissions = run(town([jammer], shadowing_db=2), 3.5, access=access)
    for result in results[10:25]:
        (emitter,) = result.emitters
        assert emitter.bandwidth_hz > 400e3
        assert np.hypot(emitter.x_m - 900, emitter.y_m - 1300) < min(emitter.radius_m, 400)
        assert all(result.notes["channels"]) and not result.notes["grants"]
    for result in (results[8], results[-1]):
        assert result.emitters == () and result.notes["grants"]
    assert [t.duration_s for t in transmissions] == [1.5]


def test_noise_at_one_receiver_is_no_emitter_and_moves_no_power():
    noisy = replace(USUAL, local_db=13, local=Keying(10, 1, 1))
    made = town([station(1, 90e3, "4FSK", 38)], flaws=[noisy, *[USUAL] * 5], fading_db=0)
    results, _ = run(made, 2.5)
    assert share_right(results, [90e3]) == 1 and len(tracks(results)) == 1
    assert np.ptp([r.emitters[0].snr_db[0] for r in results]) < 2


@pytest.mark.parametrize("true_hz", [[70e3], RASTER_HZ[14:26]])
def test_with_cheap_crystals_each_station_is_listed_once(true_hz):
    flaws = [replace(USUAL, ppm=ppm) for ppm in (48, -50, 21, -33, 5, 9)]
    results, _ = run(town([station(i, f) for i, f in enumerate(true_hz)], flaws=flaws), 1.5)
    assert share_right(results[2:], true_hz) == 1
    assert len([t for t in results[-1].tracks if t.intervals > 3]) == len(true_hz)


@pytest.mark.parametrize(
    "flaw",
    [
        {"hump_db": 20, "hump_width": 0.02},
        {"passband": 0.55, "steepness": 40},
        {"passband": 0.8, "ripple": ((1.0, 3, 0),), "stopband_db": -15},
        {"saturation_db": 34},
    ],
)
def test_a_radios_own_shape_and_products_are_no_emitters(flaw):
    flaws = [replace(USUAL, **flaw, noise_dbfs=-44)] * 2 + [
        USUAL if "saturation_db" in flaw else replace(USUAL, **flaw)
    ] * 4
    strong = [
        station(1, 50e3, level_db=30, place=(450, 400)),
        station(2, 100e3, level_db=30, place=(300, 550)),
    ]
    strong += [station(3, -60e3, "4FSK", 30, (1600, 1500))]
    results, _ = run(town(strong, flaws=flaws, shadowing_db=2), 1)
    assert share_right(results, [50e3, 100e3, -60e3]) == 1


@pytest.mark.parametrize("ppm", [0, 30])
def test_a_bare_carrier_is_listed_and_a_receivers_spur_is_not(ppm):
    flaws = [
        replace(USUAL, ppm=ppm * (r - 2.5) / 2.5, lines=((0.0, -5.0), (0.31 - 0.13 * r, -2.0)))
        for r in range(6)
    ]
    results, _ = run(town([station(1, 470e3, "carrier")], 1.2e6, flaws), 1)
    assert share_right(results[1:], [470e3]) == 1


def spurred(seed, receivers=6, more=()):
    """Crystals within 20 ppm, and three spurs each in 250 kHz, beside DC spikes that are alike."""
    rng = np.random.default_rng(seed)
    return [
        replace(
            USUAL,
            ppm=rng.uniform(-20, 20),
            lines=((0.0, -3.0), *more, *map(tuple, rng.uniform((-0.44, -10), (0.44, 5), (3, 2)))),
        )
        for _ in range(receivers)
    ]


@pytest.mark.parametrize("more", [(), ((-0.28, 5.0),)], ids=["own spurs", "one in common too"])
@pytest.mark.parametrize("seed", range(3))
def test_a_bare_carrier_is_found_among_many_spurs(seed, more):
    results, _ = run(town([station(1, 50e3, "carrier")], 250e3, spurred(seed, more=more)), 1)
    assert share_right(results[1:], [50e3], 6000) == 1


def test_a_spur_beside_one_receivers_dc_spike_makes_no_emitter():
    flaws = [replace(USUAL, lines=((0.0, -3.0), (0.003, -2.0))[: 1 + (r < 1)]) for r in range(6)]
    assert share_right(run(town([], 250e3, flaws), 1)[0], []) == 1


def test_a_receiver_that_hears_only_its_widened_dc_spike_is_not_tuned_to_it():
    tuning = Tuning(Span.around(446e6, 250e3), np.full(4, np.nan))
    signals = np.zeros(4, SIGNAL).view(np.recarray)
    signals.receiver, signals.freq_hz = range(4), 446e6 + np.array([40e3, 40e3, 41e3, 200])
    signals.width_hz = signals.widest_hz = 2e3
    signals.power_db, signals.confidence, signals.on, signals.run = 55, 0.97, ALWAYS, 1
    tuning.correct(np.asarray(signals).view(SIGNAL), np.ones(4, int))
    assert tuning.settled.tolist() == [True, True, True, False]


@pytest.mark.parametrize("seed", range(3))
def test_the_first_burst_that_cheap_radios_hear_is_one_transmission(seed):
    burst = station(1, 50e3, "2FSK", 16, overs=Keying(9, 0.02, 1.04))
    _, transmissions = run(town([burst], 250e3, spurred(seed, 8)), 1.5)
    assert towns.offsets_hz(transmissions) == pytest.approx([50e3], abs=20 * 446)


@pytest.mark.parametrize("dwell_s", [0.03, 0.1, 0.35])
def test_a_hopper_is_one_track(dwell_s):
    hops_hz = tuple(np.random.default_rng(0).permutation(np.linspace(-190e3, 190e3, 26)))
    hopper = station(1, 0, "2FSK", slots=Keying(dwell_s, 0.97 * dwell_s), hops_hz=hops_hz)
    results, transmissions = run(town([hopper]), 5)
    (track,) = tracks(results)
    assert track.hopping and track.bandwidth_hz > 250e3 and len(transmissions) == 1
    assert share_right(results, [0], 200e3) > 0.9


def test_two_that_share_a_channel_by_time_slots_are_told_apart():
    slots = [Keying(0.1, 0.048, 0.05 * i) for i in range(2)]
    places = (400, 500), (1600, 1400)
    results, _ = run(
        town([station(i, 80e3, "4FSK", 30, places[i], slots=slots[i]) for i in range(2)]), 1
    )
    assert share_right(results[1:], [80e3, 80e3]) == 1 and len(tracks(results)) == 2


def test_the_channels_of_one_mast_are_not_taken_for_one_emitter():
    true_hz = -200e3, -150e3, -25e3, 50e3, 75e3, 175e3
    mast = [replace(station(i, f, "4FSK", 30, (1000, 1100)), mast=0) for i, f in enumerate(true_hz)]
    results, _ = run(town(mast), 0.6)
    assert share_right(results, true_hz) == 1 and len(tracks(results)) == 6


def test_far_towers_are_not_called_inside_and_their_radius_holds():
    turns, ranges_m = np.arange(16) * 2.4, np.geomspace(4e3, 30e3, 16)
    places = 1000 + (ranges_m * [np.sin(turns), np.cos(turns)]).T
    levels_db = 25 + 30 * np.log10(ranges_m / 1e3)
    stations = [
        station(i, RASTER_HZ[12 + i], "4FSK", levels_db[i], tuple(places[i])) for i in range(16)
    ]
    found = run(town(stations), 1)[0][-1].emitters
    errors_m = np.linalg.norm([(e.x_m, e.y_m) for e in found] - places, axis=1)
    assert sum(e.outside is False for e in found) <= 2
    assert (errors_m <= [e.radius_m for e in found]).sum() >= 13


def test_a_tower_just_beyond_the_area_has_a_bearing():
    made = town([station(1, 50e3, "4FSK", 45, (4500, 1000))], shadowing_db=0.5, echo=0)
    (emitter,) = run(made, 0.3, propagation={"shadowing_db": 1})[0][-1].emitters
    assert emitter.outside and emitter.bearing_deg == pytest.approx(90, abs=15)


def test_a_receiver_that_hears_nothing_gives_only_a_limit():
    made = town([station(1, 50e3, "4FSK", 5, (300, 350))], flaws=[USUAL] * 4, shadowing_db=0)
    made = replace(made, receivers_m=np.array([(100, 100), (400, 100), (100, 400), (9000, 9000.0)]))
    (found,) = run(made, 0.2)[0][-1].emitters
    assert [snr_db is None for snr_db in found.snr_db] == [False, False, False, True]
