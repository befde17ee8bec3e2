"""How `semsense bench` judges its rounds and its runs. The timings here are made up."""

import json

import pytest

from semsense import bench
from semsense.bench import Measure, rtlsdr
from semsense.cli import main


@pytest.mark.parametrize(
    ("ours", "stock", "memory_mb", "apart", "named"),
    [
        (18, 9, 77, [0, 10], ""),  # a host that slows both sides alike
        (14, 6, 70, [16.7, 0], "cpu"),
        (12, 6, 60, [0, 16.7], "memory"),
    ],
)
def test_a_second_run_must_agree(monkeypatch, capsys, ours, stock, memory_mb, apart, named):
    def run(ours, stock, memory_mb):
        cpu = Measure.of("cpu", [ours - 1, ours, 99], "%", "stock", [stock + 1, stock, 1])
        return [cpu, Measure("memory", memory_mb, "MB")]

    runs = iter([run(12, 6, 70), run(ours, stock, memory_mb)])
    monkeypatch.setattr(rtlsdr, "measure", lambda _: next(runs))
    monkeypatch.setattr(bench, "pin", lambda: None)
    assert main(["bench", "rtlsdr", "--twice", "--json"]) == bool(named)
    out, error = capsys.readouterr()
    rows = json.loads(out)
    assert [row["apart_percent"] for row in rows] == apart
    assert (rows[0]["ratio"], rows[0]["spread"]) == (2, [11, 99])
    assert error.partition("over 15% in: ")[2].strip() == named


def test_jobs_take_turns_for_seven_rounds():
    turns = iter(range(100))
    ours, theirs = bench.alternate(lambda: next(turns), lambda: next(turns))
    assert ours == [*range(0, 14, 2)] and theirs == [*range(1, 14, 2)]


def test_a_host_that_slows_between_the_two_sides_of_a_round_does_not_move_the_ratio():
    ours, stock = [10, 10, 10, 10, 20, 20, 20], [5, 5, 5, 10, 10, 10, 10]
    assert Measure.of("cpu", ours, "%", "stock", stock).to_dict()["ratio"] == 2
