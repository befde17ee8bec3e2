import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semsense import dsp
from semsense.evaluation import gnuradio_signals
from semsense.evaluation.amc import calibration_error
from semsense.sensing.classes import CLASSES
from semsense.sensing.classifier import Classifier
from semsense.sensing.isolate import isolate
from semsense.simulate.impairments import draw_example
from semsense.simulate.modulations import modulate


def classify(examples):
    return Classifier()([isolate(e.iq, e.low, e.high, e.noise_power) for e in examples])


@pytest.mark.parametrize(
    ("draw", "each", "least"),
    [
        (lambda *a: draw_example(*a, (1000, 4000)), 20, 0.92),
        (gnuradio_signals.draw_example, 4, 0.85),
    ],
)
def test_accuracy_and_calibration_from_10_db(draw, each, least):
    rng, names = np.random.default_rng(0), CLASSES[:-1] * each
    found = classify(draw(rng, name, rng.uniform(10, 30)) for name in names)
    right = np.array([f.modulation == name for f, name in zip(found, names, strict=True)])
    assert right.mean() >= least
    assert calibration_error(np.array([f.confidence for f in found]), right) < 0.06


def test_a_click_is_too_short_to_name():
    (found,) = Classifier()(
        [isolate(np.sinc(np.arange(-200, 200) / 25).astype(np.complex64), -0.1, 0.1)]
    )
    assert (found.modulation, round(found.entropy, 3)) == ("unknown", 1)


def test_noise_is_unknown():
    rng = np.random.default_rng(0)
    found = Classifier()([isolate(dsp.noise(rng, 20_000), -0.1, 0.2, 1.0) for _ in range(20)])
    assert {(f.modulation, f.family) for f in found} == {("unknown", "unknown")}


@pytest.mark.parametrize("bandwidth", [0.01, 0.1, 0.6])
def test_offset_and_bandwidth_are_found_at_any_oversampling(bandwidth):
    rng, samples = np.random.default_rng(1), int(1500 / bandwidth)
    iq = dsp.shift(modulate(rng, "8PSK", samples, bandwidth), 0.11) * 1e-3 + 1e-4 * dsp.noise(
        rng, samples
    )
    signal = isolate(iq, max(0.11 - 2 * bandwidth, -0.5), min(0.11 + bandwidth, 0.5), 1e-8)
    assert signal.offset == pytest.approx(0.11, abs=bandwidth / 20)
    assert signal.bandwidth == pytest.approx(bandwidth, rel=0.25)
    assert Classifier()([signal])[0].modulation == "8PSK"


@given(
    st.integers(1, 3000),
    st.sampled_from(["noise", "zeros", "ones", "spike"]),
    st.floats(-0.5, 0.49),
    st.floats(0.001, 1),
)
def test_any_input_gives_a_posterior(samples, kind, low, width):
    iq = {
        "noise": dsp.noise(np.random.default_rng(samples), samples),
        "zeros": 0,
        "ones": 1,
        "spike": np.arange(samples) == 0,
    }[kind]
    (found,) = Classifier()(
        [isolate(np.zeros(samples, np.complex64) + iq, low, min(low + width, 0.5))]
    )
    assert found.posterior.sum() == pytest.approx(1, abs=1e-4)
    assert 0 <= found.entropy <= 1
