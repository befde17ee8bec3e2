import os

from semsense.files import LineFile


def test_a_file_that_log_rotation_empties_gets_no_hole(tmp_path):
    file = LineFile(tmp_path / "out", "append")
    file.write("first\n")
    os.truncate(tmp_path / "out", 0)
    file.write("second\n")
    file.close()
    assert (tmp_path / "out").read_text() == "second\n"
