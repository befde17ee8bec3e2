"""The steps and their order."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import semsense
from semsense.errors import SemsenseError
from semsense.site.band import as_edges
from semsense.sweep import CLEAR_OF_DC, USABLE, Sweep

RECEIVER = [{"name": "a", "x_m": 0, "y_m": 0}]


def site(**band):
    return semsense.Site(band={"sample_rate": 2.4e6} | band, receiver=RECEIVER)


def test_two_metres_and_seventy_centimetres_take_under_a_second():
    sweep = site(sweep_hz=[[144e6, 148e6], [430e6, 440e6]], watch=[145.0e6]).sweep
    assert sweep.longest_revisit <= 10
    assert sweep.revisit(sweep.step_of(145.0e6)) <= sweep.longest_revisit / 2 + 0.5


@given(
    st.sampled_from([250e3, 2.4e6, 10e6]),
    st.floats(0.01, 12),
    st.lists(st.floats(0, 1), max_size=3),
)
def test_steps_tile_the_range_within_the_passband_and_keep_watched_channels_clear(rate, size, at):
    low_hz, high_hz = 430e6, 430e6 + size * rate + 30e3
    watched_hz = [low_hz + 7e3 + share * (high_hz - low_hz - 14e3) for share in at]
    sweep = Sweep(rate, ((low_hz, high_hz),), as_edges(watched_hz))
    edges = np.array([step.own for step in sweep.steps])
    assert (edges[0, 0], edges[-1, 1]) == (low_hz, high_hz) and (
        edges[1:, 0] == edges[:-1, 1]
    ).all()
    centers_hz = np.array([step.center_hz for step in sweep.steps])
    assert np.abs(edges - centers_hz[:, None]).max() <= USABLE * rate + 14e3
    assert set(sweep.round) == set(sweep.steps)
    for freq_hz in watched_hz if rate > 1e6 else ():
        assert abs(freq_hz - sweep.step_of(freq_hz).center_hz) > CLEAR_OF_DC * rate
    assert sweep.unpack(sweep.pack(77)) == (77, sweep) and Sweep.from_dict(sweep.to_dict()) == sweep


@pytest.mark.parametrize(
    "typed", [["144 MHz", "148 MHz"], "144-148 MHz", ["144-148M"], [[144e6, 148e6]]]
)
def test_a_range_may_be_typed_in_several_ways(typed):
    assert site(sweep_hz=typed).sweep == site(sweep_hz=[144e6, 148e6]).sweep


@pytest.mark.parametrize(
    ("band", "cause"),
    [
        ({"sweep_hz": [144, 148]}, "in Hz"),
        ({"sweep_hz": [148e6, 144e6]}, "low, high"),
        ({"sweep_hz": 144e6}, "low, high"),
        ({"sweep_hz": [[144e6, 148e6], [147e6, 150e6]]}, "overlap"),
        ({"sweep_hz": [144, 146]}, "write 144e6"),
        ({"sweep_hz": [148e6, 144e6]}, "148000000 is not below"),
        ({"sweep_hz": [24e6, 1700e6]}, "the most is 256"),
        ({"sweep_hz": [144e6, 148e6], "center_hz": 145e6}, "not both"),
        ({"sweep_hz": [144e6, 148e6], "watch": [446e6]}, "outside the ranges"),
        ({"sweep_hz": [144e6, 148e6], "sample_rate": None}, "sample_rate"),
    ],
)
def test_a_sweep_that_cannot_be_is_refused_with_its_cause(band, cause):
    with pytest.raises(SemsenseError, match=cause):
        site(**band)
