import json
import os

import pytest

from semsense.errors import SemsenseError
from semsense.files import LineFile
from semsense.fusion.output import GeoJson


def move(path):
    path.rename(path.with_suffix(".1"))


def move_and_create(path):
    move(path)
    path.touch()


def copy_and_truncate(path):
    path.with_suffix(".1").write_bytes(path.read_bytes())
    os.truncate(path, 0)


rotations = pytest.mark.parametrize("rotate", [move, move_and_create, copy_and_truncate])


@rotations
@pytest.mark.parametrize("exists", ["refuse", "overwrite", "append"])
def test_a_rotated_file_starts_afresh_with_its_heading(tmp_path, rotate, exists):
    path = tmp_path / "out"
    file = LineFile(path, exists)
    for line in ("a\n", "b\n", "c\n", "d\n"):
        if line == "c\n":
            rotate(path)
        file.write(line, first="head\n" + line)
    file.close()
    assert path.with_suffix(".1").read_text() == "head\na\nb\n"
    assert path.read_text() == "head\nc\nd\n"


def test_a_file_emptied_in_the_middle_of_a_write_keeps_its_heading(tmp_path, monkeypatch):
    path, seek = tmp_path / "out", os.lseek
    file = LineFile(path)
    file.write("a\n", first="head\na\n")
    monkeypatch.setattr(os, "lseek", lambda *args: os.truncate(path, 0) or seek(*args))
    file.write("b\n", first="head\nb\n")
    assert path.read_text() == "head\nb\n"


@rotations
def test_both_halves_of_rotated_geojson_are_whole(tmp_path, rotate):
    path = tmp_path / "sent.geojson"
    file = GeoJson(path, "refuse")
    for lats in ([], [1], [], [2, 3], None, [], [4], [5]):
        rotate(path) if lats is None else file.add({"lat": lat, "lon": 0} for lat in lats)
    file.close()
    halves = (json.loads(p.read_text())["features"] for p in (path.with_suffix(".1"), path))
    assert [[f["properties"]["lat"] for f in half] for half in halves] == [[1, 2, 3], [4, 5]]


@pytest.mark.parametrize("exists", ["overwrite", "append"])
def test_a_second_writer_is_refused_and_harms_nothing(tmp_path, exists):
    path = tmp_path / "out"
    first, early = LineFile(path, "append"), LineFile(path, exists)
    first.write("a\n")
    with pytest.raises(SemsenseError, match="another process is writing"):
        early.write("b\n")
    with pytest.raises(SemsenseError, match="another process is writing"):
        LineFile(path, exists)
    first.close()
    assert path.read_text() == "a\n"
    LineFile(path, exists).write("c\n")
    assert path.read_text().endswith("c\n")


def test_what_another_program_appends_is_kept(tmp_path):
    path = tmp_path / "out"
    file = LineFile(path)
    file.write("a\n")
    with path.open("a") as other:
        other.write("a note with no end")
    file.write("b\n")
    assert path.read_text() == "a\na note with no end\nb\n"


def test_geojson_in_a_pipe_ends_once(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    file = GeoJson(path, "refuse")
    for lat in (1, 2):
        file.add([{"lat": lat, "lon": 0}])
    file.close()
    assert len(json.loads(os.read(reader, 9999))["features"]) == 2
    os.close(reader)
