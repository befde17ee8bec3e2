import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semsense.fusion.clocks import Clocks
from semsense.report.control import Health

NAMES = list("abcd")


def tell(clocks, receiver, offset_s, now_s, up_s=0.001, down_s=0.001):
    health = Health(beacon_lag_s=offset_s + down_s, beacon_age_s=0.1)
    clocks.hear(receiver, now_s - up_s + offset_s, health, now_s)


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 2), st.floats(0, 2)), max_size=30))
def test_no_delay_makes_a_good_clock_look_wrong(frames):
    clocks = Clocks(NAMES, 0.1, 1)
    for now_s, (receiver, up_s, down_s) in enumerate(frames):
        tell(clocks, receiver, 0, now_s, up_s, down_s)
        assert (
            clocks.trusted(receiver, now_s) and not clocks.is_off(receiver) and not clocks.shift_s
        )


@pytest.mark.parametrize(
    ("offset_s", "named", "trusted"),
    [(0.005, False, True), (-0.015, True, True), (0.07, True, False), (-5, True, False)],
)
def test_an_offset_is_measured_named_and_forgiven(offset_s, named, trusted):
    clocks = Clocks(NAMES, 0.1, 1)
    for receiver in range(4):
        tell(clocks, receiver, offset_s * (receiver == 2), 10)
    assert clocks.offset_s(2) == pytest.approx(offset_s, abs=0.001)
    assert (clocks.is_off(2), clocks.trusted(2, 10)) == (named, trusted)
    tell(clocks, 2, 0, 11)
    assert clocks.trusted(2, 11) and not clocks.is_off(2)


def test_the_majority_outvotes_the_fusion_hosts_clock():
    clocks = Clocks(NAMES, 0.1, 1)
    for receiver, offset_s in enumerate((5, 5, 0, 5)):
        tell(clocks, receiver, offset_s, 10)
    assert clocks.shift_s == pytest.approx(5, abs=0.01)
    assert [clocks.trusted(r, 10) for r in range(4)] == [True, True, False, True]


def test_a_slow_link_that_carries_no_beacon_is_believed_after_a_while():
    clocks = Clocks(NAMES, 0.1, 1)
    for now_s in (10, 11, 13):
        tell(clocks, 0, 0, now_s, 0.3, math.nan)
        assert clocks.trusted(0, now_s) == (now_s == 13) and clocks.offset_s(0) is None
