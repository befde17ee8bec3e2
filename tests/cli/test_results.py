"""Result files: their formats, and two processes on one."""

import json
import signal

import pytest

import support
from semsense.cli import main
from support import SEMSENSE


@pytest.mark.parametrize(
    "words",
    [
        "--transmissions t.kml",
        "--transmissions t.XLSX",
        "--transmissions t.json",
        "--transmissions t.csv.gz",
        "--geojson t.kml",
        "--out t.csv",
        "--log t.sqlite",
    ],
)
def test_a_name_that_promises_another_format_is_refused(tmp_path, capsys, words):
    site = support.write_site(tmp_path, support.settings(origin={"lat": 51.0, "lon": 0.0}))
    option, name = words.split()
    assert main(["run", str(site), option, str(tmp_path / name)]) == 1
    assert "cannot be written as" in capsys.readouterr().err
    assert not (tmp_path / name).exists()


def test_transmissions_are_geojson_if_their_name_says_so(tmp_path):
    site = support.write_site(tmp_path, support.settings(origin={"lat": 51.0, "lon": 0.0}))
    assert main(["run", str(site), "--transmissions", str(tmp_path / "t.geojson")]) == 0
    assert json.loads((tmp_path / "t.geojson").read_text())["type"] == "FeatureCollection"


def test_a_second_process_cannot_append_to_a_file_in_use(tmp_path, spawn):
    site = support.write_site(tmp_path, support.settings("synthetic:intervals=1000000"))
    command = "run", site, "--out", (out := tmp_path / "out.jsonl"), "--append"
    first = spawn(*SEMSENSE, *command)
    support.wait_for(lambda: out.exists() and out.stat().st_size)
    assert "another process is writing" in support.semsense(*command, code=1).stderr
    first.send_signal(signal.SIGINT)
    first.wait(60)
    intervals = [line["interval"] for line in support.json_lines(out.read_text())]
    assert intervals == list(range(len(intervals)))
