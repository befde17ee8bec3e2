"""A surveyed site: fitted on `survey-*` alone, and scored on `check-*`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import trange

from semsense import dsp
from semsense.evaluation.field_set import Ears
from semsense.evaluation.findings import Findings, Plot, Table
from semsense.evaluation.tables import score_table
from semsense.fusion.decoder import Decoder, Line, emitters_of
from semsense.simulate import field
from semsense.simulate.cheap import CheapReceiver
from semsense.simulate.cheap import Path as Echoed
from semsense.simulate.modulations import modulate
from semsense.survey.calibrating import calibrate
from semsense.survey.calibration import Calibration
from semsense.survey.fitting import Survey
from semsense.survey.locating import TableLocator
from semsense.survey.tables import PowerTable, read_powers, read_transmitters

_CHANNEL, _WIDTH = 0.1, 11e3 / field.SAMPLE_RATE
_DRAWS = 3


def study(seed: int, folder: Path) -> Findings:
    walked = read_powers(folder / "survey-readings.csv")
    check = read_powers(folder / "check-readings.csv", walked.origin)
    places, truth = (
        read_transmitters(folder / f"{n}-transmitters.csv", t)
        for n, t in (("survey", walked), ("check", check))
    )
    calibration = calibrate(Survey.from_tables(walked, places)).calibration
    bounds_m, rng = (calibration.x_m, calibration.y_m), np.random.default_rng(seed)

    def located(table: PowerTable, fitted: Calibration | None) -> list[list[Line] | None]:
        return [line["emitters"] for lines in TableLocator(table, fitted).lines() for line in lines]

    def single(found: list[list[Line] | None], repeats: int = 1) -> Line:
        (row,) = (
            r for r in score_table(found, truth * repeats, bounds_m) if r["transmitters"] == "1"
        )
        return {key: row[key] for key in ("count right %", "median m", "mean m", "within radius %")}

    headline = [
        {"calibrated": name, **row}
        for name, fitted in (("yes", calibration), ("no", None))
        for row in score_table(located(check, fitted), truth, bounds_m)
    ]
    erased = []
    for share in (0, 0.3, 0.5):
        thinned = replace(
            check,
            power_db=np.where(rng.random(check.power_db.shape) < share, np.nan, check.power_db),
        )
        erased.append(
            {"erased": share, "site": folder.name, **single(located(thinned, calibration))}
        )
    sizes = []
    for size in (50, 200, 600):
        if size < len(places):
            found = []
            for _ in range(_DRAWS):
                rows = np.sort(rng.choice(len(places), size, False))
                found += located(
                    check,
                    calibrate(
                        Survey.from_tables(walked.rows(rows), [places[i] for i in rows])
                    ).calibration,
                )
            sizes.append({"survey points": size, "site": folder.name, **single(found, _DRAWS)})
    sizes.append(
        {"survey points": len(places), "site": folder.name, **single(located(check, calibration))}
    )

    fixed = [
        r
        for r, name in enumerate(check.receivers)
        if (fit := calibration.named(name)) and fit.place_m
    ]
    still = replace(
        check,
        receivers=[check.receivers[r] for r in fixed],
        power_db=check.power_db[:, fixed],
        receivers_m=check.receivers_m[:, fixed],
    )
    played = [
        {"from": "the table", **single(located(still, calibration))},
        {"from": "IQ, through field", **single(play(still, calibration, rng))},
    ]
    curves = {
        "erased": Table("survey-erasure", "Readings erased, one transmitter", erased),
        "survey points": Table("survey-size", "Size of the survey, one transmitter", sizes),
    }
    tables = [
        Table("survey", f"The check set of {folder.name}", headline),
        *curves.values(),
        Table("survey-iq", "The fixed receivers only", played),
    ]
    return Findings(
        tables, [Plot(table, x, ("median m", "mean m"), "site") for x, table in curves.items()]
    )


def play(
    table: PowerTable, calibration: Calibration, rng: np.random.Generator
) -> list[list[Line] | None]:
    """Each reading's power over its floor, as narrowband FM in a cheap receiver's noise."""
    ears, fits = Ears("field"), [calibration.named(name) for name in table.receivers]
    decoder, prior = Decoder(ears.model, len(fits)), calibration.prior(fits)
    flaws = [replace(CheapReceiver.draw(rng, field.TUNING), noise_figure_db=0) for _ in fits]
    over_db = table.power_db - [fit.floor_db if fit else np.nan for fit in fits]
    snr_db = 10 * np.log10(np.maximum(10 ** (over_db / 10) - 1, 1e-3) * _WIDTH)
    found: list[list[Line] | None] = []
    for row in trange(len(snr_db), desc="playing", disable=None, leave=False):
        signal = dsp.shift(dsp.unit_power(modulate(rng, "FM", field.SAMPLES, _WIDTH)), _CHANNEL)
        alive, latents = (
            np.isfinite(snr_db[row]),
            np.zeros((1, len(fits), ears.quantizer.size), np.float32),
        )
        # The measured powers already hold their multipath.
        heard = [
            flaws[r].hear(rng, field.SAMPLES, [(signal, Echoed(snr_db[row, r]))])
            for r in np.flatnonzero(alive)
        ]
        latents[0, alive] = ears.quantizer.latents(ears.encode(heard))
        separated = decoder.separate(latents, alive[None], table.receivers_m[row], prior)
        found.append(emitters_of(separated, prior, table.receivers_m[row], field.SAMPLE_RATE, 0))
    return found
