from fractions import Fraction

import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import support
from semsense.errors import SemsenseError
from semsense.inputs import open_model
from semsense.receiver.encoder import LatentEncoder
from semsense.receiver.features import FeatureExtractor
from semsense.receiver.reporter import Reporter
from semsense.sensing.clock import IntervalClock
from semsense.sensing.stft import MeanSpectrum
from semsense.simulate.scenes import Scene

MODEL = open_model(support.site())
IQ = np.concatenate([Scene(1, i).heard(0, (400, 400)) for i in range(5)])


def extractor():
    return FeatureExtractor(MODEL.manifest.features, 40e6, 0.001)


def test_the_spectrum_is_welchs():
    mean = MeanSpectrum(256, 160)
    mean.add(IQ[:40_000])
    _, expected = scipy.signal.welch(
        IQ[:40_000], nperseg=256, noverlap=96, detrend=False, return_onesided=False
    )
    np.testing.assert_allclose(mean.take(), np.fft.fftshift(expected), rtol=1e-3)


@given(st.lists(st.integers(0, len(IQ)), max_size=12))
def test_cutting_the_stream_changes_no_bit(cuts):
    pieces = extractor()
    rows = [pieces.push(piece)[1] for piece in np.split(IQ, sorted(cuts))]
    assert np.array_equal(np.concatenate(rows), extractor().push(IQ)[1])


def test_the_encoder_gives_the_same_latents_in_any_batch():
    features = np.concatenate(
        [extractor().push(Scene(2, i).heard(0, (9, 9)))[1] for i in range(60)]
    )
    encoder = LatentEncoder(MODEL)
    for size in (1, 7):
        parts = [encoder.latents(features[i : i + size]) for i in range(0, 60, size)]
        assert np.array_equal(np.concatenate(parts), encoder.latents(features))


def test_gain_does_not_matter():
    np.testing.assert_allclose(extractor().push(IQ * 1e-5)[1], extractor().push(IQ)[1], atol=0.01)


@pytest.mark.parametrize("value", [0, 0.004, np.nan])
def test_dead_input_is_no_report_rather_than_no_emitter(value):
    iq = IQ.copy()
    iq[40_000:80_000] = value
    frames = Reporter(support.site(), "rx1", 40e6, 915e6).frames(*extractor().push(iq))
    assert [len(data) for _, data in frames] == [22, 0, 22, 22, 22]


def test_only_whole_intervals_are_reported_and_never_twice():
    features = extractor()
    features.set_time(Fraction(17_672_256_000_005, 10_000))
    assert features.push(IQ[:120_000])[0] == [1_767_225_600_001, 1_767_225_600_002]
    features.set_time(Fraction(1_767_225_600))
    assert features.push(IQ)[0] == [1_767_225_600_003, 1_767_225_600_004]


def test_a_fractional_interval_does_not_drift():
    clock = IntervalClock(1000.5, 0.1)
    ends = [number for _, _, number, over in clock.cut(1000_500) if over]
    assert ends == list(range(10_000))


def test_too_short_an_interval_says_what_would_do():
    with pytest.raises(SemsenseError, match=r"2400 samples.*0\.00404"):
        FeatureExtractor(MODEL.manifest.features, 2.4e6, 0.001)
