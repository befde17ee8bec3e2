import json
import resource
import signal
import sys

import numpy as np
import pytest
import scipy.signal

import support
from semsense import dsp
from semsense.cli import main
from semsense.simulate.scenes import path_gain_db
from support import SEMSENSE, json_lines, semsense, write_sigmf, write_site


@pytest.fixture(scope="module")
def expected(simulated):
    return semsense("run", simulated / "site.toml").stdout


def samples(simulated, name):
    return np.fromfile(simulated / f"{name}.sigmf-data", np.complex64)


def test_a_replay_is_complete_repeatable_and_right(simulated, expected, tmp_path, capsys):
    lines = json_lines(expected)
    assert [line["interval"] - 1_767_225_600_000 for line in lines] == list(range(70))
    assert all(line["receivers"] == ["rx1", "rx2", "rx3", "rx4"] for line in lines)
    assert lines[1]["time"] == "2026-01-01T00:00:00.001000Z"
    site, out = str(simulated / "site.toml"), tmp_path / "out.jsonl"
    assert main(["run", site, "--out", str(out)]) == 0
    assert out.read_text() == expected
    assert main(["score", site, str(out), str(simulated / "truth.jsonl"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["count_right"] > 0.9


def test_separate_processes_give_the_same_lines(values, expected, tmp_path, spawn):
    del values["band"]  # the fusion node learns it from the receivers
    site = write_site(tmp_path, values)
    early = [spawn(*SEMSENSE, "receive", site, name) for name in ("rx1", "rx2")]
    assert "waiting for a fusion node" in early[0].stderr.readline()
    node = spawn(*SEMSENSE, "fuse", site)
    assert [process.wait(300) for process in early] == [0, 0]
    late = [spawn(*SEMSENSE, "receive", site, name) for name in ("rx3", "rx4")]
    assert node.communicate(timeout=300)[0] == expected
    assert [process.wait(300) for process in [node, *late]] == [0, 0, 0]


def test_unequal_starts_lengths_and_formats(simulated, values, expected, tmp_path, capsys):
    late = [{"sample_start": 0, "frequency": 915e6, "datetime": "2026-01-01T00:00:00.0105Z"}]
    path = write_sigmf(
        tmp_path / "a", samples(simulated, "rx1")[420_000:].astype(">c16"), "cf64_be", captures=late
    )
    samples(simulated, "rx2")[:2_010_000].tofile(tmp_path / "b.cf32")
    values["receiver"][0]["source"] = path.name
    values["receiver"][1] |= {"source": "b.cf32", "start": "2026-01-01T00:00:00Z"}
    assert main(["run", str(write_site(tmp_path, values))]) == 0
    lines = json_lines(capsys.readouterr().out)
    assert [len(line["receivers"]) for line in lines] == [3] * 11 + [4] * 39 + [3] * 20
    for line, whole in zip(lines[11:50], json_lines(expected)[11:50], strict=True):
        # Places differ a little, since the node has learned the site from other reports.
        for own, expected_own in zip(line["emitters"], whole["emitters"], strict=True):
            assert own["snr_db"] == pytest.approx(expected_own["snr_db"], abs=0.5)
            assert own["x_m"] == pytest.approx(expected_own["x_m"], abs=own["radius_m"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"rate": 20e6}, "sample rate of 20000000, not the 40000000"),
        ({"captures": [{"sample_start": 0, "frequency": 868e6}]}, "centre frequency of 868000000"),
        ({}, "states no start time"),
        ({"datatype": "rf32_le"}, "real, not IQ"),
        (None, "a.sigmf-meta: No such file"),
    ],
)
def test_a_bad_recording_is_named_and_old_results_are_kept(values, tmp_path, capsys, change, words):
    if change is not None:
        write_sigmf(tmp_path / "a", np.ones(80_000, np.complex64), **change)
    values["receiver"][2]["source"] = "a.sigmf-meta"
    (tmp_path / "out").write_text("old")
    assert (
        main(
            [
                "run",
                str(write_site(tmp_path, values)),
                "--out",
                str(tmp_path / "out"),
                "--overwrite",
            ]
        )
        == 1
    )
    (message,) = capsys.readouterr().err.splitlines()
    assert "'rx3'" in message and words in message
    assert (tmp_path / "out").read_text() == "old"


def test_results_are_not_overwritten_unasked(simulated, capsys):
    assert main(["run", str(simulated / "site.toml"), "--out", str(simulated / "truth.jsonl")]) == 1
    assert main(["simulate", str(simulated)]) == 1
    assert capsys.readouterr().err.count("already exists") == 2


def test_ctrl_c_keeps_whole_lines(tmp_path, spawn):
    site, out = (
        write_site(tmp_path, support.settings("synthetic:intervals=1000000")),
        tmp_path / "out",
    )
    process = spawn(*SEMSENSE, "run", site, "--out", out)
    support.wait_for(lambda: out.exists() and out.stat().st_size)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    lines = json_lines(out.read_text())
    assert [(line["interval"], len(line["receivers"])) for line in lines] == [
        (i, 4) for i in range(len(lines))
    ]


def test_a_failing_receiver_ends_the_fusion_node_too(values, tmp_path, spawn):
    (tmp_path / "a.cf32").write_bytes(np.random.default_rng(0).bytes(800_000))
    values["receiver"][0]["source"] = "a.cf32"
    site = write_site(tmp_path, values)
    node = spawn(*SEMSENSE, "fuse", site)
    assert "listening" in node.stderr.readline()
    assert "really cf32" in semsense("receive", site, "rx1", code=1).stderr
    assert "receiver 'rx1' stopped early" in node.communicate(timeout=60)[1]
    assert node.returncode == 1


def test_a_real_wifi_burst_is_one_emitter_in_the_right_place(tmp_path):
    raw = np.fromfile(support.shared("iq/dot11a_6mbps.dat"), np.int16).astype(np.float32)
    signal_ = dsp.shift(
        dsp.unit_power(scipy.signal.resample_poly(raw.view(np.complex64), 8, 1)), 0.15
    )
    place, rng = np.array([380.0, 610.0]), np.random.default_rng(0)
    for number, position in enumerate(support.SQUARE, 1):
        gain = 10 ** ((5 + path_gain_db(np.linalg.norm(position - place))) / 20)
        write_sigmf(
            tmp_path / f"rx{number}",
            (gain * signal_ + dsp.noise(rng, len(signal_))).astype(np.complex64),
        )
    lines = json_lines(
        semsense("run", write_site(tmp_path, support.settings("{name}.sigmf-meta"))).stdout
    )
    assert len(lines) == 10
    for line in lines:
        (emitter,) = line["emitters"]
        assert np.hypot(*(place - (emitter["x_m"], emitter["y_m"]))) < 100
        assert emitter["freq_hz"] == pytest.approx(921e6, abs=0.5e6)


def test_the_demo_scores_itself_without_torch(spawn):
    code = "import sys; from semsense.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    process = spawn(sys.executable, "-c", code, "demo", "--intervals", "8")
    said = process.communicate(timeout=400)[0]
    for words in ("http://127.0.0.1:", "track 1", "modulations", "grants", "% of 8 scenes"):
        assert words in said
    assert process.returncode == 0


def test_worker_processes_give_the_same_lines_and_their_errors(values, expected, tmp_path, spawn):
    code = "from semsense.cli import main, workers; workers._WORTHWHILE_SAMPLES = 0; exit(main())"
    command = sys.executable, "-c", code, "run"
    assert spawn(*command, write_site(tmp_path, values)).communicate(timeout=300)[0] == expected
    (tmp_path / "a.cf32").write_bytes(np.random.default_rng(0).bytes(800_000))
    values["receiver"][1] |= {"source": "a.cf32", "start": "2026-01-01T00:00:00Z"}
    process = spawn(*command, write_site(tmp_path, values))
    assert "really cf32" in process.communicate(timeout=300)[1]
    assert process.returncode == 1


def test_a_log_fuses_again_to_the_same_files(values, tmp_path):
    site = write_site(tmp_path, values | {"origin": {"lat": -33.9, "lon": 18.4}})
    for take, source in (("a", "--log"), ("b", "--from-log")):
        files = [
            f"--{key}={tmp_path / take}.{end}"
            for key, end in (("out", "jsonl"), ("transmissions", "csv"), ("geojson", "geojson"))
        ]
        assert (
            main(
                ["run" if take == "a" else "fuse", str(site), source, str(tmp_path / "log"), *files]
            )
            == 0
        )
    for end in ("jsonl", "csv", "geojson"):
        assert (tmp_path / f"a.{end}").read_text() == (tmp_path / f"b.{end}").read_text()
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert len(features) == len((tmp_path / "a.csv").read_text().splitlines()) - 1
    # These scenes last one interval each, so few emitters are confirmed as tracks.
    lines = support.json_lines((tmp_path / "a.jsonl").read_text())
    tracks = {track["id"] for line in lines for track in line["tracks"]}
    assert {feature["properties"]["track"] for feature in features} == tracks and len(tracks) > 3
    assert features[0]["geometry"]["coordinates"] == pytest.approx([18.405, -33.895], abs=0.01)
    assert (
        main(
            [
                "fuse",
                str(site),
                "--from-log",
                str(tmp_path / "log"),
                "--out",
                str(tmp_path / "log"),
                "--overwrite",
            ]
        )
        == 1
    )


def test_a_full_disk_leaves_only_whole_lines(simulated, expected, tmp_path, spawn):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    out = tmp_path / "out"
    out.write_text('{"old": 1}\n')
    process = spawn(
        *SEMSENSE, "run", simulated / "site.toml", "--out", out, "--append", preexec_fn=limit
    )
    assert "cannot write" in process.communicate(timeout=300)[1]
    assert process.returncode == 1
    assert json_lines(out.read_text())[0] == {"old": 1}
