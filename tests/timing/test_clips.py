"""The bytes of a clip, the budget, and evidence."""

import wave

import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

import semsense
import support
from semsense.recordings import Reader, open_recording
from semsense.report import frame
from semsense.report.clip import Assembler, Clip, Purpose
from semsense.report.frame import BadFrame, Frame, Kind
from timing import repeater
from timing.repeater import INPUT_HZ, KEY_UP_S, RATE, RELEASE_S, Scene


def clip_of(bins):
    return Clip(Purpose.TARGET, 7, 3, -0.003, False, 1e5, 446e6, 5376, 376, 20, bins)


def joined(payloads, receiver=0):
    assembler = Assembler()
    return [assembler.take(Frame(Kind.CLIP, receiver, 0, 0, own)) for own in payloads][-1]


@given(st.integers(0, 4095), st.integers(8, 600), st.integers(800, 3000), st.floats(-6, 3))
def test_a_clip_fits_its_bytes_and_comes_back(receiver, count, wire_bytes, size):
    bins = 10**size * np.random.default_rng(count).normal(size=2 * count).view(complex)
    payloads = clip_of(bins).payloads(receiver, 1, wire_bytes)
    assert sum(frame.HEADER_BYTES + len(own) for own in payloads) <= wire_bytes
    back = joined(payloads, receiver)
    assert (back.block, back.stream, back.late_s, back.center_hz) == (7, 3, -0.003, 446e6)
    assert np.linalg.norm(back.bins - bins) < 0.12 * np.linalg.norm(bins)


def test_two_receivers_round_differently():
    bins = np.random.default_rng(0).normal(size=4000).view(complex)
    first, second = (joined(clip_of(bins).payloads(r, 1, 2400), r).bins - bins for r in (0, 1))
    first, second = (
        own - bins * np.vdot(bins, own) / np.vdot(bins, bins) for own in (first, second)
    )
    assert abs(np.vdot(first, second)) < 0.15 * np.vdot(first, first).real


@given(st.binary(min_size=1, max_size=8), st.integers(0, 104), st.integers(0, 6))
def test_a_damaged_clip_is_refused_or_usable(junk, at, lost):
    payloads = clip_of(np.exp(1j * np.arange(500.0) ** 2)).payloads(0, 1, 800)
    assert joined(payloads[:lost] + payloads[lost + 1 :]) is None
    payloads[0] = (payloads[0][:at] + junk + payloads[0][at + len(junk) :])[:105]
    try:
        back = joined(payloads)
    except BadFrame:
        return
    assert back is None or (np.isfinite(back.bins).all() and len(back.bins) <= back.size)


def test_clips_stay_within_the_budget_and_follow_their_intervals_report(monkeypatch):
    monkeypatch.setattr(repeater, "RELEASE_S", 99)
    scene = Scene(seconds=2)
    site = semsense.Site(**scene.settings(clips={"bytes_per_s": 1500, "again_s": 1}))
    frames = list(
        map(frame.decode, semsense.Receiver(site, "rx0").push(np.tile(scene.heard(0), 10)))
    )
    sent = sum(own.size for own in frames if own.kind == Kind.CLIP)
    assert 20 * 1500 < sent <= (20 + 15) * 1500
    reported = -1
    for own in frames:
        reported = own.interval if own.kind == Kind.DETECTIONS else reported
        assert own.kind != Kind.CLIP or own.interval == reported + 1


def tone(time_s):
    return np.sin(2 * np.pi * 900 * time_s)


@pytest.mark.parametrize("user", [lambda t: np.exp(2j * tone(t)), lambda t: 1 + 0.7 * tone(t)])
def test_evidence_is_the_strongest_receivers_from_before_key_up(tmp_path, user):
    scene = Scene(user=user, masts=0)
    settings = scene.write(tmp_path, history="kept.sqlite", clips={"evidence": True})
    support.semsense("run", support.write_site(tmp_path, settings))
    for name in ("over.wav", "over.sigmf-meta"):
        support.semsense("history", tmp_path / "kept.sqlite", "--out", tmp_path / name)

    recording = open_recording(tmp_path / "over.sigmf-meta")
    (capture,) = recording.captures
    with Reader(recording) as reader:
        iq = reader.read(0, recording.samples)
    time_s = float(capture.start_s) + np.arange(len(iq)) / recording.sample_rate
    assert time_s[0] < KEY_UP_S - 0.2 and time_s[-1] > RELEASE_S
    assert "rx0" in (tmp_path / "over.sigmf-meta").read_text()
    heard = scene.heard(0)
    heard = heard * np.exp(
        -2j * np.pi * (capture.center_hz - repeater.CENTER_HZ) / RATE * np.arange(len(heard))
    )
    true = np.interp(time_s, np.arange(len(heard)) / RATE, heard)
    assert abs(np.vdot(true, iq)) > 0.95 * np.linalg.norm(true) * np.linalg.norm(iq)
    assert abs(capture.center_hz - INPUT_HZ) < 2000

    with wave.open(str(tmp_path / "over.wav")) as file:
        sound = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        freqs_hz, power = scipy.signal.welch(sound, file.getframerate(), nperseg=1024)
    assert power[abs(freqs_hz - 900) < 50].sum() > 0.9 * power.sum()
    again = support.semsense(
        "history", tmp_path / "kept.sqlite", "--out", tmp_path / "over.wav", code=1
    )
    assert "--overwrite" in again.stderr


def test_no_content_is_kept_unless_the_site_asks(tmp_path):
    site = support.write_site(tmp_path, Scene(seconds=1.2).write(tmp_path, history="kept.sqlite"))
    support.semsense("run", site)
    refusal = support.semsense(
        "history", tmp_path / "kept.sqlite", "--out", tmp_path / "a.wav", code=1
    )
    assert "evidence = true" in refusal.stderr
    assert "time from mast 0" in support.run(*support.SEMSENSE, "doctor", site).stdout


def test_the_node_counts_a_damaged_clip_among_its_dropped_frames():
    site = semsense.Site(**Scene().settings())
    fusion = semsense.Fusion(site)
    for name, iq in Scene().iq().items():
        receiver = semsense.Receiver(site, name)
        for data in receiver.push(iq):
            if name == "rx0" and frame.is_clip(data):
                data = frame.encode(*frame.decode(data)._replace(payload=b"?"))
            fusion.push([data])
    fusion.finish()
    assert fusion.dropped.keys() == {"wrong length"}
