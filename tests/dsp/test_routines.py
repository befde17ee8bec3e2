"""The loops that every sample passes through, against numpy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semsense import dsp
from semsense.dsp.numbers import to_floats
from semsense.dsp.sorting import order, rank
from semsense.sensing.stft import MeanSpectrum, SlicedSpectrum, Stft


@pytest.mark.parametrize("size", [16, 30, 8 * 17, 2400, 65536])
def test_the_powers_are_numpys_however_the_stream_is_cut(size):
    rng, hop = np.random.default_rng(size), size * 3 // 4 + 1
    iq = dsp.noise(rng, size + 8 * hop)
    stft, mean = Stft(size, hop), MeanSpectrum(size, hop)
    frames = np.stack([iq[k * hop :][:size] for k in range(9)])
    expected = np.fft.fftshift(np.abs(np.fft.fft(frames * stft.window)) ** 2, 1)
    np.testing.assert_allclose(stft.powers(iq), expected, atol=2e-5)
    means = []
    for pieces in (1, 7):
        for piece in np.array_split(iq, pieces):
            mean.add(piece)
        means.append(mean.take())
    np.testing.assert_allclose(means[0], expected.mean(0), rtol=1e-4)
    assert np.array_equal(*means)


@pytest.mark.parametrize(("size", "frames"), [(64, 3), (2400, 70), (5120, 50), (20480, 10)])
def test_each_slice_is_the_mean_of_its_frames_however_the_stream_is_cut(size, frames):
    hop = size * 3 // 4
    iq = dsp.noise(np.random.default_rng(size), size + frames * hop - 1)
    sliced, means = SlicedSpectrum(size, hop, 3, len(iq), np.hanning), []
    sliced.add(iq[: 2 * size])  # an interval that is abandoned
    sliced.reset()
    for pieces in (1, 23):
        for piece in np.array_split(iq, pieces):
            sliced.add(piece)
        means.append(sliced.take())
    powers, third = Stft(size, hop).powers(iq), np.arange(frames) * 3 // frames
    expected = [powers[third == k].mean(0) for k in range(3)]
    np.testing.assert_allclose(means[0], expected, rtol=1e-3, atol=1e-5)
    assert np.array_equal(*means)


@pytest.mark.parametrize("dtype", ["i1", "u1", "<i2", ">i2", "<u2", "<i4"])
@pytest.mark.parametrize("count", [0, 5, 16, 1003])
def test_numbers_become_floats_exactly(dtype, count):
    limits = np.iinfo(dtype)
    numbers = np.linspace(limits.min, limits.max, count).astype(dtype)
    to_floats(numbers, 127.5, 1 / 128, out := np.empty(count, np.float32))
    assert np.array_equal(out, ((numbers.astype(float) - 127.5) / 128).astype(np.float32))


@given(
    st.lists(st.floats() | st.sampled_from([0.0, 1.0]), max_size=40), st.sampled_from([1.0, -1.0])
)
def test_the_order_is_numpys_stable_one(values, sign):
    values = np.array(values, float)
    assert np.array_equal(order(values, sign), np.argsort(sign * values, kind="stable"))


@given(st.lists(st.floats() | st.just(1.0), max_size=20), st.floats() | st.just(1.0))
def test_the_rank_is_numpys(values, value):
    rising = np.sort(np.array(values, float))
    assert rank(rising, value) == np.searchsorted(rising, value)
