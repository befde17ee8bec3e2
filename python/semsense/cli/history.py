"""`semsense history`."""

from __future__ import annotations

import logging
import math
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from semsense.cli import options

if TYPE_CHECKING:
    from semsense.history import History, Query

log = logging.getLogger(__name__)
_SHOWN = "transmissions tracks occupancy outages receivers health alerts notices"
_DAY_S = 86400
_AGO_S = {"s": 1, "m": 60, "h": 3600, "d": _DAY_S, "w": 7 * _DAY_S}
_AGO = re.compile(
    r"-?(\d+(?:\.\d+)?) ?(s|m|h|d|w|(?:sec|second|min|minute|hour|day|week)s?)(?: ago)?"
)
_LATELY_S = 366 * _DAY_S
_LATEST_S = 253e9  # the year 9987
_TRACK = options.number(int, 1, 1e15)


def moment(text: str) -> tuple[float, float]:
    """The start and the end of what it names, which differ for a whole day."""
    from datetime import timezone

    from dateutil.parser import isoparse

    word, now_s, lasts_s = text.strip().lower(), time.time(), 0
    if word in ("today", "yesterday"):
        start_s = (now_s // _DAY_S - (word == "yesterday")) * _DAY_S
        return start_s, start_s + _DAY_S
    if ago := _AGO.fullmatch("0s" if word == "now" else word):
        at_s = max(now_s - float(ago[1]) * _AGO_S[ago[2][0]], 0)
    elif re.fullmatch(r"\d+(\.\d*)?", word) and not re.fullmatch(r"20\d\d(\d{4})?", word):
        at_s = float(word)
    else:
        try:
            if not re.match(r"\d{4}-?\d\d-?\d\d", word):
                raise ValueError
            read = isoparse(re.sub(r" ?(UTC|GMT)$| (?=[+-])", "", text.strip().upper()))
        except (ValueError, OverflowError):
            raise ValueError(
                f"'{text[:40]}' is not a time such as 2027-01-31, 2027-01-31T14:30, yesterday or 2h"
            ) from None
        at_s = read.replace(tzinfo=read.tzinfo or timezone.utc).timestamp()
        lasts_s = _DAY_S * (len(word) <= len("2027-01-31"))
    if not 0 <= at_s < _LATEST_S:
        raise ValueError(f"'{text[:40]}' is not a possible time")
    return at_s, at_s + lasts_s


def band(text: str) -> tuple[float, float]:
    from semsense.history.selection import typed_band

    return typed_band(text)


@options.command("history.sqlite --freq 446.1M --since 7d --out report.html", compiles=False)
@options.path("file")
@click.option("--freq", type=band, metavar="F", help="a channel, or a range: 446.0-446.2M")
@click.option("--station", metavar="NAME")
@click.option("--track", type=_TRACK, metavar="N")
@click.option("--unknown", is_flag=True, help="only what has no station's name")
@click.option("--since", type=moment, metavar="T", help="as 2027-01-31T14:30, in UTC, or 2h or 7d")
@click.option("--until", type=moment, metavar="T", help="a date counts to its end")
@click.option("--show", type=click.Choice(_SHOWN.split()), default="transmissions")
@options.file(
    "--out",
    metavar="F",
    help="write .csv, .geojson, .kml, .html or .jsonl; or evidence, as .wav or .sigmf-meta",
)
@click.option("--mode", type=click.Choice(["fm", "am"]), help="of a .wav; default: whichever fits")
@options.overwrite
@click.option("--name", metavar="TEXT", help="name the track; '' marks it as no known station")
@click.option("--note", metavar="TEXT", help="annotate the track")
@click.option("--merge", type=_TRACK, multiple=True, metavar="N", help="count N as the track")
@click.option("--split", is_flag=True, help="undo the track's merges")
@options.file("--import", "runs", multiple=True, metavar="RUN", help="add an old output or log")
@options.file("--site", metavar="SITE", help="the site file of the imported run")
def history(file: Path, runs: tuple[Path, ...], site: Path | None, **asked: Any) -> None:
    """Ask a history what was on the air, or name its tracks."""
    edits = {key: asked.pop(key) for key in ("name", "note", "merge", "split")}
    editing = (edits["name"], edits["note"]) != (None, None) or edits["merge"] or edits["split"]
    if site and not runs:
        raise click.UsageError("--site goes with --import")
    if runs:
        options.not_both(**{"import": runs, "track": asked["track"] or editing})
        options.not_both(**{"import": runs, "out": asked["out"]})
        _import(file, runs, site)
    elif editing:
        if not asked["track"]:
            raise click.UsageError("say which track, with --track")
        # Refused now, since a refusal after the edit would seem to say that it was not made.
        for key in ("freq", "station", "unknown", "since", "until", "out"):
            if asked[key]:
                raise click.UsageError(f"--{key} belongs to a question; ask it after the edit")
        _edit(file, asked["track"], **edits)
        asked["show"] = "tracks"
        _answer(file, **asked)
    else:
        _answer(file, **asked)


def _import(file: Path, runs: tuple[Path, ...], site: Path | None) -> None:
    from semsense.cli.compiling import announce_compiling
    from semsense.history.importing import import_run
    from semsense.site import Site

    announce_compiling()
    for run in runs:
        log.info(
            "added %d transmissions from %s",
            import_run(file, run, Site.load(site) if site else None),
            run,
        )


def _edit(
    file: Path, track: int, name: str | None, note: str | None, merge: tuple[int, ...], split: bool
) -> None:
    from semsense.history import labels

    if split:
        labels.split(file, track)
    if merge:
        labels.merge(file, track, merge)
    if name is not None:
        labels.name(file, track, name)
    if note is not None:
        labels.annotate(file, track, note)


def _answer(
    file: Path,
    freq: tuple[float, float] | None,
    station: str | None,
    track: int | None,
    unknown: bool,
    since: tuple[float, float] | None,
    until: tuple[float, float] | None,
    show: str,
    out: Path | None,
    mode: Literal["fm", "am"] | None,
    overwrite: bool,
) -> None:
    from semsense.files import when_exists
    from semsense.history import History, Query
    from semsense.history.export import export
    from semsense.values import Span

    options.not_both(station=station, unknown=unknown)
    since_s, until_s = since[0] if since else -math.inf, until[1] if until else math.inf
    if since_s >= until_s:
        raise click.UsageError("--since must be before --until")
    opened, now_s = History(file), time.time()
    # Whoever asks about the last few days must learn that the node has been down since some time.
    if not (until or opened.running) and now_s - _LATELY_S < since_s < now_s:
        until_s = max(now_s, opened.window(Query())[1])
    query = Query(since_s, until_s, freq and Span(*freq), station, track, unknown)
    if out and out.suffix.lower() in (".wav", ".sigmf-meta"):
        from semsense.history import evidence

        for path in evidence.export(opened, query, out, overwrite, mode):
            log.info("wrote %s", path)
        return
    export(opened, query, show, out or Path("-"), when_exists(overwrite))
    if show in ("transmissions", "tracks"):
        _qualify(opened, query)


def _qualify(opened: History, query: Query) -> None:
    """An answer that is empty or short must not be taken for quiet air."""
    from semsense.history import Query, coverage
    from semsense.history.tables import clock, lasting

    count, extent, setup = opened.count(query), opened.extent(), opened.setup(query.until_s)
    if not extent:
        log.info("%s holds nothing yet", opened.path)
        return
    log.info("%s transmissions; the history runs from %s to %s", f"{count:,}", *map(clock, extent))
    if outages := coverage.outages(opened, query):
        unknown = lasting(sum(outage.end_s - outage.start_s for outage in outages))
        log.info("nothing is known of %s of the time asked; see --show outages", unknown)
    for gap in coverage.gaps(setup, query.band, *opened.window(query)) if setup else ():
        log.info("%s", gap)
    heard = setup and not setup.sweep and setup.band
    if heard and query.band and (query.band.high_hz < heard[0] or query.band.low_hz > heard[1]):
        log.warning("the site listened only from %.9g to %.9g MHz", heard[0] / 1e6, heard[1] / 1e6)
    if query.station is not None and not (count or opened.tracks(Query(station=query.station), 1)):
        names = ", ".join(opened.stations()[:20]) or "none"
        log.warning("no track has the name '%s'; the names are: %s", query.station, names)
