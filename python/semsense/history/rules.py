"""Follows the site's alert rules. One event gives one alert, and one more when it ends."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from semsense.errors import SemsenseError
from semsense.geo import Origin
from semsense.history.records import Alert
from semsense.site import Site
from semsense.site.band import edges_hz
from semsense.site.keeping import Rule
from semsense.site.layout import Bounds
from semsense.values import OUTPUT_FORMAT, Line, Result, Span, Track, moment_of, seconds_of

HISTORY = ""  # among receivers' problems, the name of the history file
_CONFIRMING = 3  # intervals for which a track may have been on before it had a number
_GAP_S = 1.0  # a longer one restarts the wait before an alert of noise or health
Subject = int | str | None  # a track, a receiver, or the whole site


class Message(NamedTuple):
    alert: Alert
    details: Line

    @property
    def text(self) -> str:
        return self.alert.ending or self.alert.text

    def to_dict(self) -> Line:
        alert = self.alert
        return {
            "format": OUTPUT_FORMAT,
            "id": alert.id,
            "rule": alert.rule,
            "when": alert.kind,
            "state": "start" if alert.end_s is None else "end",
            "start": moment_of(alert.start_s),
            "end": None if alert.end_s is None else moment_of(alert.end_s),
            "text": self.text,
        } | self.details


@dataclass
class _Event:
    start_s: float
    last_s: float | None = None  # None for one that an earlier run left open
    on_s: float = 0.0
    off_s: float = 0.0  # since it was last seen, counting only time of which something is known
    alert: Alert | None = None
    seen: Track | Line = field(default_factory=dict)


class Rules:
    def __init__(
        self,
        site: Site,
        origin: Origin | None,
        last_id: int = 0,
        left_open: list[Alert] | None = None,
    ) -> None:
        self._interval_s, self._last_id, self._now_s = site.interval_s, last_id, 0.0
        self._rules = {rule.title: rule for rule in site.alerts}
        self._edges_hz = {rule.title: edges_hz(rule.channels).tolist() for rule in site.alerts}
        self._areas_m = {rule.title: _area_m(rule, origin) for rule in site.alerts}
        self._events: dict[str, dict[Subject, _Event]] = {title: {} for title in self._rules}
        self._orphans = []  # of rules that have left the site file
        for rule in site.alerts:
            _check_band(site, rule)
        for alert in left_open or ():
            if alert.rule in self._rules and self._rules[alert.rule].when == alert.kind:
                subject = alert.receiver if alert.track is None else alert.track
                self._events[alert.rule][subject] = _Event(alert.start_s, alert=alert)
            else:
                self._orphans.append(_Event(alert.start_s, alert=alert))

    def follow(self, result: Result, problems: Mapping[str, str]) -> Iterator[Message]:
        """`problems` are by receiver."""
        self._now_s, step_s = seconds_of(result.time) + self._interval_s, self._interval_s
        # A sweep hears each frequency only now and then, and that stands for the time between.
        away_s = result.notes.get("sweep", {}).get("revisit_s", 0)
        unheard = {track.id for track in result.tracks if away_s and track.active is None}
        while self._orphans:
            yield self._end(self._orphans.pop(), "its rule was removed")
        for title, rule in self._rules.items():
            if result.emitters is None and rule.when != "health":
                continue
            events, seen = self._events[title], self._seen(rule, result, problems)
            for subject, what in seen.items():
                if subject not in events:
                    new = isinstance(what, Track) and what.intervals <= _CONFIRMING
                    before = what.intervals - 1 if new else 0  # type: ignore[union-attr]
                    events[subject] = _Event(
                        self._now_s - (before + 1) * step_s, on_s=before * step_s
                    )
                event = events[subject]
                lapse_s = self._now_s - (event.last_s or self._now_s)
                event.on_s += lapse_s if step_s < lapse_s < away_s + step_s / 2 else step_s
                event.last_s, event.off_s = self._now_s, 0
                event.seen = what
                if not event.alert and event.on_s >= rule.wait_s - step_s / 2:
                    yield self._begin(rule, subject, event)
            for subject in events.keys() - seen.keys():
                event = events[subject]
                event.off_s += step_s
                waiting = not event.alert and rule.when != "unknown"
                patience_s = max(_GAP_S if waiting else rule.hold_s, away_s)
                if event.off_s >= patience_s - step_s / 2 and (
                    subject not in unheard or event.off_s > 2 * patience_s
                ):
                    del events[subject]
                    if event.alert:
                        yield self._end(event, _outcome(rule, subject, result))

    def stop(self) -> Iterator[Message]:
        """Ends every event, for a run that no later one goes on from."""
        for events in self._events.values():
            yield from (self._end(e, "the run has ended") for e in events.values() if e.alert)
            events.clear()

    def _seen(
        self, rule: Rule, result: Result, problems: Mapping[str, str]
    ) -> dict[Subject, Track | Line]:
        def watched(name: str) -> bool:
            return not rule.receivers or name in rule.receivers

        if rule.when == "health":
            return {name: {"problem": text} for name, text in problems.items() if watched(name)}
        if rule.when == "noise":
            risen = result.notes.get("noise_rise_db", {}).items()
            risen = {name: db for name, db in risen if db >= rule.rise_db and watched(name)}
            return {None: {"noise_rise_db": risen}} if risen else {}
        return {
            track.id: track
            for track in result.tracks
            if track.active and not track.station and self._covers(rule, track)
        }

    def _covers(self, rule: Rule, track: Track) -> bool:
        if area := self._areas_m[rule.title]:
            (x0, x1), (y0, y1) = area
            if not (x0 <= track.x_m <= x1 and y0 <= track.y_m <= y1):
                return False
        # A neighbour's skirt is not on the channel; a wide signal that covers its middle is.
        return not rule.channels or any(
            low <= track.freq_hz <= high
            or abs(track.freq_hz - (low + high) / 2) <= track.bandwidth_hz / 2
            for low, high in self._edges_hz[rule.title]
        )

    def _begin(self, rule: Rule, subject: Subject, event: _Event) -> Message:
        self._last_id += 1
        track = subject if isinstance(subject, int) else None
        receiver = subject if isinstance(subject, str) else None
        text = _describe(subject, event.seen)
        event.alert = Alert(
            self._last_id,
            rule.title,
            rule.when,
            event.start_s,
            None,
            text,
            None,
            track,
            receiver,
        )
        return Message(event.alert, _details(event))

    def _end(self, event: _Event, outcome: str) -> Message:
        assert event.alert
        end_s = self._now_s - event.off_s if event.last_s is None else event.last_s
        ending = f"Over after {end_s - event.start_s:.0f} s ({outcome}): {event.alert.text}"
        return Message(event.alert._replace(end_s=end_s, ending=ending), _details(event))


def _outcome(rule: Rule, subject: Subject, result: Result) -> str:
    if rule.when != "unknown":
        return "back to normal"
    track = next((track for track in result.tracks if track.id == subject), None)
    if track and track.station:
        return f"it is {track.station}"
    if track and track.active is None:
        return "its frequency is no longer heard"
    return "it has moved away" if track and track.active else "silent"


def _describe(subject: Subject, seen: Track | Line) -> str:
    if isinstance(seen, Track):
        where = seen.where()
        where = f"within {seen.radius_m:.0f} m of {where}" if seen.radius_m else f"near {where}"
        where += {True: ", outside the area", None: ", perhaps outside the area"}.get(
            seen.outside, ""
        )
        return f"Unknown emitter on {seen.freq_hz / 1e6:.4f} MHz, {where} (track {seen.id})"
    if "problem" in seen:
        who = "The history cannot be written" if subject == HISTORY else f"Receiver '{subject}'"
        return f"{who}: {seen['problem']}"
    risen = sorted(seen["noise_rise_db"].items(), key=lambda pair: -pair[1])
    return "The noise has risen by " + ", ".join(
        f"{db:.0f} dB at '{name}'" for name, db in risen[:10]
    )


def _details(event: _Event) -> Line:
    assert event.alert
    details = {"track": event.alert.track, "receiver": event.alert.receiver or None}
    if isinstance(seen := event.seen, Track):
        band = {"freq_hz": seen.freq_hz, "bandwidth_hz": seen.bandwidth_hz}
        return details | band | seen.place.to_dict()
    return details | seen


def _area_m(rule: Rule, origin: Origin | None) -> Bounds | None:
    if not rule.area:
        return None
    if rule.area.x_m and rule.area.y_m:
        return rule.area.x_m, rule.area.y_m
    label = f"the area of alert '{rule.title}'"
    if not origin:
        raise SemsenseError(
            f"{label} is in degrees and the site in metres; give the site an origin"
        )
    try:
        return rule.area.seen_from(origin, label)
    except ValueError as error:
        raise SemsenseError(str(error)) from None


def _check_band(site: Site, rule: Rule) -> None:
    """A channel that no receiver hears would never raise its alert."""
    band, rate = site.band, site.band.sample_rate
    if not (band.center_hz and rate):
        return
    heard = band.allow_hz or band.sweep_hz or [Span.around(band.center_hz, rate)]
    for low, high in edges_hz(rule.channels):
        if all(high < own[0] or low > own[1] for own in heard):
            raise SemsenseError(
                f"alert '{rule.title}' has a channel at {(low + high) / 2:.10g} Hz, outside the band "
                f"of {' and '.join(f'{a:.10g} to {b:.10g}' for a, b in heard)} Hz"
            )
