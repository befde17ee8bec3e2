"""Results as files: JSON Lines, CSV and GeoJSON."""

import csv
import io
import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel, FiniteFloat

from semsense.errors import SemsenseError
from semsense.files import LineFile, WhenExists, check_format
from semsense.fusion import transmissions
from semsense.inputs import lay_out, open_model
from semsense.sheets import inert
from semsense.site import Site
from semsense.values import Line, Result

log = logging.getLogger(__name__)
_COLLECTION = '{"type": "FeatureCollection", "features": [\n'


class JsonLines(LineFile):
    suffixes = (".jsonl", ".ndjson", ".json")

    def __init__(self, path: Path, exists: WhenExists = "refuse") -> None:
        super().__init__(path, exists)
        if path.suffix.lower() == ".json":
            log.warning("%s gets a JSON value on each line, not one in all; .jsonl says so", path)

    def add(self, lines: Iterable[Line]) -> None:
        self.write("".join(json.dumps(line) + "\n" for line in lines))


class TransmissionCsv(LineFile):
    suffixes = (".csv",)

    def __init__(self, path: Path, exists: WhenExists, receivers: Sequence[str]) -> None:
        super().__init__(path, exists)
        self._columns = [*transmissions.COLUMNS, "lat", "lon"]
        self._receivers = receivers
        self._head = _csv([[*self._columns, *(f"snr_db {name}" for name in receivers)]])
        if not self.fresh:
            with path.open(encoding="utf-8", errors="replace", newline="") as file:
                if file.readline(len(self._head) + 1) != self._head:
                    raise SemsenseError(f"cannot append to {path}: it has other columns")

    def add(self, records: Iterable[Line]) -> None:
        rows = (
            [*map(r.get, self._columns), *map(r["snr_db"].get, self._receivers)] for r in records
        )
        text = _csv(rows)
        self.write(text, first=self._head + text)


class GeoJson(LineFile):
    """A point for each record that has `lat` and `lon`. The file is whole after every write."""

    suffixes = (".geojson", ".json")

    def __init__(self, path: Path, exists: WhenExists) -> None:
        super().__init__(path, "refuse" if exists == "append" else exists)
        self._holds_features = False

    def add(self, records: Iterable[Line]) -> None:
        features = [json.dumps(_feature(record)) + "\n" for record in records]
        if features or not self._holds_features:
            text = ",".join(features)
            self.write("," * self._holds_features + text, first=_COLLECTION + text, ending="]}\n")
            self._holds_features = bool(features)


def _feature(record: Line) -> Line:
    point = {"type": "Point", "coordinates": [record["lon"], record["lat"]]}
    return {"type": "Feature", "geometry": point, "properties": record}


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
        if self._records and open_model(site).manifest.decoder == "coordinates":
            raise SemsenseError(
                f"model '{site.model}' gives no frequencies, so it has no transmissions"
            )
        self._transmissions = transmissions.Transmissions(site.interval_s)
        self._started = False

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


def _csv(rows: Iterable[Iterable[object]]) -> str:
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
