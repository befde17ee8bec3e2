"""The compiled loops, against numpy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semsense import dsp
from semsense.dsp.fft import PowerFft
from semsense.dsp.numbers import to_floats
from semsense.dsp.sorting import order
from semsense.errors import SemsenseError


# Each radix, both numbers of lanes, and last groups of bins that overlap.
@pytest.mark.parametrize("size", [16, 36, 64, 256, 500, 2400, 8 * 7 * 13, 19200, 65536])
def test_the_powers_are_numpys(size):
    rng, hop = np.random.default_rng(size), size * 3 // 4 + 1
    window, iq = rng.uniform(0.1, 1, size), dsp.noise(rng, size + 2 * hop)
    frames = np.stack([iq[k * hop :][:size] for k in range(3)])
    expected = np.fft.fftshift(np.abs(np.fft.fft(frames * window)) ** 2, 1)
    each, together = np.zeros((3, size), np.float32), np.ones(size, np.float32)
    for sums in (each, together):
        PowerFft(window).add(iq, hop, 3, sums)
    np.testing.assert_allclose(each, expected, atol=2e-5 * expected.mean())
    np.testing.assert_allclose(together, 1 + expected.sum(0), rtol=1e-4)


def test_rounding_leaves_120_db_beside_a_carrier():
    tone = np.exp(2j * np.pi * 301 * np.arange(2400) / 2400).astype(np.complex64)
    PowerFft(np.ones(2400)).add(tone, 2400, 1, powers := np.zeros(2400, np.float32))
    assert powers.argmax() == 1200 + 301 and np.sort(powers)[-2] < 1e-12 * powers.max()


def test_what_would_be_read_or_written_out_of_bounds_is_refused():
    fft, iq, sums = PowerFft(np.ones(64)), np.ones(128, np.complex64), np.zeros(64, np.float32)
    for wrong in (
        (iq, 65, 2, sums),
        (iq, 64, 0, sums),
        (iq, 64, 1, sums[:60]),
        (iq[::2], 64, 1, sums),
        (iq.real.copy(), 64, 1, sums),
    ):
        with pytest.raises(ValueError):
            fft.add(*wrong)
    for size in (30, 8 * 17):
        with pytest.raises(SemsenseError, match="an FFT's size"):
            PowerFft(np.ones(size))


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
