"""CSV files as spreadsheets and loggers save them."""

import csv
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from semsense.errors import SemsenseError
from semsense.files import decode

LOOK_AHEAD = 60  # rows in which the separator and the table's start are found
LARGEST_TABLE_BYTES = 1 << 30
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|.+")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")  # its comma may group thousands, or be decimal
# In lower case. The last two are how C programs on Windows print what is not a number.
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "--", "?", "-inf"}
MISSING |= {"-nan(ind)", "-1.#j"}
_PADDING = re.compile(r"[\s'’]|(dbm?|dbfs|m)$")  # noqa: RUF001
Rows = Iterator[tuple[int, list[str]]]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Puts whatever goes wrong with a file in the user's terms."""
    try:
        yield
    except OSError as error:
        raise SemsenseError(f"{path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise SemsenseError(f"{path}: {error}") from None


def read_table(path: Path) -> Rows:
    """The rows of a file. Raises ValueError or OSError."""
    with path.open("rb") as file:
        data = file.read(LARGEST_TABLE_BYTES + 1)
    if len(data) > LARGEST_TABLE_BYTES:
        raise ValueError(f"it is larger than {LARGEST_TABLE_BYTES >> 20} MB; split it")
    if data.startswith(_WORKBOOKS):
        raise ValueError("it is a workbook or an archive; save the table as CSV")
    return read_rows(line[0] for line in _LINE.finditer(decode(data)))


def read_rows(file: Iterator[str]) -> Rows:
    """Each row that is neither empty nor a comment, with its line number."""
    head = list(islice(file, LOOK_AHEAD))
    body = [line for line in head if line.strip(" \r\n,;\t")][-20:]
    # Commas come last, since they may be decimal marks.
    separator = next((s for s in ";\t|," if 2 * sum(s in line for line in body) > len(body)), " ")
    reader = csv.reader(chain(head, file), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and not (cells[0].startswith("#") and len(cells[0]) > 1):
            yield reader.line_num, cells


def of_width(rows: Rows, width: int, like: str = "the header") -> Rows:
    """Short rows are filled with empty cells. Raises ValueError for a value beyond the width."""
    for line, cells in rows:
        if any(cells[width:]):
            raise ValueError(f"line {line} has {len(cells)} values, and {like} {width}")
        yield line, cells + [""] * (width - len(cells))


def number(cell: str, pointed: bool = False) -> float | None:
    """NaN if it is missing, and None if it is no number. `pointed`: its column has decimal points."""
    text = _PADDING.sub("", cell.lower().replace("−", "-"))
    if text in MISSING:
        return math.nan
    if "," in text:
        # The last mark is the decimal one; a lone comma groups thousands only beside points.
        grouping = text.rfind(".") > text.rfind(",") or (pointed and GROUPED.fullmatch(text))
        text = text.replace(",", "") if grouping else text.replace(".", "").replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return None


def inert(value: object) -> object:
    """For a cell: a spreadsheet would run text that starts like a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value
