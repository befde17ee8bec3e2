"""Names, headers and pipes, as recorders and people make them."""

import json
import os
import shutil
import struct
import subprocess
import threading
import warnings
import zlib
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

import support
from semsense.cli import main
from semsense.errors import SemsenseError
from semsense.inputs.sources import check_together, open_source
from semsense.recordings import Reader, open_recording
from semsense.recordings.names import read_name
from semsense.recordings.recording import Start, seconds
from semsense.site import Site
from support import shared, write_sigmf

VALUES = np.random.default_rng(0).normal(0, 0.1, 20_000).astype(np.float32)
INT16 = np.round(VALUES * 2**15).astype("<i2").tobytes()
NOON = seconds(datetime(2024, 1, 2, 12, 0, 5))


def read(recording):
    with Reader(recording) as reader:
        values = reader.read(0, recording.samples).view(np.float32)
    return values, " ".join(reader.problems())


def wav(*chunks, length=None, data=INT16):
    form = b"fmt ", struct.pack("<HHIIHH", 1, 2, 250_000, 1_000_000, 4, 16)
    body = b"".join(name + struct.pack("<I", len(text)) + text for name, text in (form, *chunks))
    body += b"data" + struct.pack("<I", len(data) if length is None else length) + data
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


def auxi(hour=12, ms=0, center_hz=433_920_000):
    return b"auxi", struct.pack("<8H16xI128x", 2024, 1, 2, 2, hour, 0, 5, ms, center_hz)


def sdriq(bits, stamp):
    head = struct.pack("<IQQII", 250_000, 5_800_000_000, stamp, bits, 0)
    data = np.round(VALUES * 2 ** (bits - 1)).astype("<i2" if bits == 16 else "<i4")
    return head + struct.pack("<I", zlib.crc32(head)) + data.tobytes()


@pytest.mark.parametrize(
    ("name", "rate", "center_hz"),
    [
        ("cap_433_92MHz_250ksps.cu8", 250e3, 433.92e6),
        ("cap_145_800MHz_2_4Msps.cu8", 2.4e6, 145.8e6),
        ("fm_98_5MHz_2_048MSps.cs8", 2.048e6, 98.5e6),
        ("wifi_2_412GHz_20Msps.cs16", 20e6, 2.412e9),
        ("cap_433_92M_250k.cu8", 250e3, 433.92e6),
        ("cap_433p92MHz_62_5ksps.cu8", 62.5e3, 433.92e6),
        ("remote 433,92 MHz 1 MSps.cu8", 1e6, 433.92e6),
        ("take_2_433MHz_250k.cu8", 250e3, 433e6),
        ("g_001_868MHz_250k.cu8", 250e3, 868e6),
        ("take_3_433.92MHz_1_250ksps.cu8", 250e3, 433.92e6),
        ("20240102_120005_915MHz.cu8", None, 915e6),
        ("40m_contest.wav", None, None),
        ("20M_ssb.wav", None, None),
        ("2m_145.5MHz.wav", None, 145.5e6),
        ("2m_250k.cu8", 250e3, None),
        ("range_100m_70cm.cu8", None, None),
        ("4G_uplink_12k5.cu8", None, None),
        ("g001_433m_250k.cu8", 250e3, 433e6),
        ("g001_40M_250k.cu8", 250e3, 40e6),
        ("x_868M3.cu8", None, 868.3e6),
        ("x_868M3_1M024.cu8", 1.024e6, 868.3e6),
        ("x_2G4.cs8", None, 2.4e9),
        ("x_2.4M.cu8", None, None),
        ("x_433.92M_2.4M.cu8", 2.4e6, 433.92e6),
        ("x_433.92MHz_200kHz.cu8", None, 433.92e6),
        ("x_bw_10MHz_fs20MHz.cu8", 20e6, None),
        ("x_433.92M", None, 433.92e6),
        ("name-f4.339200e+08-s2.000000e+06-t20240102120005.cfile", 2e6, 433.92e6),
        ("name-f433.92M-s2M-t20240102120005.cfile", 2e6, 433.92e6),
        ("sidelink_qc9150_f5.92e9_s15.36e6_50prb_20offset.dat", 15.36e6, 5.92e9),
        ("2024-01-02-12-00-05_hackrf_97000000Hz_2000000Sps.iq", 2e6, 97e6),
        ("20240102-120005_gate_RTLSDR_433.92MHz_2MSps.iq", 2e6, 433.92e6),
        ("baseband_433920000Hz_12-00-05_02-01-2024.wav", None, 433.92e6),
    ],
)
def test_rate_and_centre_in_names(name, rate, center_hz):
    named = read_name(Path(name))
    assert (named.sample_rate, named.center_hz, named.doubt) == (rate, center_hz, None)


@pytest.mark.parametrize("part", ["14_230MHz", "88-108MHz", "433MHz_868MHz"])
def test_an_unclear_centre_is_unknown_and_said_to_be(tmp_path, part):
    (path := tmp_path / f"a_{part}_250k.cs16").write_bytes(INT16)
    assert open_recording(path).captures[0].center_hz is None
    assert "no clear centre" in read(open_recording(path))[1]
    assert not read(open_recording(path, center_hz=1e8))[1]


@given(st.text("0123456789_-.,pePEkmMgHzSfs", max_size=30))
def test_no_name_raises(name):
    named = read_name(Path(f"a_{name}.cu8"))
    assert all(value is None or value >= 0 for value in (named.sample_rate, named.center_hz))


@pytest.mark.parametrize(
    ("radio", "datatype"),
    [("hackrf", "ci8"), ("RTLSDR", "cu8"), ("AIRSPY", "ci16_le"), ("AIRSPYHF", "cf32_le")],
)
def test_rf_analyzer_names_its_format_by_the_radio(radio, datatype):
    assert read_name(Path(f"20240102-120005_a_{radio}_97MHz_2MSps.iq")).datatype == datatype


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("gqrx_20240102_120005_145800000_1800000_fc.raw", Start(NOON, True, True)),
        ("SDRSharp_20240102_120005Z_433920000Hz_IQ.wav", Start(NOON, True, True)),
        ("HDSDR_20240102_120005Z_7100kHz_RF.wav", Start(NOON, True, True)),
        ("20240102T120005Z_77500_DF0KL_iq.wav", Start(NOON, True, True)),
        ("rec0_2024-01-02T12_00_05_250.wav", Start(NOON + Fraction(1, 4), False, True)),
        ("baseband_433920000Hz_12-00-05_02-01-2024.wav", Start(NOON, True, False)),
        ("02-Jan-2024 120005.500 7.100MHz.wav", Start(NOON + Fraction(1, 2), False, False)),
        ("RTL-SDR-20240102_120005-433_92MHz-1MSps-1MHz.complex16s", Start(NOON, True, False)),
        ("name-f4.339200e+08-s2.000000e+06-t20240102120005.cfile", Start(NOON, True, False)),
        ("2024-01-02-12-00-05_hackrf_97000000Hz_2000000Sps.iq", Start(NOON, True, False)),
        ("a_20241302_120005.cu8", None),
        ("a_20240102_145800000Hz.cu8", None),
        ("a_20240102_144500kHz.cu8", None),
    ],
)
def test_starts_in_names(name, start):
    assert read_name(Path(name)).start == start


CONSOLE = f'<?xml version="1.0"?><Definition RadioCenterFreq="7100000" UTCSeconds="{NOON}"/>'


@pytest.mark.parametrize(
    ("name", "chunk", "center_hz", "start"),
    [
        ("a_100MHz", auxi(), 433.92e6, Start(NOON, True, False)),
        ("a_20240102_120005Z", auxi(14, 500), 433.92e6, Start(NOON + Fraction(1, 2), False, True)),
        ("a_5800MHz", auxi(center_hz=5_800_000_000 % 2**32), 5.8e9, Start(NOON, True, False)),
        ("a", (b"auxi", CONSOLE.encode("utf-16-le")), 7.1e6, Start(NOON, True, True)),
        ("a_100MHz", (b"auxi", bytes(164)), 100e6, None),
        ("iq_250kHz", (b"JUNK", b""), None, None),
    ],
)
def test_a_wav_chunk_gives_centre_and_start(tmp_path, name, chunk, center_hz, start):
    (path := tmp_path / f"{name}.wav").write_bytes(wav(chunk))
    recording = open_recording(path)
    (capture,) = recording.captures
    assert (capture.center_hz, recording.start) == (center_hz, start)
    assert capture.start_s == (start and start.time_s)


def test_kiwisdr_stamps_refine_the_second_in_the_name():
    """Each file's stamp after 600 chunks, less those chunks' length."""
    stamps = {"HB9ODP": 25.781797, "JO51xl": 26.324949, "pa0rdt": 26.179772}
    for name, later_s in stamps.items():
        recording = open_recording(shared(f"dcf77/20200813T065220Z_77500_{name}_iq.wav"))
        after_s = recording.captures[0].start_s - seconds(datetime(2020, 8, 13, 6, 52, 20))
        assert after_s == pytest.approx(later_s - 600 * 512 / 12001, abs=1e-3)
        assert not recording.start.whole_seconds and not recording.faults


def test_recordings_made_minutes_apart_are_not_simultaneous(tmp_path, caplog):
    settings = support.settings("{name}", support.SQUARE[:2])
    del settings["band"]
    for receiver, time in zip(settings["receiver"], ("120005", "120305"), strict=True):
        receiver["source"] = f"gqrx_20240102_{time}_145800000_1800000_fc.raw"
        VALUES.tofile(tmp_path / receiver["source"])
    site = Site.load(support.write_site(tmp_path, settings))
    sources = {name: open_source(site, name) for name in site.names}
    assert [s.feed.captures[0].start_s for s in sources.values()] == [NOON, NOON + 180]
    check_together(sources, site.interval_s)
    assert "'rx1', 'rx2' is known only to a second" in caplog.text
    assert "'rx2' starts 179.994 s after" in caplog.text


@pytest.mark.parametrize(("bits", "stamp"), [(16, int(NOON)), (24, int(NOON) * 1000)])
def test_sdriq(tmp_path, bits, stamp):
    (path := tmp_path / "a.sdriq").write_bytes(sdriq(bits, stamp))
    recording = open_recording(path, "cs16")
    (capture,) = recording.captures
    assert (recording.sample_rate, capture.center_hz, capture.start_s) == (250e3, 5.8e9, NOON)
    np.testing.assert_allclose(read(recording)[0], VALUES, atol=1e-4)
    path.write_bytes(b"?" + path.read_bytes()[1:])
    with pytest.raises(SemsenseError, match="checksum"):
        open_recording(path)


@pytest.mark.parametrize("content", [INT16, wav(length=0xFFFFFFFF), sdriq(24, 0)], ids=len)
def test_a_pipe_reads_as_its_file_would(tmp_path, content):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=(content,), daemon=True).start()
    recording = open_recording(path, "cs16", default_rate=250e3)
    for _ in range(2):
        values, problems = read(recording)
        np.testing.assert_allclose(values, VALUES, atol=1e-4)
        assert not problems


def test_scan_reads_standard_input():
    command = [*support.SEMSENSE, "scan", "-", "--format", "cs16", "--json"]
    done = subprocess.run([*command, "--rate", "250k"], input=INT16, capture_output=True)
    assert json.loads(done.stdout)["samples"] == 10_000
    done = subprocess.run(command, input=INT16, capture_output=True)
    assert done.returncode == 1 and b"pass --rate" in done.stderr


def test_truncation_is_named(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav()[:-20_000])
    assert "holds 5,000 of the 10,000" in read(open_recording(tmp_path / "a.wav"))[1]
    piece = b"data" + struct.pack("<I", 4000)
    (tmp_path / "b.wav").write_bytes(
        wav(data=(INT16[:4000] + piece) * 2 + INT16[:4000], length=4000)[:-4008]
    )
    assert "truncated" in read(open_recording(tmp_path / "b.wav"))[1]
    meta = write_sigmf(
        tmp_path / "c", VALUES, captures=[{"sample_start": 0}, {"sample_start": 20_000}]
    )
    assert "truncated" in read(open_recording(meta))[1]


@pytest.mark.parametrize(
    ("datatype", "limit"), [("ci16_le", 2**11), ("ci32_le", 2**23), ("cf32_le", 1)]
)
@pytest.mark.parametrize("gain", [1, 10])
def test_clipping_is_named_at_any_converters_limit(tmp_path, datatype, limit, gain):
    data = np.clip(VALUES * gain * limit, -limit, limit - (limit > 1))
    data = data.astype(f"<{datatype[1]}{int(datatype[2:4]) // 8}")
    problems = read(open_recording(write_sigmf(tmp_path / "a", data, datatype)))[1]
    assert ("clipped" in problems) == (gain > 1)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cut.wav", "truncated"),
        ("clipped-24-bit.sigmf-meta", "clipped"),
        ("rec24.sdriq", ""),
        ("auxi.wav", ""),
    ],
)
def test_the_slips(name, words, capsys):
    assert main(["scan", str(shared(f"slips/{name}")), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [words in warning for warning in found["warnings"]] == [True] * bool(words)
    assert found["sample_rate"] == 250e3 and found["signals"]
    assert found["center_hz"] == (None if name == "cut.wav" else 433.92e6)


@pytest.mark.parametrize("folder", [".", "notes"])
@pytest.mark.parametrize("kind", ["pair", "archive", "raw", "wav", "sdriq", "sdrangel", "libsigmf"])
def test_annotations_are_valid_sigmf_and_find_the_samples(tmp_path, kind, folder):
    source = write_sigmf(tmp_path / "a", VALUES, rate=250e3)
    if kind == "archive":
        sigmf.fromfile(str(source)).archive(str(source := tmp_path / "b.sigmf"))
    elif kind in ("sdrangel", "libsigmf"):
        shutil.copyfile(shared(f"sigmf-meta/{kind}.sigmf-meta"), source)
    elif kind != "pair":
        source = tmp_path / f"b_250k.{'cs16' if kind == 'raw' else kind}"
        source.write_bytes({"raw": INT16, "wav": wav(auxi()), "sdriq": sdriq(16, 1)}[kind])
    notes = tmp_path / folder / "new.sigmf-meta"
    notes.parent.mkdir(exist_ok=True)
    for more in ([], ["--overwrite"]):
        assert main(["scan", str(source), "--annotations", str(notes), *more]) == 0
    meta = json.loads(notes.read_text())
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*undeclared")
        sigmf.validate.validate(meta)
    dataset = meta["global"].get("core:dataset")
    assert not (dataset or "").endswith(".sigmf-data")
    assert (notes.parent / (dataset or "new.sigmf-data")).is_file()
    assert np.array_equal(read(open_recording(notes))[0], read(open_recording(source))[0])


def test_annotations_never_replace_other_samples(tmp_path, capsys):
    source, other = (write_sigmf(tmp_path / name, VALUES * len(name)) for name in ("a", "bb"))
    assert main(["scan", str(source), "--annotations", str(other), "--overwrite"]) == 1
    assert "holds other samples" in capsys.readouterr().err
    assert np.array_equal(read(open_recording(other))[0], VALUES * 2)
