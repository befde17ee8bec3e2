"""Policies on a user's own measurements of a band."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from semsense.access.catalog import DEFAULT
from semsense.access.traces import read_trace
from semsense.access.traffic import WARM_UP, Traffic
from semsense.errors import SemsenseError
from semsense.evaluation.access_scores import SIMPLE_RULES, play_named
from semsense.evaluation.findings import Findings, Table
from semsense.evaluation.running import progress

_ATTEMPTS, _MOST_REPEATS = 50_000, 8  # a short trace is replayed with several draws of packets


def study(
    seed: int,
    file: Path,
    users: int,
    policy: list[str],
    threshold: float | None,
    rows: int,
    width: float | None,
    slots: int | None = None,
) -> Iterator[Findings]:
    busy, note = read_trace(file, threshold, rows, width)
    busy = busy[:slots]
    slots, channels = busy.shape
    if slots < 3 * WARM_UP:
        raise SemsenseError(f"{file}: {slots} slots are too few; {3 * WARM_UP} are the least")
    repeats = min(-(-_ATTEMPTS // slots), _MOST_REPEATS)
    traffic = Traffic(np.broadcast_to(busy, (repeats, slots, channels)))
    names = dict.fromkeys([DEFAULT, *policy, *SIMPLE_RULES, "greedy", "random"])
    shares = f"{np.mean(busy == 1):.1%} busy, {np.mean(busy == -1):.1%} unknown"
    title, table = f"{slots} slots of {channels} channels, {note}: {shares}", []
    for name in progress(list(names), "policies"):
        table.append({"policy": name, **play_named(name, traffic, users, seed).row()})
        yield Findings([Table("trace", title, table[:])], interim=True)
