"""Decides which frames the fusion node believes."""

import logging
import math

from semsense.errors import SemsenseError
from semsense.fusion.clocks import Clocks
from semsense.fusion.knowledge import Knowledge
from semsense.inputs import open_model
from semsense.report import frame
from semsense.report.control import Health, Status, name_tag
from semsense.report.frame import BadFrame, Frame, Kind
from semsense.site import Site
from semsense.site.band import band_mismatch
from semsense.sweep import MOST_STEPS
from semsense.values import Span

log = logging.getLogger(__name__)
_SPARE_S = 1.0  # a frame may seem this much older or newer than it can be
_STEP_HZ = 1e3  # to which a report gives its centre
_STATUS_ROUNDING = 1e-6  # a status carries interval_s as a float32


class Gate:
    """A receiver with other settings than the site's stops a replay. Live, it is named and ignored."""

    def __init__(self, site: Site, known: Knowledge) -> None:
        self._site, self._names, self._live, self._known = site, site.names, site.live, known
        self._digest = open_model(site).digest[:4]
        self._tag = frame.model_tag(self._digest)
        self._fresh_s = site.link.deadline_s + site.interval_s + _SPARE_S
        self._unplaced = {r for r, placed in enumerate(known.layout.placed) if not placed}
        self.clocks = Clocks(site.names, site.interval_s, site.link.status_s)
        self.refused: dict[int, str] = {}  # and why
        self._shared_until: dict[int, float] = {}  # numbers that the wrong receiver uses
        self.astray: dict[int, int] = {}  # receivers off the sweep, with the last such interval
        self.healths: dict[int, tuple[Health, float]] = {}  # the last of each, and when it came

    def admit(self, data: bytes, now_s: float, behind_s: float = 0) -> Frame:
        """Raises BadFrame. The frame may have been waiting on this host for `behind_s`."""
        report = frame.decode(data)
        r = report.receiver
        if r >= len(self._names):
            raise BadFrame("unknown receiver")
        if not report.kind.is_report:
            self._control(report, now_s, behind_s if behind_s > self._site.link.deadline_s else 0)
        if r in self.refused or now_s < self._shared_until.get(r, -math.inf):
            raise BadFrame("mismatched settings")
        if report.model != self._tag:
            raise BadFrame("other model")
        if report.kind.is_report:
            if self._live and not self.clocks.trusted(r, now_s):
                raise BadFrame("wrong clock")
            if not self._known.sample_rate:
                raise BadFrame("before any status")
            if r in self._unplaced and not self._known.layout.placed[r]:
                raise BadFrame("no position yet")
        return report

    def check_step(self, receiver: int, interval: int, span: Span) -> None:
        """Raises BadFrame for a report of another tuning than the sweep has in that interval."""
        assert self._known.timeline
        astray = abs(span.center_hz - self._known.timeline.at(interval).center_hz) > _STEP_HZ
        if astray and receiver not in self.astray:
            log.warning(
                "receiver '%s' does not follow the sweep; its reports of other tunings are dropped",
                self._names[receiver],
            )
        if astray:
            self.astray[receiver] = interval
            raise BadFrame("other tuning")
        if abs(interval - self.astray.get(receiver, interval)) > MOST_STEPS:
            del self.astray[receiver]

    def _control(self, report: Frame, now_s: float, stalled_s: float) -> None:
        """Live, an old frame must change nothing: anyone can record a datagram and send it again."""
        r, interval_s = report.receiver, self._site.interval_s
        if report.kind == Kind.STATUS:
            status = Status.unpack(report.payload)
            self._require(self._just_sent(report.interval, status.interval_s, now_s, stalled_s))
            self._check(r, status, now_s)
        elif report.kind == Kind.HEALTH:
            health = Health.unpack(report.payload)
            sent_s = report.interval * interval_s + health.sent_us / 1e6
            self._require(
                self._just_sent(report.interval, interval_s, now_s, stalled_s)
                or self._just_heard_beacon(health, sent_s, now_s, stalled_s)
            )
            if r not in self.refused:
                self.healths[r] = health, now_s
                if self._live:
                    self.clocks.hear(r, sent_s, health, now_s, stalled_s)
        else:
            self._require(self._just_sent(report.interval, interval_s, now_s, stalled_s))

    def _require(self, fresh: bool) -> None:
        if self._live and not fresh:
            raise BadFrame("stale, or from a wrong clock")

    def _just_sent(self, interval: int, interval_s: float, now_s: float, stalled_s: float) -> bool:
        """Whether a frame's interval is about now, by the time that most receivers keep."""
        within_s = self._fresh_s
        if self._is_our_interval(interval_s):
            interval_s = self._site.interval_s
        else:
            # Counted since 1970, the rounding of the sender's interval_s comes to many minutes.
            within_s += _STATUS_ROUNDING * now_s
        age_s = now_s + self.clocks.shift_s - interval * interval_s
        return -within_s < age_s < within_s + stalled_s

    def _just_heard_beacon(
        self, health: Health, sent_s: float, now_s: float, stalled_s: float
    ) -> bool:
        """Only a receiver that is there now can know a recent beacon's time, whatever its clock."""
        beacon_s = sent_s - health.beacon_age_s - health.beacon_lag_s  # by this host's clock
        # Over datagrams, a beacon answers one health frame and is quoted in the next.
        oldest_s = self._fresh_s + 2 * self._site.link.status_s + stalled_s
        rounding_s = health.lag_rounding_s
        return -_SPARE_S - rounding_s < now_s - beacon_s < oldest_s + rounding_s

    def _is_our_interval(self, interval_s: float) -> bool:
        return math.isclose(interval_s, self._site.interval_s, rel_tol=_STATUS_ROUNDING)

    def _check(self, receiver: int, status: Status, now_s: float) -> None:
        if status.name != name_tag(self._names[receiver]):
            self._misnumbered(receiver, status.name, now_s)
            return
        if problem := self._problem(status):
            self._refuse(receiver, problem)
        else:
            self.refused.pop(receiver, None)

    def _misnumbered(self, number: int, tag: int, now_s: float) -> None:
        """The sender is to blame, not the number's owner. Their reports cannot be told apart here."""
        advice = "list the receivers alike on all hosts"
        if senders := [r for r, name in enumerate(self._names) if name_tag(name) == tag]:
            self._refuse(senders[0], f"is number {number + 1} in its own site file; {advice}")
        else:
            message = f"a receiver with another name than any here sends as number {number + 1}"
            if not self._live:
                raise SemsenseError(f"{message}; {advice}")
            if number not in self._shared_until:
                log.warning("%s; %s", message, advice)
        self._shared_until[number] = now_s + self.clocks.recent_s

    def _refuse(self, receiver: int, problem: str) -> None:
        message = f"receiver '{self._names[receiver]}' {problem}"
        if not self._live:
            raise SemsenseError(message)
        if receiver not in self.refused:
            log.warning("%s; its reports are dropped", message)
        self.refused[receiver] = problem

    def _problem(self, status: Status) -> str | None:
        if status.model != self._digest:
            ours = f"'{self._site.model}' ({self._digest.hex()})"
            return f"runs another model ({status.model.hex()}) than {ours}"
        if not self._is_our_interval(status.interval_s):
            return f"has interval_s = {status.interval_s:g}, not {self._site.interval_s:g}"
        center_hz = None if self._known.timeline else self._known.center_hz
        band = band_mismatch(
            status.sample_rate, status.center_hz, self._known.sample_rate, center_hz
        )
        return band and f"{band} of the site"
