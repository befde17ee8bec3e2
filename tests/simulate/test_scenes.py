import numpy as np
import pytest
import sigmf

from semsense.dsp import power
from semsense.simulate.scenes import Scene


def test_a_seed_fixes_a_scene():
    assert np.array_equal(Scene(1, 2).heard(0, (5, 5)), Scene(1, 2).heard(0, (5, 5)))
    assert Scene(1, 2).emitters != Scene(2, 2).emitters


def test_a_lone_emitter_has_the_power_and_band_of_its_truth():
    for scene in [s for s in (Scene(0, i) for i in range(40)) if len(s.emitters) == 1]:
        (emitter,) = scene.emitters
        iq = scene.heard(0, (emitter.x_m + 100, emitter.y_m))
        assert 10 * np.log10(power(iq).mean()) == pytest.approx(
            emitter.snr_at_1km_db + 30, abs=0.05
        )
        inside = np.abs(np.fft.fftfreq(len(iq)) - emitter.offset) <= emitter.bandwidth / 2
        spectrum = power(np.fft.fft(iq))
        assert 0.88 < spectrum[inside].sum() / spectrum.sum() < 0.9995


def test_the_sigmf_library_accepts_the_recordings(simulated):
    recording = sigmf.fromfile(str(simulated / "rx1.sigmf-meta"))
    recording.validate()
    assert recording.sample_count == 70 * 40_000
