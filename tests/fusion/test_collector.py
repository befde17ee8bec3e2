import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semsense.fusion.collector import LiveCollector, ReplayCollector
from semsense.report.frame import BadFrame


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(100, 107))))
def test_live_takes_any_order_duplicates_and_losses(arrivals):
    collector = LiveCollector(3, interval_s=1, deadline_s=10)
    collector.start(100)
    closed = []
    for receiver, interval in arrivals:
        with contextlib.suppress(BadFrame):
            collector.add(receiver, interval, "report", 108)
        closed += collector.close(108)
    closed += collector.close(118)
    assert [interval for interval, _ in closed] == list(range(100, 108))
    assert {(r, interval) for interval, reports in closed for r in reports} == set(arrivals)


def test_live_closes_early_when_complete_and_otherwise_at_the_deadline():
    collector = LiveCollector(2, interval_s=1, deadline_s=0.5)
    collector.start(10)
    for receiver, interval in [(0, 10), (1, 10), (0, 11)]:
        collector.add(receiver, interval, "r", 11)
    assert list(collector.close(12.4)) == [(10, {0: "r", 1: "r"})]
    assert list(collector.close(12.5)) == [(11, {0: "r"})]
    for interval, reason in [(11, "late"), (99, "future")]:
        with pytest.raises(BadFrame, match=reason):
            collector.add(1, interval, "r", 12.6)


@given(st.lists(st.sets(st.integers(5, 30)), min_size=1, max_size=4), st.randoms())
def test_replay_does_not_depend_on_who_is_faster(heard, random):
    collector, closed = ReplayCollector(len(heard)), []
    queues = {r: ["start", *sorted(intervals), "end"] for r, intervals in enumerate(heard)}
    while queues:
        receiver = random.choice(list(queues))
        event = queues[receiver].pop(0)
        if event == "start":
            collector.reach(receiver, 5)
        elif event == "end":
            collector.end(receiver, 31)
            del queues[receiver]
        else:
            collector.add(receiver, event, "r", 0)
        closed += collector.close(0)
    assert collector.finished
    assert closed == [(i, {r: "r" for r, h in enumerate(heard) if i in h}) for i in range(5, 31)]


@pytest.mark.parametrize("hurried", [False, True])
def test_decades_between_recordings_are_passed_over(hurried):
    collector, closed = ReplayCollector(2), []
    for interval in (0, 1, 10**12):
        for receiver in (0, 1):
            collector.add(receiver, interval, "r", 0)
            closed += collector.close(0) if hurried else []
    assert [interval for interval, _ in [*closed, *collector.close(0)]] == [0, 1, 10**12]
