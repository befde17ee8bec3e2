"""The site at one time, as the page draws it: emitters, receivers, and what is unknown."""

import math
from collections.abc import Iterable
from itertools import product, takewhile

import numpy as np
from scipy.optimize import linear_sum_assignment

from semsense.history import Entry, History, ReceiverState, Setup
from semsense.history.records import PLACE
from semsense.history.vitals import SILENT_S
from semsense.site.access import Access
from semsense.values import Line, Result, Span, seconds_of

_MOST_TRACKS, _MOST_ALERTS = 300, 50
_MANY_OVERFLOWS = 100
_HEAVY_LOSS = 0.5
_SAME_CHANNEL_HZ = 10e3  # a receiver's tuning may be this far off
_BULK = 0.4  # in bandwidths from a signal's centre: the part of it that its channel must hold
_UNMATCHED_M = 1e9


def describe(
    history: History,
    setup: Setup,
    time_s: float,
    results: Iterable[Result],
    truth: list[Line] | None,
) -> Line:
    """`results` go back from that time, as far as they are at hand."""
    patience_s = max(SILENT_S, 3 * setup.interval_s)
    heard_s, cause = _last_heard(history, time_s, patience_s)
    fresh = takewhile(lambda own: time_s - seconds_of(own.time) <= patience_s, results)
    last = next((result for result in fresh if result.emitters is not None), None)
    # A model that gives no frequencies leaves nothing in a history, and has only results.
    blind = last is not None and heard_s is None and not history.known()
    line = last.to_dict() if last and (blind or heard_s is not None) else {}
    known = blind or heard_s is not None
    moment = history.at(time_s if heard_s is None else heard_s)
    # A transmission is stored with its last place. A line has the place at the time.
    places = {track["id"]: track for track in line.get("tracks", ())}
    tracks = [
        as_row(entry)
        | {key: places[entry.track].get(key) for key in PLACE if entry.track in places}
        | {"active": active if known else None}
        for entries, active in ((moment.on, True), (moment.recent, False))
        for entry in entries
    ][:_MOST_TRACKS]
    on = {track["track"] for track in tracks if track["active"]}
    loose = [
        emitter | {"track": None, "active": True}
        for emitter in line.get("emitters", ())
        if emitter.get("track") not in places.keys() | on
    ]
    shown = [*(track for track in tracks if track["active"]), *loose]
    _add_modulations(shown, line.get("modulations"), setup)
    if truth is not None:
        truth = [true | _located(setup, true["x_m"], true["y_m"]) for true in truth]
        _join(shown, truth)
    (x0, x1), (y0, y1) = setup.area_m
    return {
        "time_s": time_s,
        "unknown": None if known else cause,
        "interval_s": setup.interval_s,
        "calibrated": line.get("calibrated", setup.calibrated),
        "origin": setup.origin and setup.origin.model_dump(),
        "area": [_located(setup, *corner) for corner in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))],
        "band": setup.band,
        "sweep": _sweep(setup),
        "tracks": sorted(tracks, key=lambda track: track["track"]),
        "loose": loose,
        "truth": truth,
        "receivers": _receivers(history, setup, time_s, patience_s),
        "alerts": [a._asdict() for a in history.alerts(until_s=time_s + 1e-6, limit=_MOST_ALERTS)],
    }


def as_row(entry: Entry) -> Line:
    """A long transmission is stored in parts, and shown from the start of the first."""
    loudest = max(entry.snr_db.items(), key=lambda level: level[1], default=None)
    return {key: getattr(entry, key) for key in PLACE} | {
        "track": entry.track,
        "station": entry.station,
        "freq_hz": entry.freq_hz,
        "bandwidth_hz": entry.bandwidth_hz,
        "start_s": entry.began_s,
        "end_s": entry.end_s,
        "unfinished": entry.under_way or entry.cut_short,
        "loudest": loudest,
        "doubt_s": (entry.start_doubt_s or 0) + (entry.end_doubt_s or 0),
    }


def channels_of(setup: Setup) -> tuple[list[float], float]:
    """The centres of the channels of [access], and their width."""
    if not (setup.band and (settings := setup.settings.get("access"))):
        return [], 0.0
    access, center_hz = Access.model_validate(settings), setup.band.center_hz
    return (access.plan(center_hz).offsets_hz + center_hz).tolist(), access.width_hz


def _sweep(setup: Setup) -> Line | None:
    if not (sweep := setup.sweep):
        return None
    return sweep.to_dict() | {
        "steps": len(sweep.steps),
        "revisit_s": sweep.longest_revisit * setup.interval_s,
        "spectrum": Span.around(sweep.shown.center_hz, sweep.sample_rate),
    }


def _last_heard(history: History, time_s: float, patience_s: float) -> tuple[float | None, str]:
    """A few lost intervals leave the picture as it was. Anything longer is unknown, with its cause."""
    outages = history.outages(time_s - patience_s, time_s + patience_s)
    outage = next((o for o in outages if o.start_s < time_s - 1e-6 <= o.end_s), None)
    if not outage or history.known(time_s, time_s + 1e-5):
        return time_s, ""
    brief = outage.cause == "no receiver heard" and outage.end_s - outage.start_s < patience_s
    heard_before = history.known(outage.start_s - 1e-5, outage.start_s)
    return (outage.start_s if brief and heard_before else None), outage.cause


def _located(setup: Setup, x_m: float, y_m: float) -> Line:
    return {"x_m": x_m, "y_m": y_m} | (setup.origin.degrees(x_m, y_m) if setup.origin else {})


def _receivers(history: History, setup: Setup, time_s: float, patience_s: float) -> list[Line]:
    """The unhealthy first, and otherwise in the site's order."""
    states, rows = {own.name: own for own in history.receivers(time_s)}, []
    for name, place in setup.receivers_m.items():
        row: Line = {"name": name, "known": False, "problem": None, "heard_ago_s": None}
        if own := states.get(name):
            if own.last_heard_s is not None:
                row["heard_ago_s"] = max(time_s - own.last_heard_s, 0)
            if time_s - own.end_s <= patience_s:
                row |= own._asdict() | {"known": True, "problem": _problem(own)}
        rows.append(row | (_located(setup, *place) if place else {}))
    return sorted(rows, key=lambda row: not row["problem"])


def _problem(own: ReceiverState) -> str | None:
    """An alert waits for a problem to last, and ends when it stops. The page need not."""
    if own.problem:
        return own.problem
    if own.loss >= _HEAVY_LOSS and own.end_s - own.start_s >= SILENT_S:
        return "loses reports"
    if (own.overflows or 0) >= _MANY_OVERFLOWS:
        return "its radio has overflowed often"
    return None


def _add_modulations(signals: list[Line], modulations: list | None, setup: Setup) -> None:
    """Each gets that of a channel which holds it alone. A mixture's class is that of none of its parts."""
    centres_hz, width_hz = channels_of(setup) if modulations else ([], 0.0)
    for centre_hz, modulation in zip(centres_hz, modulations or (), strict=False):
        inside = [
            (own, room_hz)
            for own in signals
            if (room_hz := width_hz / 2 - abs((own["freq_hz"] or 0) - centre_hz)) >= 0
        ]
        if len(inside) == 1:
            ((own, room_hz),) = inside
            if _BULK * (own["bandwidth_hz"] or 0) <= room_hz:
                own["modulation"] = modulation


def _join(signals: list[Line], truth: list[Line]) -> None:
    """Pairs signals with true emitters on their frequencies, and notes how far each is off."""
    apart_m = np.full((len(signals), len(truth)), _UNMATCHED_M)
    for (s, signal), (t, true) in product(enumerate(signals), enumerate(truth)):
        reach_hz = max(signal["bandwidth_hz"] or 0, true["bandwidth_hz"]) / 2 + _SAME_CHANNEL_HZ
        if signal["freq_hz"] is None or abs(signal["freq_hz"] - true["freq_hz"]) <= reach_hz:
            apart_m[s, t] = math.hypot(signal["x_m"] - true["x_m"], signal["y_m"] - true["y_m"])
    for s, t in zip(*linear_sum_assignment(apart_m), strict=True):
        if apart_m[s, t] < _UNMATCHED_M:
            signals[s] |= {"truth": int(t), "error_m": round(float(apart_m[s, t]), 1)}
