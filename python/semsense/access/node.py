"""The fusion node's part in spectrum access: several receivers' channel states to grants."""

from collections.abc import Callable, Iterator

from semsense.access.controller import Controller
from semsense.access.scheduler import Decision, Scheduler
from semsense.errors import SemsenseError
from semsense.fusion.collector import Collector, LiveCollector, ReplayCollector
from semsense.inputs import open_source
from semsense.report import channels
from semsense.report.frame import BadFrame, Frame, Kind
from semsense.sensing.classes import CLASSES
from semsense.site import Site
from semsense.values import Line


class AccessNode:
    def __init__(self, site: Site) -> None:
        assert site.access
        self._access = access = site.access
        self._layout = access.count, access.amc_every > 0
        count = len(site.receivers)
        self._quorum = access.quorum or count
        if self._quorum > count:
            raise SemsenseError(
                f"[access] has a quorum of {self._quorum}, and the site only {count} receivers"
            )
        center_hz = site.band.center_hz or open_source(site, site.names[0]).center_hz
        freqs_hz = access.plan(center_hz).offsets_hz + center_hz
        policy = site.path(access.policy) if site.path(access.policy).is_dir() else access.policy
        controller = Controller(
            access.count,
            access.users,
            policy,
            access.exclude,
            access.switch_cost,
            access.latency_slots,
        )
        if site.live:
            controller.rehearse()
        self.scheduler = Scheduler(
            controller, freqs_hz, site.interval_s, access.quiet * site.interval_s, site.live
        )
        self.on_decision: Callable[[int, Decision], None] = lambda slot, decision: None
        self._replay = None if site.live else ReplayCollector[bytes](count)
        # Waiting for a straggler must not make the grants late.
        slack = access.latency_slots - 1 + 0.8 * (access.quiet % 1)
        deadline_s = min(slack * site.interval_s, site.link.deadline_s)
        self._collector: Collector[bytes] = self._replay or LiveCollector(
            count, site.interval_s, deadline_s, site.link.deadline_s
        )

    def take(self, report: Frame, now_s: float) -> None:
        """Any frame that the gate admitted. Raises BadFrame."""
        if report.kind == Kind.CHANNELS:
            channels.check(report.payload, self._access.tag, *self._layout)
            self._collector.start(now_s)
            try:
                self._collector.add(report.receiver, report.interval, report.payload, now_s)
            except BadFrame as reason:
                raise BadFrame(f"{reason} (channel state)") from None
        elif report.kind == Kind.END:
            self.end(report.receiver, report.interval)
        elif self._replay and report.kind != Kind.HEALTH:
            self._replay.reach(report.receiver, report.interval + report.kind.is_report)

    def end(self, receiver: int, slot: int) -> None:
        if self._replay:
            self._replay.end(receiver, slot)

    def close(self, now_s: float) -> Iterator[tuple[int, Line]]:
        """Each slot that is decided, with its keys for the output."""
        self._collector.start(now_s)
        for slot, reports in self._collector.close(now_s):
            state = channels.merge(slot, list(reports.values()), *self._layout, self._quorum)
            decision = self.scheduler.decide(state, None if self._replay else now_s)
            self.on_decision(slot, decision)  # at once: grants cannot wait for a batch of lines
            keys: Line = {"channels": state.listed(), "grants": [vars(g) for g in decision.grants]}
            if state.modulation is not None:
                keys["modulations"] = [
                    None if c < 0 else CLASSES[c] for c in state.modulation.tolist()
                ]
            yield slot, keys
