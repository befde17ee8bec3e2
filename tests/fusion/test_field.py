"""The field model and its tracks, from IQ."""

from dataclasses import replace

import numpy as np
import pytest
from semsense.evaluation.field_set import Ears, FieldSet
from semsense.simulate.field import FieldEmitter, FieldScene

import support
from semsense.evaluation import field_tracks
from semsense.evaluation.field import _neighbour
from semsense.evaluation.scoring import pool
from semsense.fusion.interpreter import Interpreter
from semsense.fusion.tracker import Tracker
from semsense.fusion.transmissions import Transmissions
from semsense.locating.locator import Readings, locate
from semsense.receiver.encoder import Encoder
from semsense.receiver.features import FeatureExtractor
from semsense.report import frame
from semsense.simulate import field, town
from semsense.simulate.scenes import path_gain_db
from semsense.simulate.site import field_site
from semsense.site import Site

EARS = Ears("field")


def test_field_scenes_are_counted_and_located_near_the_bound():
    data = FieldSet(EARS, 5, [FieldScene(5, i) for i in range(60)])
    ours, bound = pool(data.decoded()), pool(data.bound(np.ones((60, 8), bool)))
    assert (
        ours.count_right > 0.55 and ours.rmse_m < 1.5 * bound.rmse_m and 0.8 < ours.covered < 0.97
    )
    assert pool(data.decoded(np.ones((60, 1), bool))).covered > 0.8


def test_a_cheap_receivers_flaws_are_no_emitter():
    assert (
        FieldSet(EARS, 5, [FieldScene(5, i, emitters=[]) for i in range(25)]).emitters()
        == [[]] * 25
    )


def test_a_weak_channel_is_found_beside_a_strong_one_on_the_same_mast():
    found, clean = _neighbour(EARS, 1, 15)
    assert min(found["%"], clean["%"]) >= 80


def test_the_channels_of_one_mast_are_not_taken_for_one_emitter():
    offsets = (-0.41, -0.28, -0.06, 0.1, 0.2, 0.38)
    emitters = [FieldEmitter.keyed((1000, 1100), f, 0.005, 35, waveform="4FSK") for f in offsets]
    made = [FieldScene(2, i, shadowing_db=0, emitters=emitters) for i in range(4)]
    assert sum(abs(len(found) - 6) for found in FieldSet(EARS, 2, made).emitters()) <= 1


def test_a_receiver_that_hears_nothing_gives_only_a_limit():
    positions = np.array([(100, 100), (400, 100), (100, 400), (9000, 9000)], float)
    emitter = FieldEmitter.keyed((200, 200), 0.2, field_tracks.NARROW, 10, waveform="QPSK")
    (line,) = field_tracks.fuse(
        EARS, positions, field_tracks.hear(EARS, 1, positions, {0: [emitter]})
    )
    (found,) = line["emitters"]
    assert [snr_db is None for snr_db in found["snr_db"]] == [False, False, False, True]


def test_a_crowded_band_keeps_the_watched_drops_the_ignored_and_says_so():
    offsets = np.linspace(-0.42, 0.44, 11)
    emitters = [
        FieldEmitter.keyed((1000, 1100), f, 0.005, 45 - 2.5 * i, waveform="QPSK")
        for i, f in enumerate(offsets)
    ]
    hz = (field.CENTER_HZ + offsets * field.SAMPLE_RATE).tolist()
    settings = field_site(town.RECEIVERS[:4], "")
    site = Site.model_validate(
        settings | {"band": settings["band"] | {"watch": hz[-1:], "ignore": hz[:1]}}
    )
    scene, reports = FieldScene(1, 0, shadowing_db=0, emitters=emitters), {}
    for r, name in enumerate(site.names):
        extractor = FeatureExtractor(EARS.model.manifest.features, field.SAMPLE_RATE, 0.1)
        (data,) = Encoder.of(site, name).reports(*extractor.push(scene.heard(r, town.RECEIVERS[r])))
        assert len(data) + 8 <= 51
        reports[r] = frame.decode(data)
    (line,) = Interpreter(site).lines([(0, reports)])
    heard = {int(np.abs(np.subtract(hz, e["freq_hz"])).argmin()) for e in line["emitters"]}
    assert 10 in heard and 0 not in heard and len(heard & set(range(1, 8))) >= 6
    assert line["crowded"] == site.names


def test_stations_on_one_channel_get_a_track_each_and_keep_it_for_an_hour():
    row = field_tracks.alternating(EARS, 1, 3, 5)
    assert min(row["three tracks %"], row["identity kept %"]) > 60


def test_transmissions_are_the_runs_of_each_track():
    positions = town.RECEIVERS[:5]
    a, b = (
        FieldEmitter.keyed(place, 0.2, field_tracks.NARROW, 25, waveform="4FSK", station=number)
        for number, place in enumerate([(400, 600), (1300, 1100)])
    )
    on = [[a]] * 5 + [[b]] * 3 + [[]] * 4 + [[a]] * 2
    closed = field_tracks.hear(EARS, 3, positions, dict(enumerate(on)))
    closed[2] = 2, {}  # unknown, which is no pause
    lines, log = field_tracks.fuse(EARS, positions, closed), Transmissions(0.1)
    records = log.follow(lines) + log.under_way()
    assert [(r["start"][17:21], r["duration_s"], r["track"]) for r in records] == [
        ("00.0", 0.5, 1),
        ("00.5", 0.3, 2),
        ("01.2", 0.2, 1),
    ]
    assert (
        records[0]["freq_hz"] == pytest.approx(450.48e6, abs=3e3) and len(records[0]["snr_db"]) >= 4
    )
    assert [t["active"] for t in lines[2]["tracks"]] == [None]
    support.strict_json(lines)


def follow(places, fading_db, erasure=0.0):
    """The track numbers of one emitter's readings at these places, and its last listing."""
    rng, tracker = np.random.default_rng(0), Tracker(8, 0.1)
    prior = replace(
        Interpreter(Site.model_validate(field_site(town.RECEIVERS, ""))).known.prior, shadowing_db=2
    )

    def describe(bands, pooled):
        found = locate(prior, town.RECEIVERS, Readings(*pooled))
        return [{"at": (found.x_m[0], found.y_m[0]), "radius_m": found.radius_m[0]}]

    numbers = []
    for interval, place in enumerate(places):
        snr_db = path_gain_db(np.linalg.norm(town.RECEIVERS - place, axis=1)) + rng.normal(
            0, fading_db, 8
        )
        snr_db[1:][rng.random(7) < erasure] = np.nan
        numbers += tracker.follow(
            interval, "", np.array([(0.1, 0.01)]), np.array([[snr_db, [1] * 8, [1] * 8]]), describe
        )
    return numbers, next(t for t in tracker.listed(len(places) - 1, True) if t["active"])


def test_a_vehicle_keeps_its_track_and_the_track_keeps_up():
    places = np.linspace((300, 600), (1700, 1300), 800)
    numbers, track = follow(places, 0.7, erasure=0.3)
    assert numbers.count(1) > 790 and np.linalg.norm(track["at"] - places[-1]) < 120


def test_time_averages_fading_away_but_not_shadowing():
    _, early = follow([(600, 1300)] * 10, 0.5)
    numbers, late = follow([(600, 1300)] * 300, 2.5)
    assert len(set(numbers[150:])) <= 2
    assert np.linalg.norm(np.subtract(late["at"], (600, 1300))) < 90
    assert late["radius_m"] > 0.7 * early["radius_m"]
