"""Results as JSON Lines, and as text for a terminal."""

import json
import sys
from collections.abc import Iterable
from datetime import timedelta
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel, FiniteFloat

from semsense.errors import SemsenseError
from semsense.files import check_target, create
from semsense.fusion.node import Result
from semsense.recordings.recording import EPOCH

Line = dict[str, Any]
FORMAT = 1


def to_lines(results: Iterable[Result], interval_s: float) -> list[Line]:
    step_us = Fraction(str(interval_s)) * 10**6
    lines = []
    for result in results:
        start = EPOCH + timedelta(
            microseconds=result.interval * step_us.numerator // step_us.denominator
        )
        lines.append(
            {
                "format": FORMAT,
                "interval": result.interval,
                "time": start.isoformat(timespec="microseconds").replace("+00:00", "Z"),
                "receivers": result.receivers,
                "emitters": None if result.emitters is None else [vars(e) for e in result.emitters],
                "tracks": [],
            }
        )
        if result.access:
            state, decision = result.access
            lines[-1] |= {
                "channels": state.listed(),
                "grants": [vars(grant) for grant in decision.grants],
            }
    return lines


class JsonLines:
    """A file, or standard output for "-". An old file is replaced only once there is a line."""

    def __init__(self, path: str | Path, overwrite: bool = False) -> None:
        self._path, self._overwrite = Path(path), overwrite
        self._file: IO[str] | None = sys.stdout if str(path) == "-" else None
        self._started = False
        if self._file is None:
            check_target(self._path, overwrite)

    def write(self, lines: list[Line]) -> None:
        if self._file is None:
            self._file = (
                self._path.open("a") if self._started else create(self._path, self._overwrite)
            )
            self._started = True
        try:
            self._file.write("".join(json.dumps(line) + "\n" for line in lines))
            self._file.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise SemsenseError(f"cannot write {self._path}: {error.strerror}") from None

    def close(self) -> None:
        if self._file and self._file is not sys.stdout:
            file, self._file = self._file, None
            file.close()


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


def describe(line: Line, receivers: int) -> str:
    """A few rows of text for one interval."""
    head = f"{line['time'][11:-1]}  {len(line['receivers'])}/{receivers} heard  "
    nothing = "unknown" if line["emitters"] is None else "no emitter"
    rows = [describe_emitter(emitter) for emitter in line["emitters"] or ()] or [nothing]
    if "channels" in line:
        band = "".join({True: "#", False: ".", None: "?"}[busy] for busy in line["channels"])
        rows.append(
            f"channels {band}  grants "
            + (", ".join(f"{g['user']}:{g['channel']}" for g in line["grants"]) or "none")
        )
    return head + ("\n" + " " * len(head)).join(rows)


def describe_emitter(emitter: Line) -> str:
    text = f"x {emitter['x_m']:6.0f} m  y {emitter['y_m']:6.0f} m"
    text += " " * 9 if emitter.get("radius_m") is None else f"  ±{emitter['radius_m']:4.0f} m"
    if emitter["freq_hz"] is not None:
        text += (
            f"  {emitter['freq_hz'] / 1e6:9.3f} MHz  {emitter['bandwidth_hz'] / 1e3:5.0f} kHz wide"
        )
    return text
