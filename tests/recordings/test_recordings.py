import shutil
import struct
import tarfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import scipy.io.wavfile
import sigmf

from semsense.errors import SemsenseError
from semsense.recordings import Reader, open_recording
from semsense.recordings.names import read_name
from support import shared, write_sigmf

VALUES = np.random.default_rng(0).uniform(-0.9, 0.9, 2000)
IQ = VALUES.astype(np.float32).view(np.complex64)


def read(path, **options):
    recording = open_recording(path, **options)
    with Reader(recording) as reader:
        return np.concatenate([reader.read(c.first, c.samples) for c in recording.captures])


def stored(dtype):
    dtype = np.dtype(dtype)
    half = 2 ** (8 * dtype.itemsize - 1)
    if dtype.kind == "f":
        return VALUES.astype(dtype)
    return np.round(VALUES * half + (half - 0.5) * (dtype.kind == "u")).astype(dtype)


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("kind", ["f64", "f32", "i32", "i16", "i8", "u32", "u16", "u8"])
def test_every_complex_sigmf_datatype(tmp_path, kind, order):
    data = stored(f"{'<' if order == 'le' else '>'}{kind[0]}{int(kind[1:]) // 8}")
    path = write_sigmf(tmp_path / "a", data, f"c{kind}" if kind[1:] == "8" else f"c{kind}_{order}")
    np.testing.assert_allclose(read(path), IQ, atol=0.006)


@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [
        ("cfile", "f4"),
        ("CF32", "f4"),
        ("cs16", "i2"),
        ("complex32s", "i2"),
        ("complex16s", "i1"),
        ("cu8", "u1"),
    ],
)
def test_raw_by_extension(tmp_path, suffix, dtype):
    stored(dtype).tofile(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(read(tmp_path / f"a.{suffix}", sample_rate=1e6), IQ, atol=0.006)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4"])
@pytest.mark.parametrize("stale_length", [None, 0, 800])
def test_wav(tmp_path, dtype, stale_length):
    path = tmp_path / "a.wav"
    scipy.io.wavfile.write(path, 48_000, stored(dtype).reshape(-1, 2))
    if stale_length is not None:
        head, body = path.read_bytes().split(b"data", 1)
        path.write_bytes(head + b"data" + struct.pack("<I", stale_length) + body[4:])
    assert open_recording(path).sample_rate == 48_000
    np.testing.assert_allclose(read(path), IQ, atol=0.006)


def test_24_bit_wav_in_many_chunks(tmp_path):
    data = stored("<i4").view(np.uint8).reshape(-1, 4)[:, 1:].tobytes()
    chunks = [
        b"kiwi\1\0\0\0x\0data" + struct.pack("<I", 600) + data[i : i + 600]
        for i in range(0, 6000, 600)
    ]
    form = struct.pack("<IHHIIHH", 16, 1, 2, 12_000, 72_000, 6, 24)
    (tmp_path / "a.wav").write_bytes(b"RIFF\0\0\0\0WAVEfmt " + form + b"".join(chunks))
    np.testing.assert_allclose(read(tmp_path / "a.wav"), IQ, atol=1e-5)


def test_an_archive_from_the_sigmf_library(tmp_path):
    sigmf.fromfile(str(write_sigmf(tmp_path / "a", IQ))).archive(str(tmp_path / "b.sigmf"))
    assert np.array_equal(read(tmp_path / "b.sigmf"), IQ)
    with tarfile.open(tmp_path / "c.sigmf", "w") as archive:
        archive.add(tmp_path / "a.sigmf-meta", "a.sigmf-meta")
    with pytest.raises(SemsenseError, match="exactly one"):
        open_recording(tmp_path / "c.sigmf")


def test_captures_headers_gaps_and_retunes(tmp_path):
    captures = [
        {
            "sample_start": 0,
            "header_bytes": 4,
            "frequency": 1e6,
            "datetime": "1970-01-01T00:00:01.000000025Z",
        },
        {"sample_start": 200, "header_bytes": 4, "global_index": 200},
        {"sample_start": 400, "global_index": 900},
        {"sample_start": 600, "frequency": 2e6, "datetime": "1970-01-01T01:00:09+01:00"},
    ]
    data = b"head" + IQ[:200].tobytes() + b"head" + IQ[200:].tobytes() + b"end"
    path = write_sigmf(tmp_path / "a", data, rate=1000, captures=captures, trailing_bytes=3)
    assert [(c.samples, c.center_hz, c.start_s) for c in open_recording(path).captures] == [
        (400, 1e6, Fraction("1.000000025")),
        (200, 1e6, Fraction("1.900000025")),
        (400, 2e6, 9),
    ]
    assert np.array_equal(read(path), IQ)


@pytest.mark.parametrize(
    ("name", "rate", "center_hz"),
    [
        ("g001_433.92M_250k.cu8", 250e3, 433.92e6),
        ("g002_868M_1024k.cs16", 1024e3, 868e6),
        ("x_2.4Msps_1090MHz.cu8", 2.4e6, 1090e6),
        ("rtlsdr_868.950M_1M6_samples2.cu8", 1.6e6, 868.95e6),
        ("gqrx_20240101_120000_145800000_1800000_fc.raw", 1.8e6, 145.8e6),
        ("SDRSharp_20240101_120000Z_433920000Hz_IQ.wav", None, 433.92e6),
        ("HackRF_20240101_120000Z_915000kHz_IQ.wav", None, 915e6),
        ("RTL-SDR-20240101_120000-433_92MHz-1MSps-1MHz.complex16s", 1e6, 433.92e6),
        ("capture_17.cf32", None, None),
        ("a_250k_500k.cu8", None, None),
    ],
)
def test_names(name, rate, center_hz):
    named = read_name(Path(name))
    assert (named.sample_rate, named.center_hz) == (rate, center_hz)


def test_dropped_samples_move_the_time_of_an_untimed_recording(tmp_path):
    captures = [
        {"sample_start": 100, "global_index": 100},
        {"sample_start": 200, "global_index": 1200},
    ]
    recording = open_recording(write_sigmf(tmp_path / "a", IQ, rate=100, captures=captures))
    assert [(c.samples, recording.time_s(c)) for c in recording.captures] == [(200, 0), (800, 12)]


def test_options_override_the_name(tmp_path):
    IQ.tofile(tmp_path / "g_433M_250k.cu8")
    recording = open_recording(tmp_path / "g_433M_250k.cu8", "cf32", 1e6, 5e6)
    assert (recording.samples, recording.sample_rate, recording.captures[0].center_hz) == (
        1000,
        1e6,
        5e6,
    )


def test_a_cut_sample_and_nans_are_reported_and_spoil_nothing(tmp_path, caplog):
    spoiled = IQ.copy()
    spoiled[[3, 500]] = np.nan, np.inf
    got = read(write_sigmf(tmp_path / "a", spoiled.tobytes()[:-3]))
    assert np.array_equal(got, np.nan_to_num(spoiled, posinf=0)[:-1])
    assert "2 values were NaN" in caplog.text
    assert "cut off" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.bin", bytes(80), "pass --format"),
        ("a.cu8", bytes(80), "pass --rate"),
        ("a_250k.cu8", b"", "no samples"),
        ("a_250k.cf32", np.random.default_rng(0).bytes(8000), "really cf32"),
        ("a_250k.cs8", b"\x89PNG" + bytes(80), "not an IQ recording"),
        ("a_250k.cu8", b"i,q\n" + b"0.1,0.2\n" * 99, "not an IQ recording"),
        ("a.sigmf.gz", b"\x1f\x8b\x08" + bytes(80), "unpack"),
        ("a.sigmf-meta", b"{", "not JSON"),
        ("a.sigmf-meta", b"[]", "dictionary"),
        ("a.sigmf-meta", b'{"global": {"core:datatype": "ci8"}}', "a.sigmf-data: No such file"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SemsenseError, match=words):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "rate"),
    [("sdrangel", 7.68e6), ("libsigmf", 1), ("capture-geolocation", 32e3), ("no-captures", 5)],
)
def test_metadata_of_other_writers(tmp_path, name, rate):
    shutil.copy(shared(f"sigmf-meta/{name}.sigmf-meta"), tmp_path / "a.sigmf-meta")
    IQ.tofile(tmp_path / "a.sigmf-data")
    recording = open_recording(tmp_path / "a", sample_rate=5 if name == "no-captures" else None)
    assert (recording.sample_rate, recording.samples) == (rate, 1000)


@pytest.mark.parametrize(
    "name", ["iq/ao73.wav", "iq/sigmf_logo.sigmf-data", "sigmf-meta/ntia-scos.sigmf-meta"]
)
def test_real_files_that_are_not_iq(name):
    with pytest.raises(SemsenseError, match="not IQ"):
        open_recording(shared(name))


def test_a_kiwisdr_wav_is_read_to_its_end():
    assert len(read(shared("iq/20171127T104156Z_77500_DF0KL_iq.wav"))) == 687 * 512
