"""A sweeping site, from samples to results, transmissions and history."""

import csv
from contextlib import closing

import numpy as np
import pytest

import semsense
import support
from semsense.fusion.fuser import Fuser
from semsense.history import History, Query, coverage
from semsense.history.export import render
from semsense.history.keeper import Keeper
from semsense.history.occupancy import occupancy
from semsense.history.records import channel
from sweep import scene
from sweep.scene import Sender

STEADY, OVER = Sender(145.05e6), Sender(433.15e6, (1300, 500), (1.25, 3.35))


@pytest.fixture(scope="module")
def run():
    return scene.results([STEADY, OVER], ppm=(0, 8, -6, 0), spur_hz=61e3)


def test_each_emitter_is_one_track_in_its_own_step_and_unknown_in_the_others(run):
    site, results = run
    assert [round(t.freq_hz, -4) for t in results[-1].tracks] == [STEADY.freq_hz, OVER.freq_hz]
    for result in results[3:]:
        low_hz, high_hz = result.notes["sweep"]["heard_hz"]
        assert (low_hz, high_hz) == site.sweep.at(result.interval).own
        assert all(low_hz < e.freq_hz < high_hz for e in result.emitters)
        for track in result.tracks:
            assert (track.active is None) == (not low_hz < track.freq_hz < high_hz)


def test_a_transmission_says_how_exact_its_start_and_end_are(run):
    (over,) = (own for own in semsense.transmissions(*run) if own.freq_hz > 400e6)
    start_s = semsense.values.seconds_of(over.start)
    assert start_s - over.start_doubt_s <= OVER.on_s[0] <= start_s + 0.1
    end_s = start_s + over.duration_s
    assert end_s - 0.1 <= OVER.on_s[1] <= end_s + over.end_doubt_s
    assert max(over.start_doubt_s, over.end_doubt_s) <= 0.3


@pytest.mark.parametrize("width_hz", [9e3, 70e3])
def test_a_signal_on_a_border_is_one_emitter(width_hz):
    border_hz = semsense.Site(**scene.settings()).sweep.steps[0].own.high_hz
    _, results = scene.results([Sender(border_hz, width_hz=width_hz)], 30)
    (track,) = results[-1].tracks
    assert abs(track.freq_hz - border_hz) < 0.15 * width_hz
    assert track.bandwidth_hz == pytest.approx(0.9 * width_hz, rel=0.3)
    assert sum(len(result.emitters) for result in results[-9:]) == 3


def test_an_alias_from_the_next_step_gets_no_track():
    edge_hz = semsense.Site(**scene.settings()).sweep.steps[0].center_hz - 0.39 * scene.RATE
    strong, alias = Sender(edge_hz + scene.RATE, snr_db=38), Sender(edge_hz, snr_db=16)
    _, results = scene.results([strong, alias], 15)
    assert [round(track.freq_hz - strong.freq_hz, -4) for track in results[-1].tracks] == [0]


def test_an_alert_and_the_history_know_what_was_not_heard(run, tmp_path):
    site = semsense.Site(
        **scene.settings(mode="replay", alert=[{"when": "unknown", "channels": [OVER.freq_hz]}])
    )
    with closing(Keeper(site, Fuser(site), tmp_path / "h.sqlite")) as keeper:
        keeper.add(run[1])
    history = History(tmp_path / "h.sqlite")
    (alert,) = history.alerts()
    assert alert.start_s == pytest.approx(OVER.on_s[0], abs=0.35)
    (entry,) = history.transmissions(Query(band=channel(OVER.freq_hz)))
    assert 0 < entry.start_doubt_s <= 0.3
    (hour,) = occupancy(history, Query(band=channel(STEADY.freq_hz)))
    assert hour.occupancy > 0.9 and hour.heard_s == pytest.approx(hour.known_s / 3, abs=0.01)
    assert "in 3 steps" in "".join(render(history, Query(), ".html"))
    between = Query(band=channel(200e6))
    assert occupancy(history, between)[0].occupancy is None
    assert [own.cause for own in coverage.outages(history, between)] == ["tuned elsewhere"]
    unswept, revisit = coverage.gaps(
        history.setup(), semsense.values.Span(145.1e6, 150e6), 1.0, 1.1
    )
    assert unswept == "145.4 to 150 MHz was not swept"
    assert "every 0.3 s" in revisit and "may hold no visit" in revisit


def test_a_receiver_says_when_no_samples_have_the_sweeps_tunings(caplog):
    receiver = semsense.Receiver(semsense.Site(**scene.settings()), "rx0")
    receiver.set_time(0, center_hz=146e6)
    receiver.push(scene.heard(0, 146e6, [], np.random.default_rng(0), samples=400_000))
    assert "'rx0' has too few samples at the sweep's tunings" in caplog.text


def test_a_receiver_with_another_sweep_is_never_fused(caplog):
    site = semsense.Site(**scene.settings())
    other = semsense.Site(**scene.settings({"sweep_hz": [[146.0e6, 146.4e6], [433.0e6, 433.2e6]]}))
    ours, theirs = scene.swept(site, [STEADY], 9), scene.swept(other, [Sender(146.05e6)], 9)
    frames = [f for name in site.names[:3] for f in semsense.Receiver(site, name).push(ours[name])]
    fusion = semsense.Fusion(site)
    results = (
        fusion.push(frames + semsense.Receiver(other, "rx3").push(theirs["rx3"])) + fusion.finish()
    )
    assert ["rx3" in result.receivers for result in results] == [False, False, True] * 3
    assert "receiver 'rx3' does not follow the sweep" in caplog.text


def test_channels_are_granted_only_from_intervals_that_were_sensed():
    access = {"channels": [145.02e6, 145.05e6, 145.17e6], "width_hz": 20e3, "users": 2}
    site, results = scene.results([STEADY], 40, semsense.Site(**scene.settings(access=access)))
    granted = [(r.interval, g["channel"]) for r in results for g in r.notes.get("grants", ())]
    assert granted and {channel for _, channel in granted} <= {0, 2}
    for result in results:
        if site.sweep.at(result.interval) != site.sweep.home:
            assert not result.notes.get("grants")
            assert set(result.notes.get("channels", ())) <= {None}


def test_the_synthetic_town_spans_the_ranges_through_the_command_and_its_log(tmp_path):
    settings = scene.settings(
        {"sample_rate": 1e6, "sweep_hz": [[145e6, 146.6e6], [433e6, 433.8e6]]}
    )
    for table in settings["receiver"]:
        table["source"] = "synthetic:intervals=15"
    site = support.write_site(tmp_path, settings)
    done = support.semsense("run", site, "--log", "a.log", "--transmissions", "t.csv", cwd=tmp_path)
    assert done.stdout == support.semsense("fuse", site, "--from-log", tmp_path / "a.log").stdout
    assert support.json_lines(done.stdout) == [r.to_dict() for r in semsense.replay(site)]
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    steps = np.searchsorted([145.8e6, 200e6], [float(row["freq_hz"]) for row in rows])
    assert set(steps) == {0, 1, 2} and all(row["start_doubt_s"] for row in rows)
    assert "within 0.3 s" in support.run(*support.SEMSENSE, "doctor", site).stdout
