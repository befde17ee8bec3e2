import json
import tracemalloc

import numpy as np
import pytest
import scipy.io.wavfile
import sigmf

import support
from semsense import dsp
from semsense.cli import main
from semsense.evaluation import scan as evaluation
from semsense.evaluation.running import run_study
from semsense.recordings import Reader, open_recording
from semsense.scan.scanner import scan
from semsense.simulate.crowded import Placed, place
from semsense.simulate.modulations import modulate
from support import shared, write_sigmf

RATE = 2.4e6


def band(*signals, samples=1 << 19, seed=0):
    rng = np.random.default_rng(seed)
    iq = dsp.noise(rng, samples)
    for signal in signals:
        iq[signal.start : signal.start + signal.samples] += place(rng, signal)
    return iq


def signals_in(tmp_path, iq):
    return support.scanned(tmp_path, iq, RATE)[0]


def test_json_gives_each_signals_time_frequency_snr_and_class(tmp_path, capsys):
    iq = band(
        Placed("QPSK", 0, 1 << 19, 0.25, 0.05, 15), Placed("2FSK", 120_000, 240_000, -0.1, 0.02, 25)
    )
    path = tmp_path / "g001_433.92M_2400k.cu8"
    np.round(4 * (iq + 2).view(np.float32) + 127.5).astype(np.uint8).tofile(path)
    assert main(["scan", str(path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["sample_rate"], found["samples"]) == (RATE, 1 << 19)
    steady, burst = found["signals"]
    assert [(s["modulation"], s["family"]) for s in (steady, burst)] == [
        ("QPSK", "psk"),
        ("2FSK", "fsk"),
    ]
    assert (burst["start_s"], burst["duration_s"]) == pytest.approx((0.05, 0.1), abs=1e-3)
    assert (steady["freq_hz"], burst["freq_hz"]) == pytest.approx((434.52e6, 433.68e6), abs=5e3)
    assert steady["bandwidth_hz"] == pytest.approx(120e3, rel=0.25)
    assert (steady["snr_db"], burst["snr_db"]) == pytest.approx((15, 25), abs=1.5)


@pytest.mark.parametrize(
    "flaw", ["none", "dc", "gain step", "narrow filter", "coarse", "silence", "zeros"]
)
def test_noise_holds_no_signal(tmp_path, flaw):
    iq = band()
    later = np.arange(len(iq)) > 200_000
    passed = np.where(np.abs(np.fft.fftfreq(len(iq))) < 0.3, 1, 1e-3)
    flawed = {
        "none": lambda: iq,
        "dc": lambda: iq + 30,
        "gain step": lambda: iq * (1 + 3 * later),
        "narrow filter": lambda: np.fft.ifft(np.fft.fft(iq) * passed),
        "coarse": lambda: np.round(iq),
        "silence": lambda: iq * later,
        "zeros": lambda: iq * 0,
    }
    assert signals_in(tmp_path, flawed[flaw]()) == []


@pytest.mark.parametrize(
    ("name", "bandwidth"), [("QPSK", 0.95), ("OFDM", 0.8), ("2FSK", 0.5), ("AM", 0.1), ("OOK", 0.2)]
)
def test_a_signal_at_the_centre_that_fills_the_file(tmp_path, name, bandwidth):
    iq = 30 * modulate(np.random.default_rng(3), name, 100_000, bandwidth) + band(samples=100_000)
    top = max(signals_in(tmp_path, iq), key=lambda signal: signal.energy)
    assert top.modulation == name
    assert top.duration_s * RATE > 95_000


def test_bursts_stay_apart_and_a_weak_neighbour_is_kept(tmp_path):
    strong = [Placed("BPSK", start, 60_000, 0.1, 0.04, 40) for start in (30_000, 130_000, 230_000)]
    found = signals_in(tmp_path, band(*strong, Placed("QPSK", 50_000, 400_000, 0.18, 0.03, 12)))
    assert [signal.modulation for signal in found] == ["BPSK", "QPSK", "BPSK", "BPSK"]


def test_a_weak_steady_signal_is_kept_beside_a_strong_one(tmp_path):
    found = signals_in(
        tmp_path,
        band(
            Placed("carrier", 0, 1 << 19, -0.3, 0.05, 25), Placed("QPSK", 0, 1 << 19, 0.1, 0.02, 10)
        ),
    )
    assert [signal.modulation for signal in found] == ["carrier", "QPSK"]


def test_a_clipped_remote_is_listed_at_its_own_frequency_with_a_warning(tmp_path):
    keyed = np.repeat(np.random.default_rng(0).integers(2, size=400), 200).astype(np.complex64)
    values = (900 * dsp.shift(keyed, 0.12) + 3 * band(samples=len(keyed))).view(np.float32)
    values.round().clip(-128, 127).astype(np.int8).tofile(tmp_path / "a_250k.cs8")
    signals, (warning,) = scan(open_recording(tmp_path / "a_250k.cs8"))
    top = max(signals, key=lambda signal: signal.energy)
    assert (top.modulation, top.freq_hz) == ("OOK", pytest.approx(30e3, abs=1e3))
    assert "clipped" in warning


def test_a_long_file_gives_whole_signals_in_flat_memory(tmp_path):
    piece = band(Placed("QPSK", 0, 1 << 21, 0.2, 0.05, 15), samples=1 << 21)
    peaks = []
    for copies in (2, 8):
        with (tmp_path / "a.cf32").open("wb") as file:
            file.writelines([piece.tobytes()] * copies)
        tracemalloc.start()
        (signal,) = scan(open_recording(tmp_path / "a.cf32", sample_rate=RATE))[0]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert signal.duration_s == pytest.approx(copies * len(piece) / RATE)
    assert peaks[1] < 1.1 * peaks[0]


def test_simulated_bands():
    (row,) = run_study(evaluation.study(3, "amc", 12, None))[0].rows
    assert row["found %"] >= 85
    assert row["extra entries a band"] < 2.5


def test_real_recordings():
    rows = evaluation.recordings(shared("iq/manifest.csv")).rows
    assert len(rows) == 18
    assert sum(row["family"] == row["label"] for row in rows) >= 16


@pytest.mark.parametrize("kind", ["sigmf", "raw", "wav"])
def test_annotations_and_picture(tmp_path, capsys, kind):
    iq = band(Placed("QPSK", 20_000, 60_000, 0.25, 0.05, 20), samples=100_000)
    source = {
        "sigmf": write_sigmf(tmp_path / "a", iq, rate=RATE),
        "raw": tmp_path / "b_2400k.cf32",
        "wav": tmp_path / "$c$.wav",
    }[kind]
    iq.tofile(tmp_path / "b_2400k.cf32")
    scipy.io.wavfile.write(tmp_path / "$c$.wav", int(RATE), iq.view(np.float32).reshape(-1, 2))
    before, notes = source.read_bytes(), tmp_path / "notes.sigmf-meta"
    command = ["scan", str(source), "--annotations", str(notes), "--plot", str(tmp_path / "a.png")]
    assert main(command) == 0
    assert "QPSK" in capsys.readouterr().out
    meta = json.loads(notes.read_text())
    sigmf.validate.validate(meta)
    (note,) = meta["annotations"]
    assert (note["core:sample_start"], note["core:sample_count"]) == pytest.approx(
        (20_000, 60_000), abs=1000
    )
    with Reader(open_recording(notes)) as reader:
        assert np.array_equal(reader.read(0, reader.recording.samples), iq)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert main(command) == 1
    assert (
        main(
            [
                "scan",
                str(tmp_path / "a.sigmf-data"),
                "--annotations",
                str(tmp_path / "a.sigmf-meta"),
                "--overwrite",
            ]
        )
        == 1
    )
    assert source.read_bytes() == before


def test_audio_in_two_channels_is_refused(tmp_path, capsys):
    scipy.io.wavfile.write(tmp_path / "a.wav", 8000, band(samples=9000).real[:, None].repeat(2, 1))
    assert main(["scan", str(tmp_path / "a.wav")]) == 1
    assert "not IQ" in capsys.readouterr().err
