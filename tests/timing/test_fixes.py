"""Places from time differences, through the library and the command."""

import csv

import numpy as np
import pytest
import tomllib
from pyproj import Geod

import semsense
import support
from semsense.evaluation import timing
from semsense.fusion.node import FusionNode
from semsense.report import frame
from semsense.report.clip import Assembler
from timing.repeater import CENTER_HZ, INPUT_HZ, MASTS, RATE, Scene, miss_m, user


@pytest.fixture(scope="module")
def iq():
    return Scene().iq()


def test_a_repeaters_user_is_placed_for_the_whole_over_within_the_bytes(iq):
    site = semsense.Site(**Scene().settings())
    results = list(semsense.replay(site, iq))
    (over,) = (t for t in semsense.transmissions(site, results) if t.station is None)
    assert over.located_by == "time" and miss_m(over) < min(60, over.radius_m)
    assert user(results[6]).located_by == "time"
    frames = semsense.Receiver(site, "rx0").push(iq["rx0"])
    assert 7000 < sum(len(data) for data in frames if frame.is_clip(data)) <= 8000


def test_live_a_short_over_waits_for_its_clips(monkeypatch):
    monkeypatch.setattr("timing.repeater.RELEASE_S", 0.8)
    site = semsense.Site(**Scene().settings(mode="live", interval_s=0.1))
    node, results = FusionNode(site), []
    receivers = [(semsense.Receiver(site, n), iq.reshape(26, -1)) for n, iq in Scene().iq().items()]
    monkeypatch.setattr(node.gate.clocks, "trusted", lambda *_: True)
    for k in range(26):
        frames = [data for own, iq in receivers for data in own.push(iq[k])]
        results += [result for batch in node.push(frames, k / 10 + 0.09) for result in batch]
    (over,) = (t for t in semsense.transmissions(site, results) if t.station is None)
    assert over.duration_s < 0.6 and over.located_by == "time" and miss_m(over) < 120


def test_a_second_talker_whom_the_powers_cannot_tell_apart_gets_a_transmission_and_a_place(iq):
    second_m, site = (4900.0, 5700.0), semsense.Site(**Scene().settings())
    second = Scene(user_m=second_m).iq()
    both = {
        name: np.r_[iq[name][: round(2.0 * RATE)], second[name][round(0.2 * RATE) :]] for name in iq
    }
    overs = [
        t for t in semsense.transmissions(site, semsense.replay(site, both)) if t.station is None
    ]
    assert [own.duration_s for own in overs] == pytest.approx([1.5, 1.5], abs=0.11)
    assert miss_m(overs[0]) < 80
    assert np.hypot(overs[1].x_m - second_m[0], overs[1].y_m - second_m[1]) < 80


@pytest.mark.parametrize("off_hz", [1500, 5000])
def test_a_spur_on_the_channel_costs_no_clips(iq, off_hz):
    cycles = (INPUT_HZ - CENTER_HZ + off_hz) / RATE * np.arange(len(iq["rx0"]))
    spurred = iq["rx0"] + 0.003 * np.exp(2j * np.pi * cycles)
    frames = semsense.Receiver(semsense.Site(**Scene().settings()), "rx0").push(spurred)
    assert 7000 < sum(len(data) for data in frames if frame.is_clip(data)) <= 8000


def test_cheap_crystals_are_corrected_in_carrier_and_sample_clock():
    track = user(Scene(ppm=[0, 9, -10, 0, 7, -6], clocks_s=[0, 9e-3, 0, -5e-3, 0, 0]).results()[-1])
    assert track.located_by == "time" and miss_m(track) < 80


def test_a_clock_that_steps_and_a_gap_give_no_wrong_fix(iq):
    lost = round(0.9 * RATE)
    stepped = iq | {"rx1": np.delete(iq["rx1"], slice(lost, lost + 137))}
    track = user(Scene().results(stepped)[-1])
    assert track.located_by == "time" and miss_m(track) < 80

    receiver = semsense.Receiver(semsense.Site(**Scene().settings()), "rx1")
    frames = receiver.push(iq["rx1"][:lost])
    receiver.set_time(0.93)
    frames += receiver.push(iq["rx1"][round(0.93 * RATE) :])
    assembler = Assembler()
    clips = [assembler.take(frame.decode(data)) for data in frames if frame.is_clip(data)]
    blocks = {clip.block for clip in clips if clip}
    assert blocks and 18 not in blocks


@pytest.mark.parametrize(
    ("scene", "why"),
    [
        (Scene(user=np.ones_like, seconds=2), "bare carrier"),
        (Scene(clocks_s=[0, 0.04, -0.04, 0.08, -0.08, 0.12], seconds=2), "fewer than three"),
    ],
)
def test_what_cannot_be_timed_is_located_by_power_with_the_reason(scene, why):
    result = scene.results()[12]
    assert user(result).located_by == "power"
    (told,) = result.notes["untimed"]
    assert told["track"] == user(result).id and why in told["why"]


def test_a_silent_reference_is_the_reason_and_costs_no_bytes(monkeypatch):
    monkeypatch.setattr("timing.repeater.RELEASE_S", 9)
    alone = Scene(masts=0, seconds=3.8).iq()
    result = Scene().results(alone)[-1]
    assert "no station" in result.notes["untimed"][0]["why"]
    receiver = semsense.Receiver(semsense.Site(**Scene().settings()), "rx0")
    assert not any(map(frame.is_clip, receiver.push(alone["rx0"])))


def test_a_station_in_the_wrong_place_is_named_and_left_out():
    scene = Scene(masts=3, seconds=2)
    stations = scene.settings()["station"]
    stations[0]["x_m"] = MASTS[0][0] + 2500
    result = scene.results(station=stations)[-1]
    assert result.notes["misplaced"] == ["mast 0"]
    assert miss_m(user(result)) < 80


def test_receivers_with_gnss_time_need_no_reference():
    scene = Scene(masts=0, ppm=[0] * 6, clocks_s=[0] * 6, seconds=2)
    receivers = [table | {"gnss": True} for table in scene.settings()["receiver"]]
    track = user(scene.results(receiver=receivers)[-1])
    assert track.located_by == "time" and miss_m(track) < min(100, track.radius_m)


def test_the_radius_holds_among_echoes_with_a_clock_that_steps():
    *_, found = timing.study(5, 14, (timing.Case(echo_s=1.5e-6, stepping=True),))
    timed = [own for own in found.records if own["timed"]]
    assert len(timed) >= 12
    assert np.mean([own["error_m"] <= own["radius_m"] for own in timed]) >= 0.85
    assert np.median([own["error_m"] / own["power_m"] for own in timed]) < 0.5


def test_a_run_its_repeat_and_its_log_give_the_same_lines(tmp_path):
    site = support.write_site(tmp_path, Scene(seconds=1.6).write(tmp_path))
    first = support.semsense("run", site, "--log", tmp_path / "reports.log").stdout
    assert first == support.semsense("fuse", site, "--from-log", tmp_path / "reports.log").stdout
    lines = support.json_lines(first)
    assert lines == [result.to_dict() for result in semsense.replay(site)]
    (track,) = (own for own in lines[-1]["tracks"] if abs(own["freq_hz"] - INPUT_HZ) < 9e3)
    assert track["located_by"] == "time"


def away_m(place, lat, lon):
    return Geod(ellps="WGS84").inv(place["lon"], place["lat"], float(lon), float(lat))[2]


def test_dcf77_is_placed_from_three_kiwisdrs(tmp_path):
    places = {
        "HB9ODP": (46.499351, 8.798828),
        "JO51xl": (51.466044, 11.977189),
        "pa0rdt": (51.5005, 3.60069),
    }
    stem = support.shared("dcf77") / "20200813T065220Z_77500"
    receivers = [
        {"name": name, "lat": lat, "lon": lon, "source": f"{stem}_{name}_iq.wav"}
        for name, (lat, lon) in places.items()
    ]
    site = support.write_site(tmp_path, {"interval_s": 0.2, "receiver": receivers})
    (track,) = support.json_lines(support.semsense("run", site).stdout)[-1]["tracks"]
    assert track["located_by"] == "time"
    assert away_m(track, 50.0152, 9.0112) < min(3000, track["radius_m"])


def test_each_rooftop_is_placed_with_the_other_six_as_references():
    folder = support.shared("rooftops")
    settings = tomllib.loads((folder / "site.toml").read_text())
    for table in settings["receiver"]:
        table["source"] = str(folder / table["source"])
    truths = list(csv.DictReader((folder / "transmitters.csv").read_text().splitlines()))
    misses_m, held = [], 0
    for k, true in enumerate(truths):
        others = [
            {"name": own["name"], "freq_hz": 3455e6, "lat": own["lat"], "lon": own["lon"]}
            for own in truths
            if own is not true
        ]
        (emitter,) = list(semsense.replay(semsense.Site(**settings, station=others)))[k].emitters
        assert emitter.located_by == "time"
        misses_m.append(away_m(vars(emitter), true["lat"], true["lon"]))
        held += misses_m[-1] <= emitter.radius_m
    assert np.median(misses_m) < 350 and held >= 6
