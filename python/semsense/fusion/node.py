"""The fusion node: frames in, a result for each interval out."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from semsense.access.node import AccessNode
from semsense.access.scheduler import Decision
from semsense.errors import SemsenseError
from semsense.fusion.collector import Collector, LiveCollector, ReplayCollector
from semsense.fusion.decoder import Decoder, Emitter
from semsense.fusion.gate import Gate
from semsense.fusion.locator import Prior
from semsense.receiver.quantizer import Quantizer
from semsense.report import frame
from semsense.report.frame import BadFrame, End, Frame, Kind
from semsense.sensing.occupancy import ChannelState
from semsense.site import Site

log = logging.getLogger(__name__)
_BATCH_REPORTS = 256
_NAME_STRAGGLERS_AFTER_S = 10.0


@dataclass(frozen=True)
class Result:
    interval: int
    receivers: list[str]
    emitters: list[Emitter] | None  # None if no receiver was heard
    # What was sensed in it, and decided from that.
    access: tuple[ChannelState, Decision] | None = None


def prior_of(site: Site) -> Prior:
    return Prior(*site.bounds_m, **site.propagation.model_dump())


class FusionNode:
    def __init__(self, site: Site) -> None:
        model = site.open_model()
        self._names, self._positions_m = site.names, site.positions_m
        self._quantizer = Quantizer(model.manifest.quantizer)
        self._decoder = Decoder(model, prior_of(site), len(site.receivers))
        self.gate = Gate(
            site, model.digest, frame.payload_bytes(self._quantizer.size, self._quantizer.bits)
        )
        count = len(self._names)
        self._replay = None if site.live else ReplayCollector[bytes](count)
        self._collector: Collector[bytes] = self._replay or LiveCollector(
            count, site.interval_s, site.link.deadline_s
        )
        self._batch: list[tuple[int, dict[int, bytes]]] = []
        self._batch_size = max(1, _BATCH_REPORTS // count)
        self._arrived = [0] * count
        self._moved_s = 0.0
        self.access = AccessNode(site) if site.access else None
        self._decided: dict[int, tuple[ChannelState, Decision]] = {}
        self.on_decision: Callable[[ChannelState, Decision], None] = lambda state, decision: None

    @property
    def finished(self) -> bool:
        return self._replay is not None and self._replay.finished

    def push(self, frames: Iterable[bytes], now_s: float) -> Iterator[list[Result]]:
        """Batches of results, in order. Call it with no frames too, so that deadlines pass."""
        self._moved_s = self._moved_s or now_s
        self._collector.start(now_s)
        failure = None
        for data in frames:
            try:
                self._take(self.gate.admit(data), now_s)
            except BadFrame as reason:
                self.gate.count(reason)
            except SemsenseError as error:
                failure = error  # raised once the intervals before it are out
                break
        for state, decision in self.access.close(now_s) if self.access else ():
            self.on_decision(state, decision)  # at once: grants cannot wait for a batch
            self._decided[state.slot] = state, decision
        for closed in self._collector.close(now_s):
            self._moved_s = now_s
            self._batch.append(closed)
            if len(self._batch) == self._batch_size:
                yield self.flush()
        # A network's last bits can depend on the batch, so a replay's batches ignore timing.
        if self._batch and (self._replay is None or self.finished or failure):
            yield self.flush()
        if failure:
            raise failure
        if self._replay and now_s - self._moved_s > _NAME_STRAGGLERS_AFTER_S:
            log.warning(
                "waiting for %s", ", ".join(self._names[r] for r in self._replay.awaited()[:10])
            )
            self._moved_s = now_s + 60

    def flush(self) -> list[Result]:
        """The results of the intervals that are closed and not yet given out."""
        batch, self._batch = self._batch, []
        rows = [row for row, (_, reports) in enumerate(batch) for _ in reports]
        emitters: list[list[Emitter] | None] = [None] * len(batch)
        if rows:
            columns = [receiver for _, reports in batch for receiver in reports]
            payloads = [payload for _, reports in batch for payload in reports.values()]
            size, bits = self._quantizer.size, self._quantizer.bits
            alive = np.zeros((len(batch), len(self._names)), bool)
            latents = np.zeros((*alive.shape, size), np.float32)
            alive[rows, columns] = True
            latents[rows, columns] = self._quantizer.latents(
                frame.unpack_codes(payloads, size, bits)
            )
            band = self.gate.sample_rate or 0, self.gate.center_hz or 0
            emitters = self._decoder(latents, alive, self._positions_m, *band)
        return [
            Result(
                interval,
                [self._names[r] for r in sorted(reports)],
                found,
                self._decided.pop(interval, None),
            )
            for (interval, reports), found in zip(batch, emitters, strict=True)
        ]

    def _take(self, report: Frame, now_s: float) -> None:
        self._arrived[report.receiver] += report.kind < Kind.STATUS
        if self.access:
            self.access.take(report, now_s)
        if report.kind == Kind.LATENTS:
            self._collector.add(report.receiver, report.interval, report.payload, now_s)
        elif report.kind == Kind.STATUS and self._replay:
            self._replay.reach(report.receiver, report.interval)
        elif report.kind == Kind.END:
            self._end(report.receiver, report.interval, End.unpack(report.payload))

    def _end(self, receiver: int, interval: int, end: End) -> None:
        name = self._names[receiver]
        if self._replay is None:
            log.info("receiver '%s' left%s", name, f": {end.failure}" if end.failure else "")
            return
        if end.failure:
            raise SemsenseError(f"receiver '{name}' stopped early: {end.failure}")
        if (missing := end.sent - self._arrived[receiver]) > 0:
            log.warning(
                "%d of the %d reports of receiver '%s' did not arrive", missing, end.sent, name
            )
        self._replay.end(receiver, interval)
