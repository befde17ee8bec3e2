"""Users' own measurements of a band, as busy and idle slots."""

import csv
import re
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from semsense.access.threshold import noise_threshold_db
from semsense.errors import SemsenseError
from semsense.plan import MOST_CHANNELS
from semsense.sheets import LOOK_AHEAD, number, of_width, read_table

MOST_VALUES = 100_000_000
_WORDS = {"busy": 1.0, "true": 1.0, "yes": 1.0, "idle": 0.0, "false": 0.0, "no": 0.0, "free": 0.0}
_TIME_HEADING = re.compile(
    r"(time|date|slot|index|sample|utc|seconds|t|ts)(stamp|time)?([^a-z].*)?|unnamed: 0|#"
)
_MOMENT = re.compile(
    r"\d+[-/.]\d+[-/.]\d+.*|\d+:\d+.*|\d+[ -][a-z]{3,9}\.?[ -]\d+.*|[a-z]{3,9}\.? \d+,? \d{4}.*"
)


def read_trace(
    path: Path,
    threshold_db: float | None = None,
    rows_a_slot: int = 1,
    width_hz: float | None = None,
) -> tuple[np.ndarray, str]:
    """[slots, channels] int8 of 1 busy, 0 idle and -1 unknown, and how they were obtained.

    A slot is busy if any of its rows is. `width_hz` groups a sweep's bins into channels.
    """
    try:
        values = _read_npz(path) if path.suffix.lower() == ".npz" else _read_text(path, width_hz)
    except (ValueError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        raise SemsenseError(f"{path}: {error}") from None
    known = np.isfinite(values)
    if not known.any() or values.shape[1] > MOST_CHANNELS:
        raise SemsenseError(
            f"{path}: it needs values in 1 to {MOST_CHANNELS} channels, and has {values.shape[1]}"
        )
    if threshold_db is None and np.isin(values[known], (0, 1)).all():
        busy, note = values == 1, "busy and idle as given"
    elif threshold_db is None and np.isin(values[known], (-1, 0, 1)).all():
        busy, known, note = (
            values == 1,
            known & (values >= 0),
            "busy and idle as given, with -1 unknown",
        )
    else:
        if threshold_db is None:
            threshold_db = noise_threshold_db(values[known], rows_a_slot)
        busy, note = values > threshold_db, f"busy above {threshold_db:.1f} dB"
    shape = (len(values) // rows_a_slot, rows_a_slot, values.shape[1])
    busy, known = (a[: shape[0] * rows_a_slot].reshape(shape) for a in (busy, known))
    return np.select([busy.any(1), known.all(1)], [1, 0], -1).astype(np.int8), note


def _read_npz(path: Path) -> np.ndarray:
    with np.load(path) as arrays:
        if "power_db" not in arrays or (values := arrays["power_db"]).ndim != 2:
            raise ValueError("it needs an array power_db of slots by channels")
    # So many columns can only be slots.
    return (values.T if values.shape[1] > MOST_CHANNELS else values).astype(np.float32)


def _read_text(path: Path, width_hz: float | None) -> np.ndarray:
    rows = ((line, [cell.lower() for cell in cells]) for line, cells in read_table(path))
    first = list(islice(rows, LOOK_AHEAD))
    start = _first_data_row([cells for _, cells in first])
    data = chain(first[start:], rows)
    if _is_sweep(first[start][1]):
        return _read_sweep(data, width_hz)
    # The header is the first row above that is as wide as the data; units may follow it.
    sample = first[start][1]
    headers = [cells for _, cells in first[:start] if sum(map(bool, cells)) >= len(sample) - 1 > 0]
    return _read_table(headers[0] if headers else [], sample, data)


def _first_data_row(rows: list[list[str]]) -> int:
    """Past any titles and the header, whose cells may be numbers too: the channels' frequencies."""
    for index, cells in enumerate(rows):
        values = [_number(cell) for cell in cells if cell and not _MOMENT.fullmatch(cell)]
        # A row of readings with one bad cell is data, to be refused, and not a header to pass over.
        if (
            len(values) > 1
            and any(v is not None and v < 0 for v in values)
            and not _TIME_HEADING.fullmatch(cells[0])
        ):
            return index
        if values and None not in values and not np.isnan(np.array(values, float)).all():
            first = np.array(values, float)
            # Channel numbers or frequencies rise, to beyond any value that the last column holds.
            below = [_number(row[-1]) or 0 for row in rows[index + 1 :]]
            rising = len(first) > 1 and first[0] >= 0 and (np.diff(first) > 0).all()
            return index + bool(rising and below and first[-1] > np.nanmax([1, *below]))
    raise ValueError(
        "no row of numbers was found; give a row for each slot and a column for each channel"
    )


def _number(cell: str) -> float | None:
    try:
        return float(cell)  # nearly all of a hundred million cells are this plain
    except ValueError:
        return _WORDS[cell] if cell in _WORDS else number(cell)


def _numbers(line: int, cells: list[str]) -> np.ndarray:
    values = [_number(cell) for cell in cells]
    if None in values:
        raise ValueError(
            f"line {line}: '{cells[values.index(None)][:40]}' is neither a number nor busy or idle"
        )
    return np.array(values)


def _read_table(
    header: list[str], sample: list[str], rows: Iterator[tuple[int, list[str]]]
) -> np.ndarray:
    names = header + [""] * len(sample)
    kept = [
        i
        for i, cell in enumerate(sample)
        if not (_MOMENT.fullmatch(cell) or _TIME_HEADING.fullmatch(names[i]))
    ]
    table = []
    for line, cells in of_width(rows, len(sample), "the first row"):
        if not (0 in kept or _MOMENT.fullmatch(cells[0]) or _number(cells[0]) is not None):
            continue  # words where the time belongs: a total, or a note
        table.append(_numbers(line, [cells[i] for i in kept]).astype(np.float32))
        _check_size(len(table) * len(kept))
    values = np.array(table)
    # A column that only ever rises is a counter or a clock; one with no name and no values is padding.
    rising = (np.diff(values.astype(float), axis=0) >= 0).all(0) & np.array(
        [len(np.unique(c[:50])) > 8 or c[0] > 1e6 for c in values.T]
    )
    empty = np.isnan(values).all(0) & np.array([not names[i] for i in kept])
    return values[:, ~(rising | empty)]


def _is_sweep(cells: list[str]) -> bool:
    """rtl_power and hackrf_sweep write: date, time, low Hz, high Hz, bin Hz, samples, then dB."""
    if len(cells) < 7:
        return False
    low, high, step = (_number(cell) or 0 for cell in cells[2:5])
    return 0 < step <= high - low and high > 10_000 and low >= 0


def _read_sweep(rows: Iterator[tuple[int, list[str]]], width_hz: float | None) -> np.ndarray:
    sweeps: list[dict[float, np.ndarray]] = [{}]
    freqs: dict[float, np.ndarray] = {}
    count = 0
    for line, cells in rows:
        if len(cells) < 7:
            continue  # the tool was stopped in the middle of a line
        values = _numbers(line, cells[2:])
        low, high, step = values[:3]
        if not 0 < step <= high - low < step * 1e6:
            raise ValueError(f"line {line}: its frequencies and bin width make no sense")
        # rtl_power repeats its last bin at the end of each line.
        bins = freqs.setdefault(low, low + step * (np.arange(round((high - low) / step)) + 0.5))
        if low in sweeps[-1]:
            sweeps.append({})
        sweeps[-1][low] = values[4 : 4 + len(bins)].astype(np.float32)
        _check_size(count := count + len(bins))
    lowest = min(freqs)
    width_hz = width_hz or 2 * (freqs[lowest][0] - lowest)
    channel_of = {low: ((bins - lowest) // width_hz).astype(int) for low, bins in freqs.items()}
    channels = max(places.max() for places in channel_of.values()) + 1
    if channels > MOST_CHANNELS:
        raise ValueError(
            f"that makes {channels} channels, and the most is {MOST_CHANNELS}; pass a larger --width"
        )
    whole = np.bincount(np.concatenate(list(channel_of.values())))
    table = np.empty((len(sweeps), channels), np.float32)
    for row, sweep in zip(table, sweeps, strict=True):
        places = np.concatenate(
            [channel_of[low][: len(power_db)] for low, power_db in sweep.items()]
        )
        total = np.bincount(places, 10 ** (np.concatenate(list(sweep.values())) / 10), channels)
        with np.errstate(divide="ignore", invalid="ignore"):
            row[:] = np.where(
                np.bincount(places, minlength=channels) == whole,
                10 * np.log10(total / whole),
                np.nan,
            )
    return table


def _check_size(values: int) -> None:
    if values > MOST_VALUES:
        raise ValueError(f"it holds more than {MOST_VALUES:,} values; split it")
