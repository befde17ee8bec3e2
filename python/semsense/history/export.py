"""Writes a history's answer in the format that a file's name asks for."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from semsense.errors import SemsenseError
from semsense.files import LineFile, WhenExists, check_apart
from semsense.fusion.output import as_csv
from semsense.history import maps, tables
from semsense.history.reader import History
from semsense.history.records import Query

_PIECES = 2000  # in one write


class _Export(LineFile):
    suffixes = ".csv", ".geojson", ".kml", ".html", ".jsonl", ".txt"


def render(
    history: History, query: Query, suffix: str, show: str = "transmissions"
) -> Iterator[str]:
    """The pieces of a file's text. What cannot be done is refused before the first."""
    own = show == "transmissions"
    if suffix == ".txt":
        return tables.as_text(tables.as_rows(tables.TABLES[show](history, query)))
    if suffix == ".csv":
        rows = (
            tables.transmission_rows(history, query)
            if own
            else tables.as_rows(tables.TABLES[show](history, query))
        )
        return (as_csv([row]) for row in rows)
    if suffix == ".jsonl":
        lines = (
            (e.to_dict() for e in history.each(query))
            if own
            else tables.TABLES[show](history, query)
        )
        return (json.dumps(line) + "\n" for line in lines)
    if own and suffix == ".html":
        from semsense.history.report import report

        return iter(["".join(report(history, query))])
    if own and suffix in (".geojson", ".kml"):
        maps.check_degrees(history, query)
        return (maps.kml if suffix == ".kml" else maps.geojson)(history, query)
    known = ", ".join(_Export.suffixes) if own else ".csv, .jsonl, .txt"
    raise SemsenseError(f"{show} can be written as {known}, and not as '{suffix}'")


def export(history: History, query: Query, show: str, path: Path, exists: WhenExists) -> None:
    """To standard output, as a table, if the path is "-"."""
    check_apart([path], [history.path])
    pieces = render(history, query, ".txt" if str(path) == "-" else path.suffix.lower(), show)
    file = _Export(path, exists)
    try:
        file.write("".join(islice(pieces, _PIECES)))
        while text := "".join(islice(pieces, _PIECES)):
            file.write(text)
    finally:
        file.close()
