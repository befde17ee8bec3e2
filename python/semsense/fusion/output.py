"""Results as files: JSON Lines, CSV and GeoJSON."""

import csv
import io
import json
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel, FiniteFloat

from semsense.errors import SemsenseError
from semsense.files import LineFile, WhenExists, check_apart, check_format
from semsense.fusion import transmissions
from semsense.inputs import lay_out, open_model
from semsense.sheets import inert
from semsense.site import Site
from semsense.values import DOUBTS, Line, Result

log = logging.getLogger(__name__)
_COLUMNS = (*transmissions.COLUMNS, "lat", "lon")
_LATER = "station", "located_by", *DOUBTS  # columns that the first release's files lack
_SEARCHED_BYTES = 32 << 20  # at the end of a file that is appended to
_NUMBER = re.compile(rb'"(?:track|id)": (\d{1,15})\b|^[\d:.TZ-]+(?:,[^,\n]*){3},(\d{1,15}),', re.M)
COLLECTION = '{"type": "FeatureCollection", "features": [\n'


class JsonLines(LineFile):
    suffixes = (".jsonl", ".ndjson", ".json")

    def __init__(self, path: Path, exists: WhenExists = "refuse") -> None:
        super().__init__(path, exists)
        if path.suffix.lower() == ".json":
            log.warning("%s gets a JSON value on each line, not one in all; .jsonl says so", path)

    def add(self, lines: Iterable[Line]) -> None:
        self.write("".join(json.dumps(line) + "\n" for line in lines))


def csv_header(receivers: Sequence[str]) -> list[str]:
    return [*_COLUMNS, *(f"snr_db {name}" for name in receivers), *_LATER]


def csv_row(record: Line, receivers: Sequence[str]) -> list[object]:
    return [
        *map(record.get, _COLUMNS),
        *map(record["snr_db"].get, receivers),
        *map(record.get, _LATER),
    ]


class TransmissionCsv(LineFile):
    suffixes = (".csv",)

    def __init__(self, path: Path, exists: WhenExists, receivers: Sequence[str]) -> None:
        super().__init__(path, exists)
        self._receivers, self._header = receivers, csv_header(receivers)
        if not self.fresh:
            with path.open(encoding="utf-8", errors="replace", newline="") as file:
                found = file.readline(len(as_csv([self._header])) + 1)
            if found == as_csv([self._header[: -len(_LATER)]]):
                log.warning("%s has no column for stations' names; a new file would", path)
                del self._header[-len(_LATER) :]
            elif found != as_csv([self._header]):
                raise SemsenseError(f"cannot append to {path}: it has other columns")

    def add(self, records: Iterable[Line]) -> None:
        text = as_csv(csv_row(record, self._receivers)[: len(self._header)] for record in records)
        self.write(text, first=as_csv([self._header]) + text)


class GeoJson(LineFile):
    """A point for each record that has `lat` and `lon`. The file is whole after every write."""

    suffixes = (".geojson", ".json")

    def __init__(self, path: Path, exists: WhenExists) -> None:
        super().__init__(path, "refuse" if exists == "append" else exists)
        self._holds_features = False

    def add(self, records: Iterable[Line]) -> None:
        features = [
            json.dumps(as_feature("Point", [own["lon"], own["lat"]], own)) + "\n" for own in records
        ]
        if features or not self._holds_features:
            text = ",".join(features)
            self.write("," * self._holds_features + text, first=COLLECTION + text, ending="]}\n")
            self._holds_features = bool(features)


def as_feature(kind: str, coordinates: object, properties: Line) -> Line:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


class Outputs:
    """The files of a run. None is touched before the first line."""

    def __init__(
        self,
        site: Site,
        out: str | Path,
        log_file: str | Path,
        geojson: str | Path,
        exists: WhenExists,
    ) -> None:
        if site.licences:
            check_apart(
                (Path(p) for p in (out, log_file, geojson) if p), [site.path(site.licences)]
            )
        self._lines = JsonLines(Path(out), exists) if out else None
        self._records: list[JsonLines | TransmissionCsv | GeoJson] = []
        if log_file:
            check_format(Path(log_file), ".csv", ".jsonl", ".ndjson", ".geojson")
        for path in (Path(name) for name in (log_file, geojson) if name):
            if path.suffix.lower() == ".geojson" or (geojson and path == Path(geojson)):
                layout = lay_out(site)
                if layout.placed.any() and not layout.origin:
                    raise SemsenseError(
                        "GeoJSON needs a site in latitude and longitude, or with an origin"
                    )
                self._records.append(GeoJson(path, exists))
            elif path.suffix.lower() == ".csv":
                self._records.append(TransmissionCsv(path, exists, site.names))
            else:
                self._records.append(JsonLines(path, exists))
        if self._records and not open_model(site).manifest.gives_frequencies:
            raise SemsenseError(
                f"model '{site.model}' gives no frequencies, so it has no transmissions"
            )
        self._transmissions = transmissions.Transmissions(site.interval_s)
        self._started = False
        appended = [Path(name) for name in (out, log_file) if name and exists == "append"]
        self.last_number = max(map(_last_number, appended), default=0)  # of their tracks

    def add(self, results: list[Result]) -> None:
        if self._lines:
            self._lines.add(result.to_dict() for result in results)
        if self._records and ((ended := self._transmissions.follow(results)) or not self._started):
            for file in self._records:
                file.add([transmission.to_dict() for transmission in ended])
        self._started = True

    def close(self) -> None:
        for file in self._records:
            if self._started:
                file.add([run.to_dict() for run in self._transmissions.under_way()])
            file.close()
        self._transmissions.forget()
        if self._lines:
            self._lines.close()


def _last_number(path: Path) -> int:
    if not path.is_file():
        return 0
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _SEARCHED_BYTES, 0))
        return max((int(one or other) for one, other in _NUMBER.findall(file.read())), default=0)


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return text.getvalue()


class _Place(BaseModel):
    x_m: FiniteFloat
    y_m: FiniteFloat
    radius_m: float | None = None


class _Scored(BaseModel):
    interval: int
    emitters: list[_Place] | None


def read_lines(path: Path) -> list[Line]:
    """What the scorer needs of an output or a truth file."""
    lines = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, text in enumerate(file, 1):
            if text.strip():
                try:
                    lines.append(_Scored.model_validate_json(text).model_dump())
                except ValueError:
                    raise SemsenseError(
                        f"{path}:{number}: not JSON with an interval and emitters"
                    ) from None
    return lines
