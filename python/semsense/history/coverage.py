"""When a site listened to a frequency. Any other time is unknown there, whatever was heard elsewhere."""

import math
from collections.abc import Iterator
from itertools import pairwise

from semsense.history.reader import History
from semsense.history.records import Outage, Query, Setup
from semsense.sweep import Step
from semsense.values import Span

_MOST_DRAWN = 400  # intervals, for which each visit is given
_ALL = Span(0.0, 1e12)


def periods(history: History, since_s: float, until_s: float) -> list[tuple[float, float, Setup]]:
    """The time between the two, cut wherever the site changed."""
    setups = history.setups(since_s, until_s)
    edges = [since_s, *(own.start_s for own in setups[1:]), until_s]
    return [(*span, own) for span, own in zip(pairwise(edges), setups, strict=False)]


def share(setup: Setup, band: Span) -> float:
    """Of the intervals, in which some of this band was heard."""
    if not (sweep := setup.sweep):
        return float(not setup.band or _meet(setup.band, band))
    return sum(_meet(step.own, band) for step in sweep.round) / len(sweep.round)


def gaps(setup: Setup, band: Span | None, start_s: float, end_s: float) -> Iterator[str]:
    """What a sweep may have missed of this band in this time, in words."""
    if not (sweep := setup.sweep):
        return
    steps = sorted({step for step in sweep.round if _meet(step.own, band or _ALL)})
    if not steps:
        return
    for low_hz, high_hz in _unswept(steps, band) if band else ():
        yield f"{low_hz / 1e6:.9g} to {high_hz / 1e6:.9g} MHz was not swept"
    revisit_s = max(map(sweep.revisit, steps)) * setup.interval_s
    if len(set(sweep.round)) > 1:
        short = "the time asked may hold no visit, and " * (end_s - start_s < revisit_s)
        yield f"the site came by every {revisit_s:.3g} s, so {short}shorter transmissions may be missing"


def outages(history: History, query: Query) -> list[Outage]:
    """The history's, and the times for which the query's band was not listened to."""
    found = history.outages(query.since_s, query.until_s)
    for start_s, end_s, setup in periods(history, *history.window(query)) if query.band else ():
        if query.band and not share(setup, query.band):
            found += [Outage(*own, "tuned elsewhere") for own in history.known(start_s, end_s)]
    return sorted(found)


def unheard(history: History, since_s: float, until_s: float) -> Iterator[tuple[float, ...]]:
    """Where a sweeping site was not listening: start, end, and the edges in Hz."""
    for start_s, end_s, setup in periods(history, since_s, until_s):
        if not (sweep := setup.sweep):
            continue
        step_s, visited = setup.interval_s, sorted(set(sweep.round))
        for edges_hz in _unswept(visited, _ALL):
            yield start_s, end_s, *edges_hz
        if until_s - since_s > _MOST_DRAWN * step_s:
            continue
        intervals = range(math.floor(start_s / step_s), math.ceil(end_s / step_s))
        for step in visited:
            visits = [k for k in intervals if sweep.at(k) == step]
            for last, then in pairwise([intervals.start - 1, *visits, intervals.stop]):
                if then > last + 1:
                    yield (last + 1) * step_s, then * step_s, *step.own


def _unswept(steps: list[Step], band: Span) -> list[tuple[float, float]]:
    """The parts of the band between these steps, which are in order."""
    edges = [band.low_hz, *(edge for step in steps for edge in step.own), band.high_hz]
    return [(low, high) for low, high in zip(edges[::2], edges[1::2], strict=True) if low < high]


def _meet(one: Span, other: Span) -> bool:
    return one.low_hz <= other.high_hz and other.low_hz <= one.high_hz
