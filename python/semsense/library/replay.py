"""A whole site, from samples to results, in one process."""

import heapq
import itertools
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path

import numpy as np

from semsense.errors import SemsenseError
from semsense.inputs import open_source
from semsense.inputs.sources import check_together
from semsense.library.fusion import Fusion
from semsense.receiver.receiver import Receiver
from semsense.receiver.visits import Tuned
from semsense.recordings import Reader, Recording
from semsense.simulate.site import SimulatedSite
from semsense.site import Site
from semsense.values import Result

_PIECE = 1 << 18  # samples
Pieces = Iterator[Tuned]


def replay(site: Site | str | Path, iq: Mapping[str, np.ndarray] | None = None) -> Iterator[Result]:
    """A result for each interval, in order.

    `iq` has complex samples by receiver's name, all starting together unless a receiver has a
    `start`. Without it, the site's own recordings or synthetic sources are played.
    """
    site = Site.load(site).replayed()
    if iq is None:
        check_together({name: open_source(site, name) for name in site.names}, site.interval_s)
        feeds = {name: _feed(site, name) for name in site.names}
    else:
        feeds = {name: _array(site, name, samples) for name, samples in iq.items()}
        if not feeds:
            raise SemsenseError("iq has no samples: give an array for each receiver, by name")
    # Bad input is refused here, and not at the first result.
    return _results(Fusion(site), {name: Receiver(site, name) for name in site.names}, feeds)


def _results(
    fusion: Fusion, receivers: dict[str, Receiver], feeds: dict[str, Pieces]
) -> Iterator[Result]:
    """The receiver that is furthest behind goes next, so that few reports wait."""
    behind = [(-1, name) for name in sorted(receivers)]
    while behind:
        name = heapq.heappop(behind)[1]
        receiver = receivers[name]
        if (piece := next(feeds.get(name, iter(())), None)) is None:
            yield from fusion.push(receiver.finish() if name in feeds else receiver.absent())
            continue
        if piece.time_s is not None:
            receiver.set_time(piece.time_s, piece.center_hz)
        yield from fusion.push(receiver.push(piece.iq))
        heapq.heappush(behind, (receiver.interval, name))


def _array(site: Site, name: str, samples: np.ndarray) -> Pieces:
    samples, rate = Receiver.checked(samples), open_source(site, name).sample_rate
    if len(samples) < int(rate * site.interval_s):
        raise SemsenseError(
            f"receiver '{name}' has {len(samples) / rate:g} s of samples, "
            f"less than interval_s = {site.interval_s:g}"
        )
    return (
        Tuned(None, None, samples[first : first + _PIECE])
        for first in range(0, len(samples), _PIECE)
    )


def _feed(site: Site, name: str) -> Pieces:
    feed = open_source(site, name).feed
    if isinstance(feed, Recording):
        return _recorded(feed)
    if feed is None:
        raise SemsenseError(
            f"receiver '{name}' has no recording or synthetic source; give its samples in iq"
        )
    simulated, step_s = SimulatedSite(site, feed.seed, feed.scenes), Fraction(str(site.interval_s))
    return (
        Tuned(
            feed.first * step_s if interval == feed.first else None,
            None,
            simulated.heard(site.number(name), interval),
        )
        for interval in itertools.islice(itertools.count(feed.first), feed.intervals)
    )


def _recorded(recording: Recording) -> Pieces:
    with Reader(recording) as reader:
        for capture in recording.captures:
            for at in range(0, capture.samples, _PIECE):
                iq = reader.read(capture.first + at, min(_PIECE, capture.samples - at))
                yield Tuned(None if at else recording.time_s(capture), capture.center_hz, iq)
