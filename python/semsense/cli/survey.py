"""`semsense calibrate` and `locate`."""

import argparse
import logging
import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from semsense.errors import SemsenseError
from semsense.evaluation.findings import Table
from semsense.evaluation.tables import score_table
from semsense.files import check_apart, check_format, check_target, replace_text, when_exists
from semsense.fusion.output import GeoJson, JsonLines
from semsense.fusion.report_log import is_log, logged_site
from semsense.geo import Origin
from semsense.inputs import lay_out
from semsense.locating.calibration import Calibration
from semsense.survey import calibrating
from semsense.survey.columns import reading
from semsense.survey.fitting import Survey
from semsense.survey.locating import TableLocator
from semsense.survey.logged import survey_from_log
from semsense.survey.tables import read_powers, read_transmitters, without_false_silence
from semsense.survey.walk import read_walk

log = logging.getLogger(__name__)


def calibrate(args: argparse.Namespace) -> None:
    plot = args.plot or args.out.with_name(f"{args.out.stem}-coverage.png")
    check_apart((args.out, plot), (args.readings, args.transmitters))
    check_format(args.out, ".cal", ".json")
    check_format(plot, ".png")
    for path in (args.out, plot):
        check_target(path, args.overwrite)
    survey = _read_survey(args)
    log.info("fitting %d samples of %d receivers", len(survey.places_m), len(survey.receivers))
    result = calibrating.calibrate(survey)
    flags = [r.flag or "" for r in result.calibration.receivers]
    if not survey.follows_distance() or 2 * sum("misplaced" in flag for flag in flags) > len(flags):
        log.warning(
            "most receivers' readings do not fit the transmitter's places, so this calibration is "
            "likely wrong; check the track's time zone, or the sample numbers, and the positions"
        )
    replace_text(args.out, result.calibration.model_dump_json(indent=1) + "\n")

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
            f"Cross-validated error, in {calibrating.BLOCK_M:.0f} m blocks left out: "
            f"median {np.median(errors_m):.0f} m, "
            f"mean {errors_m.mean():.0f} m, nine in ten within {np.quantile(errors_m, 0.9):.0f} m."
        )
    else:
        print(
            "The survey covers too little ground to cross-validate, so gains are rough and radii wide."
        )
    from semsense.survey.coverage import draw_coverage

    draw_coverage(plot, result, survey.places_m)
    print(f"Wrote {args.out} and {plot}.")


def _read_survey(args: argparse.Namespace) -> Survey:
    if (args.transmitters is None) == (args.beacon is None):
        raise SemsenseError(
            "say where the transmitter was: give a TRANSMITTERS file or --beacon, one of the two"
        )
    with reading(args.readings):
        logged = is_log(args.readings)
    with reading(args.transmitters or args.readings):
        if args.transmitters and is_log(args.transmitters):
            raise SemsenseError(
                f"{args.transmitters} is no table or track; a report log comes first"
            )
    if not logged:
        table = read_powers(args.readings)
        if args.beacon:
            return Survey.from_tables(
                table, [_beacon(args.beacon, table.origin)] * len(table.samples)
            )
        listed = read_transmitters(args.transmitters, table)
        return Survey.from_tables(table, without_false_silence(args.transmitters, table, listed))
    if not args.freq:
        raise SemsenseError(
            "a report log holds every signal in the band; name the transmitter's with --freq"
        )
    site = logged_site(args.readings)
    origin = lay_out(site).origin
    where = _beacon(args.beacon, origin) if args.beacon else read_walk(args.transmitters, origin)
    return survey_from_log(args.readings, site, args.freq, where)


def _beacon(pair: tuple[float, float], origin: Origin | None) -> np.ndarray:
    if not origin and all(abs(v) <= 180 for v in pair) and any(v != round(v, 2) for v in pair):
        raise SemsenseError("--beacon looks like degrees, and the receivers are in metres")
    try:
        return origin.metres(np.array([pair]), ["--beacon"]) if origin else np.array([pair])
    except ValueError as error:
        raise SemsenseError(str(error)) from None


def locate(args: argparse.Namespace) -> None:
    exists = when_exists(args.overwrite)
    check_apart((args.out, args.geojson), (args.readings, args.calibration, args.truth))
    out = args.out or (None if args.truth or args.geojson else Path("-"))
    lines_file = JsonLines(out, exists) if out else None
    geojson = GeoJson(args.geojson, exists) if args.geojson else None
    calibration = Calibration.load(args.calibration) if args.calibration else None
    table = read_powers(args.readings, calibration.origin if calibration else None)
    if calibration and table.origin and not calibration.origin:
        raise SemsenseError(f"{args.readings} is in degrees, and the calibration in metres")
    truth = read_transmitters(args.truth, table) if args.truth else None
    if truth:  # only for its warning: a score takes its truth as given
        without_false_silence(args.truth, table, truth)
    locator = TableLocator(table, calibration)
    if calibration and not locator.calibrated:
        name, why = next(iter(locator.uncalibrated.items()))
        raise SemsenseError(
            f"{args.calibration} holds for none of the fixed receivers: '{name}' {why}. "
            "Are they named and placed as in the survey?"
        )
    for name, why in locator.uncalibrated.items():
        log.warning("receiver '%s' %s, so it counts as uncalibrated", name, why)
    if not calibration:
        log.warning("no calibration was given, so positions are rough")
    if geojson and not locator.origin:
        raise SemsenseError("GeoJSON needs readings in latitude and longitude")

    found = []
    with tqdm(total=len(table.samples), unit=" samples", disable=None, leave=False) as bar:
        for lines in locator.lines():
            if lines_file:
                lines_file.add(lines)
            if geojson:
                geojson.add(
                    {"sample": line["sample"], **e}
                    for line in lines
                    for e in line["emitters"] or ()
                )
            found += [line["emitters"] for line in lines] if truth else []
            bar.update(len(lines))
    for file in filter(None, (lines_file, geojson)):
        file.close()
    if truth and (rows := score_table(found, truth, (locator.prior.x_m, locator.prior.y_m))):
        print(
            Table("score", "", rows).markdown(), file=sys.stderr if str(out) == "-" else sys.stdout
        )
