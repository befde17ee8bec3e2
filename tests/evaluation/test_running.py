"""A study's progress, and what it leaves behind when it ends early."""

import csv
import signal

import pytest

import support
from semsense.cli import main, program
from semsense.errors import SemsenseError
from semsense.evaluation.findings import Findings, Plot, Table
from semsense.evaluation.running import run_study

STUDIES = program().commands["evaluate"].commands


def table(name, count):
    return Table(name, name, [{"x": x, "y": x * x, "by": "=all"} for x in range(count)])


def pieces(ending=None):
    yield Findings([table("first", 2)], [Plot(table("first", 2), "x", ["y"], "by")], [{"n": 0}])
    yield Findings([table("second", 1)], records=[{"n": 1}], interim=True)
    if ending:
        raise ending
    yield Findings([table("second", 3)], records=[{"n": 2}], interim=True)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_each_table_is_printed_once_and_saved_whole(tmp_path, capsys):
    assert run_study(pieces(), tmp_path) == [table("first", 2), table("second", 3)]
    expected = f"{table('first', 2).markdown()}\n\n{table('second', 3).markdown()}\n"
    assert capsys.readouterr().out == (tmp_path / "tables.md").read_text() == expected
    assert len(rows(tmp_path / "second.csv")) == 3
    assert support.json_lines((tmp_path / "records.jsonl").read_text()) == [
        {"n": n} for n in range(3)
    ]


def test_a_table_is_saved_before_the_next_is_begun(tmp_path):
    def study():
        yield next(pieces())
        assert (tmp_path / "first.png").exists() and len(rows(tmp_path / "first.csv")) == 2
        assert "has not finished" in (tmp_path / "tables.md").read_text()

    assert len(run_study(study(), tmp_path)) == 1


def test_an_interrupt_names_what_was_kept(tmp_path, capsys):
    with pytest.raises(KeyboardInterrupt, match=r"has these tables: first, second \(unfinished\)"):
        run_study(pieces(KeyboardInterrupt), tmp_path)
    assert "Unfinished: second" in capsys.readouterr().out
    assert len(rows(tmp_path / "second.csv")) == 1
    with pytest.raises(KeyboardInterrupt, match="none was saved"):
        run_study(pieces(KeyboardInterrupt))


def test_a_failure_keeps_the_tables_before_it(tmp_path):
    with pytest.raises(SemsenseError, match="broken"):
        run_study(pieces(SemsenseError("broken")), tmp_path)
    assert "has not finished" in (tmp_path / "tables.md").read_text()


def test_a_study_stopped_before_its_first_table_leaves_no_folder(tmp_path, spawn):
    out = tmp_path / "results"
    process = spawn(*support.SEMSENSE, "evaluate", "monitor", "--out", out)
    assert any("encoding scenes: 0 of 4000" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert "nothing was kept" in process.communicate(timeout=120)[1]
    assert process.returncode == 130 and not out.exists()


def test_a_quick_study_through_the_command(tmp_path, capsys):
    assert main(["evaluate", "scan", "--quick", "--bands", "2", "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().out.startswith("2 simulated bands")
    assert int(rows(tmp_path / "scan.csv")[0]["signals"]) >= 2


@pytest.mark.parametrize("name", STUDIES)
def test_the_manual_names_each_quick_size(name):
    given = ["x"] * (name in ("survey", "trace"))
    full, quick = (
        STUDIES[name].make_context(name, given + more).params for more in ([], ["--quick"])
    )
    ((option, size),) = quick.items() - full.items()
    manual = (support.ROOT / "docs/training.md").read_text()
    assert any(f"`{name}" in row and f"`--{option} {size}`" in row for row in manual.splitlines())
