"""What the page is told of saved runs and of changed sites."""

import json
import random
from contextlib import closing

import numpy as np
import pytest

import support
from dashboard import pages
from dashboard.pages import START_S, answer, ask
from history import made
from semsense import Fusion, Receiver, dsp
from semsense.dashboard.board import Board
from semsense.dashboard.saved import SavedRun
from semsense.errors import SemsenseError
from semsense.site import Site
from semsense.values import moment_of

OVERS = [made.over(7, 2, 50, at=(300, 700))]


def write_run(path, site, damaged=range(0)):
    lines = [json.dumps(result.to_dict()) for result in made.results(site, OVERS, 60)]
    path.write_text(
        "".join(f"{text[:40] if k in damaged else text}\n" for k, text in enumerate(lines))
    )
    return path


def opened(site, path):
    run = SavedRun(site, path)
    run.ready.wait()
    return closing(run)


def in_degrees(lats, **more):
    receivers = [{"name": f"rx{k + 1}", "lat": lat, "lon": lat - 51} for k, lat in enumerate(lats)]
    settings = made.settings(receiver=receivers, **more)
    return Site.model_validate({k: v for k, v in settings.items() if k not in ("origin", "area")})


def test_a_run_is_shown_as_it_was_after_the_site_has_changed(tmp_path):
    lats = [51.5, 51.504, 51.508, 51.512]
    path = write_run(tmp_path / "run.jsonl", pages.site())
    first = json.loads(path.read_text().splitlines()[20])["tracks"][0]
    with opened(in_degrees([*lats, 51.52], interval_s=0.1), path) as run:
        (track,) = run.state(START_S + 55)["tracks"]
    assert (track["track"], track["lat"], track["lon"]) == (7, first["lat"], first["lon"])
    assert (track["start_s"], track["end_s"]) == (START_S + 2, START_S + 50)


def test_a_saved_output_has_its_receivers_where_they_were(tmp_path):
    before, after = (in_degrees([51.5, 51.504, 51.508, last]) for last in (51.512, 51.53))
    receivers = [Receiver(before, name) for name in before.names]
    noise = dsp.noise(np.random.default_rng(0), round(0.3 * before.band.sample_rate))
    results = Fusion(before).push([data for own in receivers for data in own.push(noise)])
    (tmp_path / "run.jsonl").write_text("".join(json.dumps(r.to_dict()) + "\n" for r in results))
    with opened(after.changed(receivers=after.receivers[1:]), tmp_path / "run.jsonl") as run:
        shown = {own["name"]: own["lat"] for own in run.state()["receivers"]}
    assert shown == pytest.approx({own.name: own.lat for own in before.receivers}, abs=1e-5)


def test_a_history_keeps_each_runs_receivers(tmp_path):
    path, moved = tmp_path / "h.sqlite", made.settings()
    moved["receiver"][0]["x_m"] = 20
    made.keep(path, made.site(), OVERS, 5)
    made.keep(path, Site.model_validate(moved), [], 25, 20)
    board = Board(path)
    assert [board.state(START_S + s)["receivers"][0]["x_m"] for s in (4, 24)] == [150, 20]
    between = board.state(START_S + 15)
    assert between["unknown"] == "node stopped" and between["tracks"][0]["active"] is None
    assert not any(receiver["known"] for receiver in between["receivers"])


def test_a_damaged_stretch_is_unknown(serve, tmp_path):
    site = pages.site()
    with opened(site, write_run(tmp_path / "run.jsonl", site, range(40, 44))) as run:
        url = serve(run)
        assert answer(url, f"/state?at={START_S + 21}")["unknown"] == "not recorded"
        band = answer(url, f"/band?since={START_S}&until={START_S + 60}")
    assert band["outages"] == [[START_S + 20, START_S + 22, "not recorded", 1]]


def test_heavy_loss_leaves_the_status_steady_and_the_band_honest(serve, tmp_path):
    rng, site = random.Random(1), made.site()
    lost = []

    def heard(time_s):
        names = [name for name in made.NAMES if rng.random() > 0.8]
        lost.append(not names)
        return names

    made.keep(tmp_path / "h.sqlite", site, [made.over(1, 0, 500)], 500, heard=heard)
    board = Board(tmp_path / "h.sqlite")
    states = [board.state(START_S + 20 + k / 10) for k in range(60)]
    assert {(own["unknown"], own["tracks"][0]["active"]) for own in states} == {(None, True)}
    assert {r["problem"] for own in states for r in own["receivers"]} == {"loses reports"}
    outages = answer(serve(board), f"/band?since={START_S}&until={START_S + 500}")["outages"]
    unknown_s = sum((end - start) * share for start, end, _, share in outages)
    assert len(outages) < 500 and unknown_s == pytest.approx(sum(lost) / 10, abs=0.01)


def test_a_steady_emitter_stays_listed_above_newer_ones(serve, board):
    end_s = START_S + pages.LENGTH_S
    first, second, *_ = answer(serve(board), f"/transmissions?at={end_s}&until={end_s}")["rows"]
    assert (first["track"], first["start_s"]) == (pages.STEADY, START_S + 240)
    assert second["start_s"] == end_s - 10


@pytest.mark.parametrize("replacement", [None, "other\n" * 50_000], ids=["deleted", "replaced"])
def test_a_file_that_goes_is_one_message(serve, tmp_path, caplog, replacement):
    path = write_run(tmp_path / "run.jsonl", pages.site())
    with opened(pages.site(), path) as run:
        url = serve(run)
        path.write_text(replacement) if replacement else path.unlink()
        answers = {ask(url, own) for own in ("/state", "/band?since=0&until=1", "/metrics")}
    ((status, text),) = answers
    assert status == 410 and "deleted or replaced" in text and caplog.messages == [text]


def test_a_model_with_no_tracks_still_shows_its_emitters(tmp_path):
    site = support.write_site(tmp_path, support.settings(model="paper"))
    path, line = tmp_path / "run.jsonl", {"receivers": ["rx1"], "tracks": []}
    line |= {"emitters": [{"x_m": 10.0, "y_m": 20.0}], "interval": 0, "time": moment_of(0)}
    path.write_text(json.dumps(line) + "\n")
    with opened(Site.load(site), path) as run:
        state = run.state()
    assert not state["unknown"] and [own["x_m"] for own in state["loose"]] == [10]


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "notes").write_text("{}\nhello\n")
    with pytest.raises(SemsenseError, match="is not a history"):
        SavedRun(pages.site(), tmp_path / "notes")


@pytest.mark.parametrize(
    "path",
    [
        "/state?at=nan",
        "/band?since=5&until=1",
        "/track?track=99",
        "/transmissions?search=nobody",
        "/export?format=exe",
        "/spectrum?receiver=rx1",
    ],
)
def test_a_bad_question_gets_its_reason(serve, board, path):
    status, text = ask(serve(board), path)
    assert status == 400 and text
