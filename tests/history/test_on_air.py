"""From samples to history and alerts, through the command."""

import csv
import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest

import semsense
import support
import towns
from semsense.evaluation.town_run import site_of
from semsense.history import History, Query
from semsense.simulate.air import Air
from semsense.simulate.site import site_for
from semsense.simulate.station import Keying
from semsense.values import seconds_of

OFFSET_HZ, SECONDS = 50e3, 6
CHANNEL_HZ = towns.CENTER_HZ + OFFSET_HZ
LAWFUL = {"name": "taxi base", "freq_hz": CHANNEL_HZ, "x_m": 400, "y_m": 500}
# The lawful station is on from 0.5 to 2 s and from 4.5 to 6 s, and a stranger from 2.5 to 4 s.
TOWN = towns.town(
    [
        towns.station(1, OFFSET_HZ, place=(400, 500), overs=Keying(4, 1.5, 0.5)),
        towns.station(2, OFFSET_HZ, place=(1600, 1500), overs=Keying(100, 1.5, 2.5)),
    ],
    rate=250e3,
)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Gives the settings of a site whose recordings start at some time."""
    folder, air = tmp_path_factory.mktemp("air"), Air(TOWN)
    site = site_of(TOWN)
    heard = [[air.heard(r, k).iq for r in range(len(site.names))] for k in range(10 * SECONDS)]
    for name, pieces in zip(site.names, zip(*heard, strict=True), strict=True):
        np.concatenate(pieces).astype(np.complex64).tofile(folder / f"{name}.cf32")

    def settings(start="2027-01-15T08:00:00Z", **more):
        own = site.model_dump(by_alias=True, exclude_defaults=True, mode="json")
        for receiver in own["receiver"]:
            receiver |= {"source": str(folder / f"{receiver['name']}.cf32"), "start": start}
        return own | {"history": "history.sqlite", "station": [LAWFUL]} | more

    return settings


@pytest.fixture(scope="module")
def first_run(recorded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    site = support.write_site(folder, recorded())
    outputs = "--out", "a.jsonl", "--log", "a.log", "--transmissions", "t.jsonl"
    support.semsense("run", site, *outputs, cwd=folder)
    return folder


def summary(history):
    return [(own.track, own.station) for own in history.transmissions(Query())]


OVERS = [(1, "taxi base"), (2, None), (1, "taxi base")]


def test_a_stranger_between_two_overs_raises_one_alert(recorded, tmp_path, hook, broker):
    address, published = broker
    rule = {"when": "unknown", "channels": [CHANNEL_HZ], "hold_s": 1, "notify": [hook.url, address]}
    site = support.write_site(tmp_path, recorded(alert=[rule]))
    done = support.semsense("run", site, "--log", tmp_path / "a.log")
    support.wait_for(lambda: len(published) >= 2)
    assert hook.states() == ["start", "end"]
    assert published == hook.bodies
    assert (published[0]["track"], published[0]["id"]) == (2, published[1]["id"])
    assert seconds_of(published[0]["start"]) % 60 == pytest.approx(2.5, abs=0.25)
    history = History(tmp_path / "history.sqlite")
    assert summary(history) == OVERS
    assert [alert.track for alert in history.alerts()] == [2]
    stored = (tmp_path / "history.sqlite").read_bytes() + (tmp_path / "a.log").read_bytes()
    assert b"s3cret" not in stored + (done.stdout + done.stderr).encode()


def test_stations_keep_their_tracks_across_a_restart(recorded, first_run, tmp_path):
    (tmp_path / "history.sqlite").write_bytes((first_run / "history.sqlite").read_bytes())
    later = recorded("2027-01-16T08:00:00Z")
    later["receiver"].reverse()  # patterns go by name
    support.semsense("run", support.write_site(tmp_path, later), "--out", tmp_path / "a.jsonl")
    history = History(tmp_path / "history.sqlite")
    assert summary(history) == 2 * OVERS
    (outage,) = history.outages()
    assert (outage.cause, outage.end_s - outage.start_s) == ("node stopped", 86400 - SECONDS)
    assert history.track(2).track.first_seen < "2027-01-16"


def test_the_library_and_a_log_name_stations_as_the_node_does(first_run):
    lines = support.json_lines((first_run / "a.jsonl").read_text())
    site = first_run / "site.toml"
    assert [result.to_dict() for result in semsense.replay(site)] == lines
    again = support.semsense("fuse", site, "--from-log", first_run / "a.log")
    assert support.json_lines(again.stdout) == lines
    named = {(e["track"], e["station"]) for line in lines for e in line["emitters"] if e["track"]}
    assert named == set(OVERS)


def test_the_history_holds_what_the_log_of_transmissions_does(first_run):
    stored = [own.to_dict() for own in History(first_run / "history.sqlite").transmissions()]
    assert stored == support.json_lines((first_run / "t.jsonl").read_text())


def test_a_region_holds_its_station(first_run):
    from matplotlib.path import Path

    history = History(first_run / "history.sqlite")
    for track, place in ((1, (400, 500)), (2, (1600, 1500))):
        assert any(Path(rings[0]).contains_point(place) for rings in history.region(track).metres)


@pytest.mark.parametrize("run", ["a.jsonl", "a.log", "t.jsonl"])
def test_an_old_run_is_imported_once(first_run, path, run):
    from semsense.cli import main

    site = ["--site", str(first_run / "site.toml")] * (run != "a.log")
    for _ in range(2):
        assert main(["history", str(path), "--import", str(first_run / run), *site]) == 0
    history = History(path)
    assert history.transmissions()[1][:5] == History(first_run / path.name).transmissions()[1][:5]
    assert summary(history) == OVERS
    assert bool(history.known()) == (run != "t.jsonl")


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_appending_without_a_history_reuses_no_number(first_run, tmp_path, name):
    from semsense.cli import main

    log = tmp_path / name
    words = "fuse", first_run / "site.toml", "--from-log", first_run / "a.log", "--out", os.devnull
    for _ in range(2):
        assert main(list(map(str, (*words, "--transmissions", log, "--append")))) == 0
    lines = log.read_text()
    rows = csv.DictReader(lines.splitlines()) if name == "t.csv" else support.json_lines(lines)
    assert [int(row["track"]) for row in rows] == [1, 2, 1, 3, 4, 3]


def test_kill_9_loses_neither_identities_nor_more_than_2_s(tmp_path, spawn, path):
    settings = site_for("town", 0, 4, "synthetic:") | {"link": {"deadline_s": 3}}
    settings["band"]["sample_rate"] = 250e3
    site = support.write_site(tmp_path, settings)

    def run(name):
        """Each track's frequency in the last line that the node wrote before it was killed."""
        out = tmp_path / name
        node = spawn(
            *(*support.SEMSENSE, "run", site, "--history", path, "--out", out),
            start_new_session=True,
            stderr=subprocess.DEVNULL,
        )
        support.wait_for(
            lambda: sum(len(own["receivers"]) == 4 for own in support.read_so_far(out)) > 40, 300
        )
        refusal = (
            support.semsense("fuse", site, "--history", path, code=1).stderr if name == "a" else ""
        )
        os.killpg(node.pid, signal.SIGKILL)
        node.wait()
        return support.read_so_far(out), refusal

    def steady(lines):
        """The tracks of the wide station that never stops."""
        on = [e for line in lines for e in line["emitters"] or () if e["track"]]
        return {e["track"] for e in on if abs(e["freq_hz"] - 450e6 + 825e3 * 250 / 2400) < 2e3}

    before, refusal = run("a")
    assert "another process is writing" in refusal
    history, last = History(path), [line for line in before if line["emitters"]][-1]
    assert not history.running
    (stored,) = history.transmissions(Query(track=max(steady(before))), 1, newest_first=True)
    assert stored.cut_short
    assert stored.end_s > seconds_of(last["time"]) - 2

    after, _ = run("b")
    assert steady(after) & steady(before)
    born = [
        {(t["id"], t["first_seen"]) for line in own for t in line["tracks"]}
        for own in (before, after)
    ]
    assert len(born[0] | born[1]) == len(dict(born[0] | born[1]))  # no number has two owners
    assert "node died" in [outage.cause for outage in history.outages()]
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
