"""What real bands hold and a plain simulator lacks: each on its recording, and as its kind."""

import numpy as np
import pytest
import scipy

from semsense import dsp, pulses
from semsense.recordings import open_recording
from semsense.scan.scanner import scan
from semsense.scan.votes import Burst, agreed
from semsense.sensing.classes import CLASSES
from semsense.sensing.classifier import decide
from semsense.simulate import messages
from semsense.simulate.crowded import Placed, place
from support import scanned, shared

SAMPLES = 1 << 19


def recorded(name):
    return scan(open_recording(shared(name)))


def test_a_recorded_voice_is_one_fm_transmission():
    signals, _ = recorded("bands/one-voice_144.47M_280k.cu8")
    (voice,) = [s for s in signals if abs(s.freq_hz - 144.5e6) < 100e3]
    assert voice.modulation == "FM"
    assert (voice.start_s, voice.duration_s) == pytest.approx((0.9, 3.6), abs=0.1)


def test_a_recorded_gsm_carrier_has_one_modulation_and_whole_bursts():
    signals, _ = recorded("bands/cellular_1852.5M_19200k.cs8")
    bursts = [s for s in signals if abs(s.freq_hz - 1857.2e6) < 200e3]
    assert {s.modulation for s in bursts} == {"2FSK"}
    assert [s.duration_s for s in bursts] == pytest.approx([546e-6] * 17, abs=50e-6)


def test_recorded_noise_holds_no_signal():
    assert recorded("bands/noise-only_2048k.cu8") == ([], [])


def test_a_recorded_hump_is_no_signal_and_is_mentioned():
    signals, (warning,) = recorded("bands/dc-hump_1860M_1920k.cu8")
    assert signals == []
    assert "hump" in warning


def test_a_recorded_carrier_at_the_centre_is_no_hump():
    signals, warnings = recorded("dcf77/20200813T065220Z_77500_JO51xl_iq.wav")
    assert (len(signals), warnings) == (1, [])


@pytest.mark.parametrize("rate", [60e3, 960e3])
@pytest.mark.parametrize("name", ["FM", "AM", "carrier"])
def test_an_over_is_named_by_its_speech_and_not_by_its_pauses(tmp_path, name, rate):
    rng, audio_rate = np.random.default_rng(1), 30_000
    sound = np.zeros(4 * audio_rate)
    sound[33_000:51_000] = messages.audio(rng, 18_000, 3000 / audio_rate).real
    sound = scipy.signal.resample_poly(sound, round(rate / audio_rate), 1)
    over = {
        "FM": np.exp(2j * np.pi * 2500 / rate * sound.cumsum()),
        "AM": 1 + 0.8 * sound,
        "carrier": np.ones(len(sound)),
    }[name]
    iq = np.pad(over * np.sqrt(1e6 / rate), round(0.1 * rate)).astype(np.complex64)
    iq = dsp.shift(iq, 0.2) + dsp.noise(rng, len(iq))
    (signal,), _ = scanned(tmp_path, iq, rate)
    assert signal.modulation == name


def gmsk(rng, samples, rate):
    bits = rng.choice([-1, 1], pulses.symbols_needed(samples, rate))
    frequency = pulses.play(bits, pulses.gaussian(0.3), rate, samples).real
    return np.exp(0.5j * np.pi * rate * frequency.cumsum())


@pytest.mark.parametrize("seed", range(3))
def test_a_steady_line_does_not_cut_the_bursts_that_cross_it(tmp_path, seed):
    rng, rate = np.random.default_rng(seed), 0.025
    iq = dsp.noise(rng, SAMPLES) + dsp.shift(np.full(SAMPLES, 0.15, np.complex64), 0.2)
    starts = range(20_000, SAMPLES - 20_000, 100_000)
    for start in starts:
        iq[start : start + 12_000] += dsp.shift(gmsk(rng, 12_000, rate), 0.2)
    bursts = [s for s in scanned(tmp_path, iq, 20e6)[0] if s.duration_s < 0.01]
    assert [s.modulation for s in bursts] == ["2FSK"] * len(starts)
    assert [s.freq_hz for s in bursts] == pytest.approx([4e6] * len(starts), abs=50e3)


def read_as(**shares):
    return decide(np.array([shares.get(name, 1e-5) for name in CLASSES]))


def test_doubtful_bursts_follow_their_like_and_sure_or_unlike_ones_do_not():
    usual, doubtful = read_as(BPSK=0.95, QPSK=0.05), read_as(BPSK=0.2, QPSK=0.8)
    burst = Burst(freq_hz=1e6, bandwidth_hz=2e5, duration_s=1e-3, snr_db=20)
    cases = [
        *[(burst, usual, "BPSK")] * 8,
        (burst, doubtful, "BPSK"),
        (burst, read_as(OOK=1), "OOK"),
        (burst._replace(freq_hz=1.2e6), doubtful, "QPSK"),
        (burst._replace(duration_s=5e-3), doubtful, "QPSK"),
        (burst._replace(snr_db=40), doubtful, "QPSK"),
    ]
    bursts, found, right = zip(*cases, strict=True)
    assert tuple(m.modulation for m in agreed(bursts, found)) == right


def humped(rng, shape):
    away = np.abs(scipy.fft.fftfreq(SAMPLES))
    excess = {"flicker": 0.05 / (away + 5e-4), "skirt": 30 / (1 + (away / 0.01) ** 2)}[shape]
    return scipy.fft.ifft(dsp.noise(rng, SAMPLES) * np.sqrt(1 + excess), norm="ortho") + 2


@pytest.mark.parametrize("shape", ["flicker", "skirt"])
def test_a_hump_is_no_signal_but_what_stands_on_it_is(tmp_path, shape):
    rng = np.random.default_rng(0)
    iq = humped(rng, shape)
    assert scanned(tmp_path, iq)[0] == []
    iq += place(rng, Placed("QPSK", 0, SAMPLES, 0.04, 0.015, 22))
    (signal,), _ = scanned(tmp_path, iq)
    assert (signal.modulation, signal.freq_hz) == ("QPSK", pytest.approx(96e3, abs=5e3))


@pytest.mark.parametrize("name", ["2FSK", "FM", "BPSK", "OOK", "OFDM"])
def test_a_modest_signal_at_the_centre_is_no_hump(tmp_path, name):
    rng = np.random.default_rng(0)
    iq = dsp.noise(rng, SAMPLES) + place(rng, Placed(name, 0, SAMPLES, 0, 0.05, 12))
    signals, warnings = scanned(tmp_path, iq)
    assert (max(signals, key=lambda s: s.energy).modulation, warnings) == (name, [])
