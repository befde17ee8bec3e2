"""Tables of received power, and of where the transmitters were."""

import logging
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from semsense.geo import Origin
from semsense.sheets import reading
from semsense.site.link import MOST_RECEIVERS
from semsense.survey import levels, strays
from semsense.survey.columns import Columns

log = logging.getLogger(__name__)
MOST_CELLS = 20_000_000  # samples times receivers
_STRAY_SHARE = 0.1  # of silent samples, which others on the channel may have spoilt
_LINEAR_BELOW = 0.01
Sample = int | str


@dataclass(frozen=True)
class PowerTable:
    samples: list[Sample]
    receivers: list[str]
    power_db: np.ndarray  # [samples, receivers]; NaN where there is no reading
    receivers_m: np.ndarray  # [samples, receivers, 2]; likewise
    origin: Origin | None = None

    def rows(self, rows: np.ndarray) -> "PowerTable":
        samples = [self.samples[row] for row in rows]
        return replace(
            self, samples=samples, power_db=self.power_db[rows], receivers_m=self.receivers_m[rows]
        )


def read_powers(path: Path, origin: Origin | None = None) -> PowerTable:
    with reading(path):
        columns = Columns(path, ["sample", "receiver", "power_db"])
        if not columns.lines:
            raise ValueError("it has no readings")
        power_db = columns.numbers("power_db", 400)
        if (given_db := power_db[np.isfinite(power_db)]).any() and _look_linear(given_db):
            raise ValueError("its powers look like watts or milliwatts; give them in dB")
        for code_db in strays.codes_for_no_reading(power_db):
            log.warning(
                "%s: %d readings are %g, far from all the others, and are taken as missing",
                *(path, (power_db == code_db).sum(), code_db),
            )
            power_db[power_db == code_db] = np.nan
        places, origin = columns.positions(origin)
        samples, rows = _numbered(_samples(columns))
        names, spelt = columns.names("receiver"), dict[str, str]()
        spellings = {
            name: spelt.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
            for name in dict.fromkeys(names)
        }
        receivers, cols = _numbered([spellings[name] for name in names])
        if len(receivers) > MOST_RECEIVERS or len(samples) * len(receivers) > MOST_CELLS:
            raise ValueError(
                f"{len(samples):,} samples of {len(receivers):,} receivers are too many; "
                f"the limits are {MOST_RECEIVERS:,} receivers, and {MOST_CELLS:,} for the product"
            )
        table = np.full((len(samples), len(receivers), 3), np.nan)
        values = np.column_stack([power_db, places])
        usable = np.flatnonzero(np.isfinite(values).all(1))
        table[rows[usable], cols[usable]] = values[usable]
        for i in usable[(table[rows[usable], cols[usable]] != values[usable]).any(1)][:1]:
            raise ValueError(
                f"line {columns.lines[i]}: receiver '{names[i]}' has two readings "
                f"in sample {samples[rows[i]]}"
            )
        if not len(usable):
            raise ValueError("no row has both a power and a position")
        if 0 < np.ptp(places[usable], axis=0).max() < 1:
            raise ValueError(
                "its receivers are all within 1 m; x_m and y_m are metres, not degrees"
            )
    if unplaced := (np.isfinite(power_db) & np.isnan(places[:, 0])).sum():
        log.warning("%s: %d readings have no position, and are left out", path, unplaced)
    # By name, so that the order of the rows does not matter.
    order = [r for r in np.argsort(receivers) if np.isfinite(table[:, r, 0]).any()]
    receivers = [receivers[r] for r in order]
    return PowerTable(samples, receivers, table[:, order, 0], table[:, order, 1:], origin)


def read_transmitters(path: Path, table: PowerTable) -> list[np.ndarray]:
    """For each of the table's samples, [transmitters, 2] in metres; NaN where the place is unknown."""
    with reading(path):
        columns = Columns(path, ["sample"])
        if "power_db" in columns.text and "receiver" in columns.text:
            raise ValueError("this is a table of readings, not of transmitters")
        if columns.in_degrees(table.origin) != (table.origin is not None):
            raise ValueError("give it and the readings both in metres, or both in degrees")
        places, _ = columns.positions(table.origin)
        found: dict[Sample, dict[tuple, None]] = {}
        for sample, place in zip(_samples(columns), places.tolist(), strict=True):
            found.setdefault(sample, {})[tuple(place)] = None
        if found and found.keys().isdisjoint(table.samples):
            raise ValueError("it has no sample in common with the readings")
    if extra := len(found.keys() - set(table.samples)):
        log.warning("%s: %d of its samples have no readings; is that table cut short?", path, extra)
    return [np.array(list(found.get(sample, ())), float).reshape(-1, 2) for sample in table.samples]


def without_false_silence(
    path: Path, table: PowerTable, transmitters: list[np.ndarray]
) -> list[np.ndarray]:
    """A sample with no row had no transmitter, unless its readings are plainly not noise.

    Then the table at `path` has lost rows, and that sample's transmitter is at an unknown place.
    """
    unlisted = np.array([not len(t) for t in transmitters]) & np.isfinite(table.power_db).any(1)
    loud = levels.plainly_heard(table.power_db, unlisted)
    if loud.sum() <= _STRAY_SHARE * unlisted.sum():
        return transmitters
    log.warning(
        "%s has no row for %d samples, which would mean silence, but %d of them are plainly not "
        "noise, such as sample %s; is the table cut short?",
        path,
        unlisted.sum(),
        loud.sum(),
        table.samples[loud.argmax()],
    )
    # The others may only be far away.
    doubted = loud if levels.is_steady(table.power_db[unlisted & ~loud]) else unlisted
    return [np.full((1, 2), np.nan) if d else t for d, t in zip(doubted, transmitters, strict=True)]


def _look_linear(powers: np.ndarray) -> bool:
    return powers.min() >= 0 and np.median(powers[powers > 0]) < _LINEAR_BELOW


def _samples(columns: Columns) -> list[Sample]:
    """Whole numbers are compared as numbers, since a spreadsheet may respell them."""
    cells = columns.names("sample")
    whole = {c: re.fullmatch(r"(-?\d{1,18})([.,]0{1,2})?", c) for c in dict.fromkeys(cells)}
    samples = {cell: int(match[1]) if match else cell for cell, match in whole.items()}
    return [samples[cell] for cell in cells]


def _numbered(values: list) -> tuple[list, np.ndarray]:
    numbers: dict = {}
    places = np.array([numbers.setdefault(value, len(numbers)) for value in values])
    return list(numbers), places
