"""A surveyed site: fitted on `survey-*` alone, and scored on `check-*`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from semsense.evaluation.findings import Findings, Plot, Table
from semsense.evaluation.fingerprints import nearest_places
from semsense.evaluation.running import progress
from semsense.evaluation.tables import score_table
from semsense.fusion.detection_decoder import DetectionDecoder
from semsense.fusion.interpreter import in_band
from semsense.fusion.knowledge import Knowledge
from semsense.inputs import open_model
from semsense.locating import placer
from semsense.locating.calibration import Calibration
from semsense.receiver.detector import Detector
from semsense.receiver.features import FeatureExtractor
from semsense.report import detections as payload
from semsense.simulate import demo_town
from semsense.simulate.air import Air, Town
from semsense.simulate.site import field_site
from semsense.simulate.station import Station
from semsense.site import Site
from semsense.survey.calibrating import calibrate
from semsense.survey.fitting import Survey, fit
from semsense.survey.locating import TableLocator
from semsense.survey.tables import PowerTable, read_powers, read_transmitters
from semsense.values import Line, Span

_RATE, _CHANNEL_HZ, _WIDTH_HZ = 250e3, 40e3, 11e3
_FACTORS = 0.02, 10
# Draws that are pooled. One says little: which readings are lost, or where a spur lies, is luck.
_WALKS, ERASURES, RADIOS = 3, 10, 4

# A table, and the true places of each of its samples' transmitters.
Labelled = tuple[PowerTable, list[np.ndarray]]


def study(seed: int, folder: Path, samples: int | None = None) -> Iterator[Findings]:
    (walked, places), (check, truth) = (_thinned(*part, samples) for part in read(folder))
    (calibration,) = (
        calibrate(survey).calibration
        for survey in progress([Survey.from_tables(walked, places)], "calibrating")
    )
    bounds_m, rng = (calibration.x_m, calibration.y_m), np.random.default_rng(seed)

    def single(found: list[list[Line] | None], repeats: int = 1) -> Line:
        (row,) = (
            r for r in score_table(found, truth * repeats, bounds_m) if r["transmitters"] == "1"
        )
        return {key: row[key] for key in ("median m", "mean m")}

    headline = [
        {"calibrated": name, **row}
        for name, fitted in progress((("yes", calibration), ("no", None)), "the check set")
        for row in score_table(located(check, fitted), truth, bounds_m)
    ]
    yield Findings([Table("survey", f"The check set of {folder.name}", headline)])

    resized = [
        {"coordinates times": factor, **row}
        for factor in progress(_FACTORS, "other sizes")
        for row in scores_resized((walked, places), (check, truth), factor)
    ]
    yield Findings([Table("survey-resized", "The same site at other sizes", resized)])

    # The rest is for samples that are known to have one transmitter.
    check, truth = singles(check, truth)
    placed = partial(located, counting=False)
    whole = single(placed(check, calibration))
    known, known_m = singles(walked, places)
    plain = [
        {
            "by": f"the nearest {count} of the survey",
            **single([[{"x_m": x_m, "y_m": y_m, "radius_m": 0}] for x_m, y_m in found_m.tolist()]),
        }
        for count, found_m in nearest_places(known, np.vstack(known_m), check).items()
    ]
    beside = [{"by": "the calibration", **whole}, *plain]
    yield Findings([Table("survey-baseline", "Beside fingerprints, one transmitter", beside)])

    erased = [{"erased": 0, "site": folder.name, **whole}] + [
        {
            "erased": share,
            "site": folder.name,
            **single(placed(with_erasures(check, share, seed), calibration), ERASURES),
        }
        for share in progress((0.3, 0.5), "erasures")
    ]
    yield _curve("erased", Table("survey-erasure", "Readings erased, one transmitter", erased))

    sizes = []
    for size in (50, 200, 600):
        if size < len(places):
            found = []
            for _ in progress(range(_WALKS), f"surveys of {size} points"):
                rows = np.sort(rng.choice(len(places), size, False))
                survey = Survey.from_tables(walked.rows(rows), [places[i] for i in rows])
                found += placed(check, fit(survey)[0])
            sizes.append({"survey points": size, "site": folder.name, **single(found, _WALKS)})
    sizes.append({"survey points": len(places), "site": folder.name, **whole})
    yield _curve(
        "survey points", Table("survey-size", "Size of the survey, one transmitter", sizes)
    )

    still = fixed_only(check, calibration)
    played = [
        {"from": "the table", **single(placed(still, calibration))},
        {"from": "IQ, through field", **single(play(still, calibration, seed), RADIOS)},
    ]
    yield Findings([Table("survey-iq", "The fixed receivers only", played)])


def read(folder: Path) -> tuple[Labelled, Labelled]:
    """The survey, and the check set."""
    walked = read_powers(folder / "survey-readings.csv")
    check = read_powers(folder / "check-readings.csv", walked.origin)
    return (
        (walked, read_transmitters(folder / "survey-transmitters.csv", walked)),
        (check, read_transmitters(folder / "check-transmitters.csv", check)),
    )


def located(
    table: PowerTable, fitted: Calibration | None, counting: bool = True
) -> list[list[Line] | None]:
    batches = TableLocator(table, fitted, counting).lines()
    return [line["emitters"] for lines in batches for line in lines]


def singles(table: PowerTable, truth: list[np.ndarray]) -> Labelled:
    rows = np.flatnonzero([len(own) == 1 for own in truth])
    return table.rows(rows), [truth[row] for row in rows]


def scores_resized(walked: Labelled, check: Labelled, factor: float) -> list[Line]:
    """Of the same readings, at a site of another size."""
    walked, (table, truth) = (
        (replace(own, receivers_m=own.receivers_m * factor), [xy * factor for xy in places])
        for own, places in (walked, check)
    )
    fitted = calibrate(Survey.from_tables(*walked)).calibration
    return score_table(located(table, fitted), truth, (fitted.x_m, fitted.y_m))


def with_erasures(table: PowerTable, share: float, seed: int) -> PowerTable:
    """The table, ERASURES times over, with this share of its readings lost."""
    table = table.rows(np.tile(np.arange(len(table.samples)), ERASURES))
    lost = np.random.default_rng(seed).random(table.power_db.shape) < share
    return replace(table, power_db=np.where(lost, np.nan, table.power_db))


def fixed_only(table: PowerTable, calibration: Calibration) -> PowerTable:
    fits = map(calibration.named, table.receivers)
    fixed = [r for r, own in enumerate(fits) if own and own.place_m]
    return replace(
        table,
        receivers=[table.receivers[r] for r in fixed],
        power_db=table.power_db[:, fixed],
        receivers_m=table.receivers_m[:, fixed],
    )


def _curve(x: str, table: Table) -> Findings:
    return Findings([table], [Plot(table, x, ("median m", "mean m"), "site")])


def _thinned(table: PowerTable, places: list[np.ndarray], most: int | None) -> Labelled:
    """At most so many samples, spread evenly over the table."""
    count = min(most or len(places), len(places))
    rows = np.arange(count) * len(places) // count
    return table.rows(rows), [places[row] for row in rows]


def play(table: PowerTable, calibration: Calibration, seed: int) -> list[list[Line] | None]:
    """What the fusion node finds in the table, through each of RADIOS sets of radios in turn."""
    sets = np.random.default_rng(seed).integers(1000, size=RADIOS).tolist()
    return [found for radios in sets for found in _play(table, calibration, radios)]


def _play(table: PowerTable, calibration: Calibration, radios: int) -> list[list[Line] | None]:
    """Each reading's power over its floor, as narrowband FM in a cheap receiver's noise."""
    fits = [calibration.named(name) for name in table.receivers]
    count, prior = len(fits), calibration.prior(fits).on_real_air()
    places_m = np.stack([np.arange(count) * 100.0, np.zeros(count)], 1)  # they only have to differ
    site = Site.model_validate(
        field_site(places_m, "") | {"band": {"center_hz": 450e6, "sample_rate": _RATE}}
    )
    model, span, known = open_model(site), Span.around(450e6, _RATE), Knowledge(site)
    extractor = FeatureExtractor(model.manifest.features, _RATE, site.interval_s)
    detectors = [Detector(model.network("encoder"), span, extractor.framing) for _ in fits]
    decoder = DetectionDecoder(model, count)
    flaws = [
        replace(f, bits=None, noise_dbfs=-80) for f in demo_town.cheap_radios(radios, count, _RATE)
    ]
    over_db = table.power_db - [own.floor_db if own else np.nan for own in fits]
    snr_db = 10 * np.log10(np.maximum(10 ** (over_db / 10) - 1, 1e-3))
    found: list[list[Line] | None] = []
    for row in progress(range(len(snr_db)), "playing"):
        reports: dict = {}
        for r in np.flatnonzero(np.isfinite(snr_db[row])).tolist():
            # At 1 km, with no shadow or echo, since the measured powers already hold them.
            station = Station(
                0, 1000, _CHANNEL_HZ, _WIDTH_HZ, snr_db[row, r], "FM speech", row % 16
            )
            air = Air(
                Town(
                    r,
                    np.zeros((1, 2)),
                    [station],
                    flaws[r : r + 1],
                    _RATE,
                    shadowing_db=0,
                    fading_db=0,
                    echo=0,
                )
            )
            (report,) = detectors[r].reports(extractor.push(air.heard(0, row).iq)[1])
            reports[r] = payload.join(
                [payload.unpack(data).report for data in payload.pack(report)]
            )
        (heard,) = decoder.decode([(row, reports)], known)
        sure, placed = heard.table["confidence"] > 0.5, []
        if heard.readings:
            readings = in_band(heard.readings.rows(sure), np.full(sure.sum(), _WIDTH_HZ), _RATE)
            placed = placer.places(prior, table.receivers_m[row], readings)
        found.append([place.to_dict() for place in placed])
    return found
