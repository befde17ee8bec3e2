"""A log of the reports that the fusion node used, from which it can fuse them again."""

import logging
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from semsense.errors import SemsenseError, explain
from semsense.files import LARGEST_SETTINGS_BYTES, LineFile, Table, WhenExists
from semsense.fusion.found import Closed
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.naming import stations_in_band
from semsense.fusion.parts import Arrived, Unpacker
from semsense.inputs import lat_lons, open_model
from semsense.report import format1, frame
from semsense.report.control import Health, Status
from semsense.report.frame import BadFrame, Frame, Kind
from semsense.site import Site
from semsense.values import Report

log = logging.getLogger(__name__)
_SWEEP = "sweep:"  # starts a change that the operator made
_REST = "rest"  # in place of an interval: the clips that came after the last one


class Header(Table):
    format: Literal[1, 2] = 2  # format 1 had no detections, and no clips
    job: Literal["reports"]
    model: str  # the SHA-256 of its manifest
    site: dict[str, Any]


def stored_settings(site: Site) -> dict[str, Any]:
    """Those that make sense without the site's files, and hold no secret."""
    settings = site.stated()
    settings["model"] = site.model
    # What the sources supplied is written out, since they will not be there.
    for r, receiver in enumerate(settings["receiver"]):
        receiver |= dict(zip(("lat", "lon"), lat_lons(site).get(r, ()), strict=False))
        receiver.pop("source", None)
    if stations := stations_in_band(site):
        settings["station"] = [station.model_dump(exclude_none=True) for station in stations]
    return settings


class LogWriter:
    """A header, and then a line for each interval: its number, and frames in hex."""

    def __init__(self, path: Path, site: Site, exists: WhenExists) -> None:
        self._file = LineFile(path, exists)
        header = Header(
            job="reports", model=open_model(site).digest.hex(), site=stored_settings(site)
        )
        self._head = header.model_dump_json() + "\n"
        self._begun = False
        self._notes: dict[Hashable, str] = {}  # since the last line
        self._standing: dict[Hashable, str] = {}  # the latest of each, however old

    def note(self, report: Frame) -> None:
        """A status or health frame, which goes before the next interval's reports."""
        key = report.receiver, report.kind
        self._notes[key] = self._standing[key] = frame.encode(*report).hex()

    def note_sweep(self, told: bytes) -> None:
        self._notes[_SWEEP] = self._standing[_SWEEP] = _SWEEP + told.hex()

    def write(
        self, batch: list[tuple[int, dict[int, Arrived]]], clips: dict[int, list[Frame]]
    ) -> None:
        """A file that log rotation has started afresh gets all that it needs to be read alone."""
        (number, *reports), *later = (
            [
                str(interval),
                *(frame.encode(*f).hex() for own in arrived.values() for f in own.frames),
                *(frame.encode(*f).hex() for f in clips[interval]),
            ]
            for interval, arrived in batch
        )
        rest = "".join(" ".join(words) + "\n" for words in later)
        usual, alone = (
            " ".join([number, *notes.values(), *reports]) + "\n" + rest
            for notes in (self._notes, self._standing)
        )
        self._file.write(usual if self._begun else self._head + alone, first=self._head + alone)
        self._begun, self._notes = True, {}

    def write_rest(self, clips: list[Frame]) -> None:
        if self._begun:
            self._file.write(" ".join([_REST, *(frame.encode(*f).hex() for f in clips)]) + "\n")

    def close(self) -> None:
        self._file.close()


def is_log(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(1) == b"{"


def logged_site(path: Path) -> Site:
    """The site as it was, without its calibration."""
    with path.open("rb") as file:
        settings = _header(path, file.readline(LARGEST_SETTINGS_BYTES)).site
    settings.pop("calibration", None)
    if isinstance(settings.get("propagation"), dict):
        settings["propagation"].pop("calibration", None)
    return _site_of(path, settings)


def _site_of(path: Path, settings: dict[str, Any]) -> Site:
    try:
        return Site.model_validate(settings)
    except ValidationError as error:
        raise SemsenseError(f"{path}: its site: {explain(error)}") from None


def read_log(
    path: Path,
    site: Site,
    known: Knowledge,
    size: int,
    hear: Callable[[int, list[Frame]], None] = lambda *_: None,
) -> Iterator[list[Closed]]:
    """Batches of at most `size` intervals, with the receivers matched to the site's by name.

    `hear` gets the frames of clips, with the interval that they came with.
    """
    numbers: list[int | None] | None = None
    batch: list[Closed] = []
    damaged, manifest = [], open_model(site).manifest
    unpacker = Unpacker(manifest)
    with path.open("rb") as file:
        for line, text in enumerate(iter(partial(file.readline, LARGEST_SETTINGS_BYTES), b""), 1):
            if numbers is None or (text.startswith(b"{") and text.endswith(b"}\n")):
                if batch:
                    yield batch
                    batch = []
                header = _header(path, text)
                logged = _site_of(path, header.site)
                numbers = _match(path, header.model, logged, site)
                known.recall(logged)
                continue
            try:
                interval, frames, sweeps = _parse(text, numbers)
                for told in sweeps if known.timeline else ():
                    assert known.timeline
                    known.timeline.change(*known.timeline.stated.unpack(told))
                hear(interval, [f for f in frames if f.kind == Kind.CLIP])
                if text.startswith(_REST.encode()):
                    continue
                for note in (f for f in frames if f.kind in (Kind.STATUS, Kind.HEALTH)):
                    known.hear(note)
                usable = known.layout.placed & bool(known.sample_rate)
                frames = [f for f in frames if f.kind.is_report and usable[f.receiver]]
                if header.format == 1 and manifest.detects:
                    batch.append(
                        (
                            interval,
                            {
                                f.receiver: format1.migrate(f.payload, known.span, f.clipped)
                                for f in frames
                            },
                        )
                    )
                else:
                    batch.append((interval, _reports(frames, unpacker)))
            except ValueError:
                damaged += [line] * bool(text.strip())
                continue
            if len(batch) == size:
                yield batch
                batch = []
    if numbers is None:
        raise SemsenseError(f"{path} is empty")
    if batch:
        yield batch
    warn_of_damage(path, damaged)


def warn_of_damage(path: Path, damaged: list[int]) -> None:
    """`damaged` holds the numbers of lines."""
    if damaged:
        log.warning(
            "%s: %d damaged lines are left out, from line %d", path, len(damaged), damaged[0]
        )


def _header(path: Path, text: bytes) -> Header:
    try:
        return Header.model_validate_json(text)
    except ValidationError as error:
        if b'"emitters"' in text:
            raise SemsenseError(f"{path} is from --out; a report log is from --log") from None
        raise SemsenseError(
            f"{path} is not a report log of format 1 or 2: {explain(error)}"
        ) from None


def _match(path: Path, model: str, logged: Site, site: Site) -> list[int | None]:
    ours = open_model(site)
    readable = [ours.digest.hex(), *(ours.manifest.also_reads or [])]
    if model not in readable and not (model == format1.FIELD_DIGEST and ours.manifest.detects):
        raise SemsenseError(
            f"{path} is from model '{logged.model}' ({model[:8]}), and the site has "
            f"'{site.model}' ({ours.digest.hex()[:8]})"
        )
    if logged.interval_s != site.interval_s:
        raise SemsenseError(
            f"{path} has interval_s = {logged.interval_s:g}, not {site.interval_s:g}"
        )
    if set(logged.names).isdisjoint(site.names):
        raise SemsenseError(f"{path} has no receiver in common with the site")
    if missing := [name for name in logged.names if name not in site.names]:
        log.warning(
            "%s: the site lacks %s, whose reports are left out", path, ", ".join(missing[:10])
        )
    numbers = {name: number for number, name in enumerate(site.names)}
    return [numbers.get(name) for name in logged.names]


def _reports(frames: list[Frame], unpacker: Unpacker) -> dict[int, Report | Frame]:
    try:
        arrived = [own for f in frames for own in unpacker.take(f)]
    finally:
        unfinished = unpacker.rest()
    return {own.frames[0].receiver: own.report for own in arrived + unfinished}


def _parse(text: bytes, numbers: list[int | None]) -> tuple[int, list[Frame], list[bytes]]:
    number, *codes = text.decode("ascii").split()
    interval, frames = (1 << 48) - 1 if number == _REST else int(number), []
    if not (text.endswith(b"\n") and 0 <= interval < 1 << 48):
        raise BadFrame("cut off")
    sweeps = [bytes.fromhex(c.removeprefix(_SWEEP)) for c in codes if c.startswith(_SWEEP)]
    for report in (frame.decode(bytes.fromhex(c)) for c in codes if not c.startswith(_SWEEP)):
        if report.kind in (Kind.STATUS, Kind.HEALTH):
            (Status if report.kind == Kind.STATUS else Health).unpack(report.payload)
        elif report.kind != Kind.CLIP and (
            report.kind not in (Kind.LATENTS, Kind.DETECTIONS) or report.interval != interval
        ):
            raise BadFrame("not a report of this interval")
        if report.receiver >= len(numbers):
            raise BadFrame("unknown receiver")
        if (receiver := numbers[report.receiver]) is not None:
            frames.append(report._replace(receiver=receiver))
    return interval, frames, sweeps
