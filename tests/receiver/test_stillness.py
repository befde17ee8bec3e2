"""The encoder's network rests while a band is still, and finds as much."""

import numpy as np
import pytest

from semsense import dsp
from semsense.models import Model, MonitorManifest
from semsense.receiver import stillness
from semsense.receiver.detector import Detector
from semsense.receiver.features import FeatureExtractor
from semsense.values import Span

RATE, SAMPLES, OFFSET_HZ, EVERY = 500e3, 50_000, 80e3, 4


def bursts(width_hz, duty, snrs_db):
    """Noise, with a burst in one interval of every few."""
    rng = np.random.default_rng(0)
    iq = dsp.noise(rng, len(snrs_db) * EVERY * SAMPLES).reshape(-1, EVERY, SAMPLES)
    inside = np.abs(np.fft.fftfreq(SAMPLES, 1 / RATE) - OFFSET_HZ) < width_hz / 2
    for intervals, snr_db in zip(iq, snrs_db, strict=True):
        signal = np.fft.ifft(np.fft.fft(dsp.noise(rng, SAMPLES)) * inside) * 10 ** (snr_db / 20)
        first = rng.integers(round((1 - duty) * SAMPLES) + 1)
        intervals[-1, first:][: round(duty * SAMPLES)] += signal[: round(duty * SAMPLES)]
    return iq.ravel() / 100


def listed(iq):
    """Whether each interval lists the burst, and how often the network ran."""
    model, calls = Model("field", MonitorManifest), []
    extractor = FeatureExtractor(model.manifest.features, RATE, 0.1)
    network = model.network("encoder")
    detector = Detector(
        lambda **inputs: calls.append(1) or network(**inputs),
        Span.around(0, RATE),
        extractor.framing,
    )
    found = [report.detections for report in detector.reports(extractor.push(iq)[1])]
    sure = [(own["confidence"] > 0.5) & (abs(own["freq_hz"] - OFFSET_HZ) < 20e3) for own in found]
    return np.array([own.any() for own in sure]).reshape(-1, EVERY), len(calls)


@pytest.mark.parametrize("width_hz", [500, 10e3, 100e3])
@pytest.mark.parametrize("duty", [1, 0.12, 0.02])
def test_faint_bursts_are_listed_as_often_and_end_as_soon(monkeypatch, width_hz, duty):
    iq = bursts(width_hz, duty, np.linspace(-12, 10, 60) - 7 * np.log10(duty * width_hz / 1e4))
    resting, calls = listed(iq)
    monkeypatch.setattr(stillness, "_LONGEST", 0)
    always, all_calls = listed(iq)
    assert 10 < always[:, -1].sum() < 60, "the bursts go from too faint to plain"
    assert resting[:, -1].sum() >= always[:, -1].sum() - 1
    assert resting[:, :-1].sum() <= always[:, :-1].sum()
    assert calls < 0.85 * all_calls


def test_a_faint_signal_that_stays_on_is_listed_as_often(monkeypatch):
    iq = dsp.noise(np.random.default_rng(1), 120 * SAMPLES)
    inside = np.abs(np.fft.fftfreq(len(iq), 1 / RATE) - OFFSET_HZ) < 5e3
    iq += np.fft.ifft(np.fft.fft(iq[::-1]) * inside) * 10 ** (-3.5 / 20)
    resting = listed(iq / 100)[0].mean()
    monkeypatch.setattr(stillness, "_LONGEST", 0)
    always = listed(iq / 100)[0].mean()
    assert 0.1 < always < 0.9 and resting == pytest.approx(always, abs=0.03)
