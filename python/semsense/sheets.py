"""CSV files as spreadsheets and loggers save them."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

LOOK_AHEAD = 60  # rows in which the separator and the table's start are found
Rows = Iterator[tuple[int, list[str]]]


def read_rows(file: IO[str]) -> Rows:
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


def inert(value: object) -> object:
    """For a cell: a spreadsheet would run text that starts like a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value
