"""`semsense locate`."""

import logging
import sys
from pathlib import Path

import click

from semsense.cli import options

log = logging.getLogger(__name__)


@options.command("readings.csv --calibration site.cal --out a.jsonl")
@options.path("readings")
@options.file("--calibration", "calibration_file", metavar="CAL")
@options.file("--truth", "truth_file", metavar="TRANSMITTERS", help="score against this table")
@options.file("--geojson", "geojson_file", metavar="F.geojson", help="a point for each emitter")
@options.out
@options.overwrite
def locate(
    readings: Path,
    calibration_file: Path | None,
    truth_file: Path | None,
    geojson_file: Path | None,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Count and locate from a table of powers."""
    from tqdm import tqdm

    from semsense.evaluation.findings import Table
    from semsense.evaluation.tables import score_table
    from semsense.files import check_apart, when_exists
    from semsense.fusion.output import GeoJson, JsonLines
    from semsense.locating.calibration import Calibration
    from semsense.survey.locating import TableLocator
    from semsense.survey.tables import read_powers, read_transmitters, without_false_silence

    exists = when_exists(overwrite)
    check_apart((out, geojson_file), (readings, calibration_file, truth_file))
    out = out or (None if truth_file or geojson_file else Path("-"))
    lines_file = JsonLines(out, exists) if out else None
    geojson = GeoJson(geojson_file, exists) if geojson_file else None
    calibration = Calibration.load(calibration_file) if calibration_file else None
    table = read_powers(readings, calibration.origin if calibration else None)
    if calibration and table.origin and not calibration.origin:
        raise click.ClickException(f"{readings} is in degrees, and the calibration in metres")
    truth = read_transmitters(truth_file, table) if truth_file else None
    if truth and truth_file:  # only for its warning: a score takes its truth as given
        without_false_silence(truth_file, table, truth)
    locator = TableLocator(table, calibration)
    if calibration and not locator.calibrated:
        name, why = next(iter(locator.uncalibrated.items()))
        raise click.ClickException(
            f"{calibration_file} holds for none of the fixed receivers: '{name}' {why}. "
            "Are they named and placed as in the survey?"
        )
    for name, why in locator.uncalibrated.items():
        log.warning("receiver '%s' %s, so it counts as uncalibrated", name, why)
    if not calibration:
        log.warning(
            "with no calibration, positions are rough, and several transmitters mostly count as one"
        )
    if geojson and not locator.origin:
        raise click.ClickException("GeoJSON needs readings in latitude and longitude")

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
