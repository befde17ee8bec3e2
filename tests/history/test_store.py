"""The history file: what it holds, and what it survives."""

import logging
import math
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import support
from history import made
from history.made import CHANNEL_HZ, NAMES, START_S, keep, over
from semsense import history as api
from semsense.errors import SemsenseError
from semsense.fusion.fuser import Fuser
from semsense.history import History, Query, schema, writer
from semsense.history.keeper import Keeper
from semsense.history.occupancy import occupancy
from semsense.history.records import channel
from semsense.history.retention import prune
from semsense.site.keeping import Retention
from semsense.values import Span


def since_start(stretches):
    return [(round(a - START_S, 3), round(b - START_S, 3), *rest) for a, b, *rest in stretches]


def test_an_outage_is_unknown_and_never_quiet(path):
    site = made.site(interval_s=60)
    hour = 3600
    keep(path, site, [over(1, 0, 1800)], 2 * hour, heard=lambda t: NAMES * (t < hour))
    history = keep(path, site, [], 4 * hour, since_s=3 * hour)
    assert since_start(history.outages(START_S - 5, START_S + 4 * hour + 5)) == [
        (-5, 0, "not recorded"),
        (hour, 2 * hour, "no receiver heard"),
        (2 * hour, 3 * hour, "node stopped"),
        (4 * hour, 4 * hour + 5, "node stopped"),
    ]
    assert [history.at(START_S + (k + 0.75) * hour).known for k in range(4)] == [1, 0, 0, 1]
    assert [own.occupancy for own in occupancy(history, Query())] == [0.5, None, None, 0]
    assert "nothing is known of 2:00:00" in support.semsense("history", path).stderr


def test_queries(path):
    overs = [
        over(1, 1, 3),
        over(2, 2, 4, CHANNEL_HZ + 12.5e3),
        over(3, 5, 6, CHANNEL_HZ + 2e3, at=(1900, 1900)),
        over(4, 7, 8, CHANNEL_HZ + 100e3, width_hz=400e3),
        over(1, 9, 10),
    ]
    site = made.site(station=[{"name": "Café", "freq_hz": CHANNEL_HZ}])
    history = keep(path, site, overs, 12)

    def found(**asked):
        tracks = [own.track for own in history.transmissions(Query(**asked))]
        assert history.count(Query(**asked)) == len(tracks)
        assert {own.track.id for own in history.tracks(Query(**asked))} == set(tracks)
        return tracks

    assert found(band=channel(CHANNEL_HZ - 1e3)) == [1, 3, 4, 1]
    assert found(band=Span(CHANNEL_HZ + 10e3, CHANNEL_HZ + 20e3)) == [2, 4]
    assert found(station="CAFE\u0301") == [1, 1]
    assert found(unknown=True, since_s=START_S + 3.5, until_s=START_S + 7) == [2, 3]
    assert found(track=3) == [3]
    moment = history.at(START_S + 3.5)
    assert ([own.track for own in moment.on], [own.track for own in moment.recent]) == ([2], [1])
    assert (history.track(1).transmissions, history.track(1).on_air_s) == (2, 3)
    with pytest.raises(SemsenseError, match="no track 9"):
        found(track=9)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(1, 150), st.integers(4, 30)), min_size=1, max_size=4))
def test_every_account_of_air_time_agrees(tmp_path_factory, lengths):
    overs, at_s = [], 0
    for on, off in lengths:
        overs.append(over(1, at_s, at_s + 10 * on))
        at_s += 10 * (on + off)
    history = keep(tmp_path_factory.mktemp("h") / "h.db", made.site(interval_s=10), overs, at_s)
    entries, on_air_s = history.transmissions(), sum(10 * on for on, _ in lengths)
    assert sum(own.duration_s for own in entries) == on_air_s
    assert sum(own.on_air_s for own in history.activity()) == on_air_s
    assert sum(own.busy_s for own in occupancy(history, Query())) == on_air_s
    assert sorted({own.began_s - START_S for own in entries}) == [o["on"][0] for o in overs]


def test_receivers_health_at_a_time(path):
    def heard(time_s):
        return [n for n in NAMES if not (n == "rx2" and time_s >= 20)][: 3 + (time_s % 2 < 1)]

    def notes(time_s):
        return {"health": {"rx1": {"overflows": int(max(time_s - 25, 0)), "noise_db": -40.0}}}

    history = keep(path, made.site(), [], 40, heard=heard, notes=notes)
    early, late = ({r.name: r for r in history.receivers(START_S + t)} for t in (15, 39))
    assert [(name, r.problem) for name, r in early.items()][:2] == [
        ("rx4", "loses reports"),
        ("rx1", None),
    ]
    assert early["rx2"].last_heard_s == START_S + 15
    assert (late["rx2"].problem, late["rx2"].last_heard_s) == ("silent", START_S + 20)
    assert (late["rx1"].problem, late["rx1"].noise_db) == ("its radio overflows", -40)
    assert late["rx4"].problem is None


def test_the_site_is_kept_as_it_was(path):
    keep(path, made.site(), [over(1, 0, 1)], 2)
    moved = made.settings(interval_s=0.5)
    moved["receiver"][0]["x_m"] = 0
    history = keep(path, made.Site.model_validate(moved), [], 12, since_s=10)
    then, now = history.setup(START_S + 1), history.setup()
    assert (then.interval_s, then.receivers_m["rx1"]) == (0.1, (150, 150))
    assert (now.interval_s, now.receivers_m["rx1"]) == (0.5, (0, 150))


def test_an_operator_names_merges_and_annotates(path):
    history = keep(path, made.site(), [over(n, n, n + 0.5) for n in (1, 2, 3)], 5)
    api.name(path, 2, "pirate")
    api.merge(path, 2, [3])
    api.merge(path, 1, [3])
    api.annotate(path, 3, "white van")
    assert {(own.track, own.station) for own in history.transmissions()} == {(1, "pirate")}
    record = history.track(2)
    assert (record.merged, record.transmissions, record.note) == ((2, 3), 3, "white van")
    api.split(path, 1)
    api.name(path, 1, None)
    assert [own.station for own in history.transmissions()] == [None, "pirate", None]


class Node:
    """A live node's keeper, which is given one second at a time."""

    def __init__(self, path, **more):
        site = made.site(mode="live", **more)
        self.fuser = Fuser(site)
        self.fuser.count_from(1)
        self.keeper = Keeper(site, self.fuser, path)
        self._results = made.results(site, [over(1, 0, math.inf)], 1e5)

    def second(self):
        return self.keeper.add([self.fuser.namer.name(next(self._results)) for _ in range(10)])[-1]

    def close(self):
        self.keeper.close()


def test_a_running_node_shows_what_is_under_way_and_takes_up_a_name(path):
    with closing(Node(path)) as node, closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM runs").fetchall()  # and it never ends
        node.second()
        history = History(path)
        support.wait_for(history.transmissions)
        assert history.running
        assert history.transmissions()[0].under_way
        with pytest.raises(SemsenseError, match="another process is writing"):
            Node(path)
        api.name(path, 1, "beacon")
        support.wait_for(lambda: node.second().tracks[0].station == "beacon")
    assert sorted(own.name for own in path.parent.iterdir()) == [path.name]


@pytest.mark.parametrize("lost", [False, True])
def test_a_full_disk_is_named_and_fusion_carries_on(path, caplog, monkeypatch, lost):
    def limit(pages):
        with node.keeper._writer._writing:
            node.keeper._writer._db.execute(f"PRAGMA max_page_count = {pages}")

    with closing(Node(path)) as node:
        limit(1)  # SQLite then fails just as on a full disk
        with node.keeper._writer.recording() as recorder:
            recorder.notice("ballast " * 5000)
        support.wait_for(lambda: "history_error" in node.second().notes)
        assert "the disk is full; fusion carries on" in caplog.text
        if lost:
            monkeypatch.setattr(writer, "MOST_ROWS", 0)
            node.second()
            monkeypatch.undo()
        limit(10**6)
        support.wait_for(lambda: "history_error" not in node.second().notes)
    history = History(path)
    assert [outage.cause for outage in history.outages()] == ["not recorded"] * lost
    assert any("the disk is full" in notice.text for notice in history.notices())


def test_no_number_is_reused_after_a_crash_that_the_file_missed(path):
    keep(path, made.site(), [over(1, 0, 1)], 2)
    path.with_name(path.name + "-lock").write_text("500".zfill(20))
    with closing(Node(path)) as node:
        assert node.fuser.last_number == 500


def test_the_same_time_is_not_stored_twice(path, caplog):
    for _ in range(2):
        history = keep(path, made.site(), [over(1, 0, 1)], 2)
    assert history.count() == 1
    assert "already held 2 s" in caplog.text


def pruned(path, **limits):
    with closing(schema.connect(path)) as db:
        return " ".join(prune(db, Retention(**limits)))


def test_retention_by_age_keeps_transmissions_longest(path):
    day = 86400
    for k, first_s in enumerate((0, day, 2 * day, 3 * day, 9000 * day), 1):  # the clock jumps
        overs = [over(k, first_s, first_s + 20)]
        history = keep(path, made.site(interval_s=10), overs, first_s + 60, since_s=first_s)
    api.annotate(path, 1, "keep")
    assert not pruned(path)
    said = pruned(path, transmissions_days=2, health_days=1)
    assert "2 transmissions" in said
    assert "older than 2 days" in said
    assert [own.track for own in history.transmissions()] == [3, 4, 5]
    assert min(own.start_s for own in history.health()) == START_S + 3 * day
    assert not history.at(START_S + 10).known
    assert history.track(1).note == "keep"


def test_a_live_node_keeps_its_file_under_the_limit(path, caplog):
    caplog.set_level(logging.INFO, "semsense")
    overs = [over(k + 1, 240 * k, 240 * k + 60) for k in range(3)]
    history = keep(path, made.site(interval_s=60), overs, 600)
    with closing(schema.connect(path)) as db:  # 30,000 more, over the 50 hours before
        db.execute(
            "WITH RECURSIVE k(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM k LIMIT 10000) "
            "INSERT INTO transmissions SELECT start - n * 18000001, track, 1000000, began, freq_hz, "
            "bandwidth_hz, x_m, y_m, radius_m, outside, bearing_deg, lat, lon, located_by, "
            "start_doubt_s, end_doubt_s, state, run, levels FROM transmissions, k"
        )
    assert path.stat().st_size > 2e6
    with closing(Node(path, retention={"size_mb": 1})) as node:
        node.second()
        support.wait_for(history.notices)
        support.wait_for(
            lambda: node.keeper._writer._db.execute("PRAGMA page_count").fetchone()[0] < 245
        )
    assert path.stat().st_size <= 1e6
    assert "to stay under 1 MB" in history.notices()[0].text
    assert 3000 < history.count() < 30000


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "not a database"),
        ("CREATE TABLE mine (x)", "not a gr-semsense history"),
        ("history; PRAGMA user_version = 2", "format 2"),
    ],
)
def test_another_file_is_refused_and_left_alone(path, script, cause):
    if script is None:
        path.write_text("name,freq\n" * 100)
    else:
        if script.startswith("history;"):
            keep(path, made.site(), [], 1)
        with closing(sqlite3.connect(path)) as db:
            db.executescript(script.removeprefix("history;"))
    before = path.read_bytes()
    for attempt in (History, Node):
        with pytest.raises(SemsenseError, match=cause):
            attempt(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_model_without_frequencies_leaves_the_air_unknown(path):
    own = support.site(model="paper")
    assert [outage.cause for outage in keep(path, own, [], 0.01).outages()] == ["not recorded"]
