"""`semsense calibrate`."""

from __future__ import annotations

import logging
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from semsense.cli import options
from semsense.units import degrees

if TYPE_CHECKING:
    import numpy as np

    from semsense.geo import Origin
    from semsense.survey.fitting import Survey


log = logging.getLogger(__name__)


def place(text: str) -> tuple[float, float]:
    parts = re.split(";" if ";" in text else ", " if ", " in text else ",", text)
    if len(parts) == 1:
        parts = re.split(r"(?<=[NSns])\s+" if re.search("[NSns]", text) else r"\s+", text.strip())
    if len(parts) != 2:
        raise ValueError(f"'{text}' is not two numbers with a comma between")
    first, second = degrees(parts[0], "lat"), degrees(parts[1], "lon")
    if not math.isfinite(first + second):
        raise ValueError(f"'{text}' is not a place")
    return first, second


@options.command("reports.log walk.gpx --freq 462.7M --out site.cal")
@options.path("readings")
@options.path("transmitters", required=False)
@options.file("--out", required=True, metavar="CAL")
@click.option("--freq", type=options.hertz, metavar="HZ", help="the transmitter's, for a log")
@click.option("--beacon", type=place, metavar="LAT,LON", help="its one place; X,Y in metres")
@options.file("--plot", metavar="F.png", help="the coverage picture; default: beside CAL")
@options.overwrite
def calibrate(
    readings: Path,
    transmitters: Path | None,
    out: Path,
    freq: float | None,
    beacon: tuple[float, float] | None,
    plot: Path | None,
    overwrite: bool,
) -> None:
    """Fit a site to a survey.

    READINGS is a table of powers, or a report log. TRANSMITTERS is a table by sample; or, for a log,
    a GPX or CSV track.
    """
    import numpy as np

    from semsense.evaluation.findings import Table
    from semsense.evaluation.tables import metres
    from semsense.files import check_apart, check_format, check_target, replace_text
    from semsense.survey import calibrating
    from semsense.survey.coverage import draw_coverage

    plot = plot or out.with_name(f"{out.stem}-coverage.png")
    check_apart((out, plot), (readings, transmitters))
    check_format(out, ".cal", ".json")
    check_format(plot, ".png")
    for path in (out, plot):
        check_target(path, overwrite)
    survey = _read_survey(readings, transmitters, freq, beacon)
    log.info("fitting %d samples of %d receivers", len(survey.places_m), len(survey.receivers))
    result = calibrating.calibrate(survey)
    flags = [r.flag or "" for r in result.calibration.receivers]
    if not survey.follows_distance() or 2 * sum("misplaced" in flag for flag in flags) > len(flags):
        log.warning(
            "most receivers' readings do not fit the transmitter's places, so this calibration is "
            "likely wrong; check the track's time zone, or the sample numbers, and the positions"
        )
    replace_text(out, result.calibration.model_dump_json(indent=1) + "\n")

    rows = [
        {
            "receiver": r.name + " (moves)" * (r.place_m is None),
            "SNR at 1 km dB": round(r.gain_db, 1) if r.floor_seen else None,
            "exponent": round(r.exponent, 2),
            "shadowing dB": round(r.shadowing_db, 1),
            "floor dB": r.floor_db if r.floor_seen else None,
            "ppm": r.tuning_ppm,
        }
        for r in result.calibration.receivers
    ]
    print(Table("receivers", "", rows).markdown(), end="\n\n")
    for name in survey.receivers:
        fitted = result.calibration.named(name)
        if flag := fitted.flag if fitted else "has too few readings, and is left out":
            print(f"Receiver '{name}' {flag}.")
    if len(errors_m := result.errors_m):
        print(
            f"Cross-validated error, in {metres(result.block_m)} m blocks left out: "
            f"median {metres(np.median(errors_m))} m, mean {metres(errors_m.mean())} m, "
            f"nine in ten within {metres(np.quantile(errors_m, 0.9))} m."
        )
        if result.counted:
            shares = "{:.0%}, {:.0%} and {:.0%}".format(*result.counted)
            print(f"One, two and three transmitters are counted right {shares} of the time.")
    else:
        print(
            "The survey covers too little ground to cross-validate, so gains are rough and radii wide."
        )
    draw_coverage(plot, result, survey.places_m)
    print(f"Wrote {out} and {plot}.")


def _read_survey(
    readings: Path,
    transmitters: Path | None,
    freq: float | None,
    beacon: tuple[float, float] | None,
) -> Survey:
    from semsense.fusion.report_log import is_log, logged_site
    from semsense.inputs import lay_out
    from semsense.sheets import reading
    from semsense.survey.fitting import Survey
    from semsense.survey.logged import survey_from_log
    from semsense.survey.tables import read_powers, read_transmitters, without_false_silence
    from semsense.survey.walk import read_walk

    if (transmitters is None) == (beacon is None):
        raise click.ClickException(
            "say where the transmitter was: give a TRANSMITTERS file or --beacon, one of the two"
        )
    with reading(readings):
        logged = is_log(readings)
    placed = transmitters or readings
    with reading(placed):
        if transmitters and is_log(transmitters):
            raise click.ClickException(
                f"{transmitters} is no table or track; a report log comes first"
            )
    if not logged:
        table = read_powers(readings)
        if beacon:
            return Survey.from_tables(table, [_beacon(beacon, table.origin)] * len(table.samples))
        listed = read_transmitters(placed, table)
        return Survey.from_tables(table, without_false_silence(placed, table, listed))
    if not freq:
        raise click.ClickException(
            "a report log holds every signal in the band; name the transmitter's with --freq"
        )
    site = logged_site(readings)
    origin = lay_out(site).origin
    where = _beacon(beacon, origin) if beacon else read_walk(placed, origin)
    return survey_from_log(readings, site, freq, where)


def _beacon(pair: tuple[float, float], origin: Origin | None) -> np.ndarray:
    import numpy as np

    if not origin and all(abs(v) <= 180 for v in pair) and any(v != round(v, 2) for v in pair):
        raise click.ClickException("--beacon looks like degrees, and the receivers are in metres")
    try:
        return origin.metres(np.array([pair]), ["--beacon"]) if origin else np.array([pair])
    except ValueError as error:
        raise click.ClickException(str(error)) from None
