"""Adds what earlier runs left to a history: report logs, outputs, and logs of transmissions."""

import json
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import ConfigDict, FiniteFloat, TypeAdapter

from semsense.errors import SemsenseError
from semsense.files import LARGEST_SETTINGS_BYTES, Table, check_apart
from semsense.fusion.fuser import Fuser
from semsense.fusion.report_log import logged_site, warn_of_damage
from semsense.geo import Origin
from semsense.history.reader import History
from semsense.history.records import Query, channel
from semsense.history.writer import Writer
from semsense.locating.placer import mapped
from semsense.site import Site
from semsense.site.band import CHANNEL_HZ, Band
from semsense.site.layout import Area
from semsense.sweep import Sweep
from semsense.values import Emitter, Line, Place, Result, Track, Transmission, moment_of, seconds_of

log = logging.getLogger(__name__)
_FINITE = ConfigDict(allow_inf_nan=False)
_TRACKS = TypeAdapter(list[Track], config=_FINITE)
_EMITTERS = TypeAdapter(list[Emitter], config=_FINITE)
_TRANSMISSIONS = TypeAdapter(list[Transmission], config=_FINITE)
DAMAGE = ValueError, KeyError, TypeError, AttributeError, RecursionError
P = TypeVar("P", bound=Place)


class Described(Table):
    """The key `site` of an output line."""

    receivers_m: dict[str, tuple[FiniteFloat, FiniteFloat] | None]
    origin: Origin | None
    area: Area
    band: Band
    sweep: Sweep | None = None


def import_run(history: Path, run: Path, site: Site | None) -> int:
    """Gives how many transmissions it added. Its tracks get numbers that are free.

    A report log holds its site, without the calibration; the others need the one that they ran with.
    """
    check_apart([history], [run])
    first = next((line for _, line in lines(run) if line), {})
    if first.get("job") == "reports":
        site, read = site or logged_site(run), _reports
    elif not first.keys() & {"emitters", "duration_s"}:
        raise SemsenseError(
            f"{run} is none of a report log, the JSON Lines of --out, or those of --transmissions"
        )
    elif site is None:
        raise SemsenseError(f"{run} does not hold its site; name the site file with --site")
    else:
        read = _outputs if "emitters" in first else _transmissions
    site = site.replayed()
    fuser = Fuser(site)
    with closing(Writer(history, site, fuser, live=False)) as writer:
        before = History(history).count()
        read(run, site, fuser, writer)
    return History(history).count() - before


def _reports(run: Path, site: Site, fuser: Fuser, writer: Writer) -> None:
    for results in fuser.from_log(run):
        with writer.recording() as recorder:
            recorder.add(results)


def _outputs(run: Path, site: Site, fuser: Fuser, writer: Writer) -> None:
    deque(outputs(run, site, fuser, writer), maxlen=0)


def outputs(run: Path, site: Site, fuser: Fuser, writer: Writer) -> Iterator[tuple[int, Result]]:
    """Records an output's lines, and gives each with its offset. A new history keeps their numbers."""
    numbers: dict[tuple[int, str], int] = {}  # a run that was appended counts from 1 again
    damaged, taken, highest_held = [], set[int](), fuser.last_number
    for count, (offset, line) in enumerate(lines(run), 1):
        try:
            result = checked_result(line)
            time_s = seconds_of(result.time)
            if "site" in result.notes:
                result = replace(
                    result, receivers_m=_standing(Described(**result.notes["site"]), fuser)
                )
        except DAMAGE:
            damaged.append(count)
            continue
        if abs(result.interval * site.interval_s - time_s) > 1e-3:
            stated = f"interval_s = {time_s / max(result.interval, 1):.6g}"
            raise SemsenseError(f"{run} has {stated}, and the site {site.interval_s:g}")
        check_receivers(run, site, result.receivers)
        new = {}
        for track in result.tracks:
            key = track.id, track.first_seen
            if (
                not highest_held
                and key not in numbers
                and 0 < track.id < 1 << 53
                and track.id not in taken
            ):
                numbers[key] = track.id
                fuser.count_from(track.id)
            new[track.id] = _number(numbers, key, fuser)
            taken.add(new[track.id])
        tracks = tuple(replace(_framed(t, fuser), id=new[t.id]) for t in result.tracks)
        emitters = result.emitters and tuple(
            replace(e, track=new.get(e.track or 0)) for e in result.emitters
        )
        result = fuser.namer.name(replace(result, emitters=emitters, tracks=tracks))
        with writer.recording() as recorder:
            recorder.add([result])
        yield offset, result
    warn_of_damage(run, damaged)


def _transmissions(run: Path, site: Site, fuser: Fuser, writer: Writer) -> None:
    """Such a log does not say when the node listened, so its time stays unknown."""
    numbers: dict[tuple[int, int], int] = {}
    held, seen, damaged = History(writer.path), dict[int, list[Track]](), []
    first_s, last_s = held.window(Query())
    for count, (_, line) in enumerate(lines(run), 1):
        try:
            (own,) = _TRANSMISSIONS.validate_python([line])
            start_s = seconds_of(own.start)
        except DAMAGE:
            damaged.append(count)
            continue
        check_receivers(run, site, tuple(own.snr_db))
        same = Query(start_s, start_s + own.duration_s, channel(own.freq_hz))
        if first_s <= start_s < last_s and any(
            abs(e.start_s - start_s) < site.interval_s for e in held.each(same)
        ):
            continue
        # A number that a restart gave to another emitter shows by its frequency or its place.
        own, earlier = _framed(own, fuser), seen.setdefault(own.track, [])
        which = next((k for k, track in enumerate(earlier) if _same(track, own)), len(earlier))
        before = earlier[which] if which < len(earlier) else None
        track = Track(
            **vars(own.place),
            id=_number(numbers, (own.track, which), fuser),
            freq_hz=own.freq_hz,
            bandwidth_hz=own.bandwidth_hz,
            first_seen=before.first_seen if before else own.start,
            last_seen=moment_of(start_s + own.duration_s),
            intervals=round(own.duration_s / site.interval_s) + (before.intervals if before else 0),
        )
        earlier[which : which + 1] = [track]
        station = own.station or fuser.namer.judge(track, own.snr_db)
        with writer.recording() as recorder:
            recorder.add_transmission(replace(own, track=track.id, station=station), track)
    warn_of_damage(run, damaged)


def _same(track: Track, own: Transmission) -> bool:
    apart_m = np.hypot(track.x_m - own.x_m, track.y_m - own.y_m)
    near = apart_m <= (track.radius_m or 0) + (own.radius_m or 0)
    return near and abs(track.freq_hz - own.freq_hz) <= max(CHANNEL_HZ, own.bandwidth_hz) / 2


def lines(run: Path) -> Iterator[tuple[int, Line]]:
    """Each with its offset in the file."""
    with run.open("rb") as file:
        for text in filter(bytes.strip, iter(partial(file.readline, LARGEST_SETTINGS_BYTES), b"")):
            yield file.tell() - len(text), parsed(text)


def parsed(text: bytes) -> Line:
    """Empty if it is no JSON object."""
    try:
        line = json.loads(text.decode("utf-8-sig", "replace"))
    except DAMAGE:
        return {}
    return line if isinstance(line, dict) else {}


def checked_result(line: Line) -> Result:
    result = Result.from_dict(line)
    _TRACKS.validate_python(line["tracks"])
    if len(result.report_bytes) not in (0, len(result.receivers)):
        raise ValueError
    for emitter in _EMITTERS.validate_python(line["emitters"] or ()):
        if emitter.track and len(emitter.snr_db) != len(result.receivers):
            raise ValueError
    return result


def _number(numbers: dict[Any, int], key: object, fuser: Fuser) -> int:
    if key not in numbers:
        numbers[key] = fuser.last_number + 1
        fuser.count_from(numbers[key])
    return numbers[key]


def _framed(own: P, fuser: Fuser) -> P:
    """In the metres of the site as it is now, whose origin moves when receivers are added."""
    if not (origin := fuser.known.origin) or own.lat is None:
        return own
    try:
        x_m, y_m = origin.metres(np.array([[own.lat, own.lon]]), ["a track"])[0].round(1).tolist()
    except ValueError as error:
        raise SemsenseError(f"the run is of another site: {error}") from None
    return replace(own, x_m=x_m, y_m=y_m)


def _standing(described: Described, fuser: Fuser) -> dict[str, tuple[float, float]]:
    places = {
        name: _framed(mapped(Place(*place), described.origin), fuser)
        for name, place in described.receivers_m.items()
        if place
    }
    return {name: (place.x_m, place.y_m) for name, place in places.items()}


def check_receivers(run: Path, site: Site, names: tuple[str, ...]) -> None:
    for name in names:
        if name not in site.names:
            raise SemsenseError(f"{run} is of another site: this one has no receiver '{name}'")
