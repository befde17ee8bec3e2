"""What the released commit wrote, in the folder `files`, still opens."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import semsense
import support
import towns
from semsense.cli import main
from semsense.dashboard.saved import SavedRun

FILES, RELEASED = Path(__file__).with_name("files"), "64a1f06"


def fused(capsys, site, log):
    assert main(["fuse", str(site), "--from-log", str(FILES / log)]) == 0
    return support.json_lines(capsys.readouterr().out)


@pytest.mark.parametrize("model", ["field", "compact"])
def test_a_log_gives_the_emitters_that_it_gave(capsys, model):
    then = support.json_lines((FILES / f"{model}.jsonl").read_text())
    now = fused(capsys, FILES / f"{model}.toml", f"{model}.log")
    assert [(n["time"], n["receivers"]) for n in now] == [(t["time"], t["receivers"]) for t in then]
    apart_m = []
    for new, old in zip(now, then, strict=True):
        for emitter, before in zip(new["emitters"], old["emitters"], strict=True):
            assert emitter["freq_hz"] == pytest.approx(
                before["freq_hz"], abs=before["bandwidth_hz"] / 3
            )
            apart_m.append(
                np.hypot(emitter["x_m"] - before["x_m"], emitter["y_m"] - before["y_m"])
                / before["radius_m"]
            )
    assert np.median(apart_m) < 0.3


def test_a_calibration_is_used(capsys, tmp_path):
    site = tmp_path / "site.toml"
    site.write_text(
        f"calibration = '{FILES / 'beacon.cal'}'\n" + (FILES / "field.toml").read_text()
    )
    line = fused(capsys, site, "field.log")[-1]
    (beacon,) = (e for e in line["emitters"] if abs(e["freq_hz"] - 450.25e6) < 5e3)
    assert line["calibrated"] and np.hypot(beacon["x_m"] - 1000, beacon["y_m"] - 1000) < 300


def test_output_lines_are_read_whole():
    for line in support.json_lines((FILES / "field.jsonl").read_text()):
        unnamed = {
            key: [own | {"station": None} for own in line[key]] for key in ("emitters", "tracks")
        }
        assert semsense.Result.from_dict(line).to_dict() == line | unnamed | {"report_bytes": []}
    state = SavedRun(semsense.Site.load(FILES / "field.toml"), FILES / "field.jsonl").state()
    assert len(state["tracks"]) == len(state["transmissions"]) == 4


def test_a_field_model_folder_runs(tmp_path):
    for name in ("manifest.json", "encoder.onnx", "decoder.onnx"):
        shown = subprocess.run(
            ["git", "show", f"{RELEASED}:models/field/{name}"],
            cwd=support.ROOT,
            capture_output=True,
        )
        if shown.returncode:
            pytest.skip("the released commit is not in this checkout")
        (tmp_path / name).write_bytes(shown.stdout)
    made = towns.town(
        [towns.station(1, 300e3, "4FSK"), towns.station(2, -500e3, "QPSK", width_hz=150e3)], 2.4e6
    )
    results, _ = towns.run(made, 0.5, model=str(tmp_path))
    assert towns.share_right(results, [300e3, -500e3], 15e3) == 1
