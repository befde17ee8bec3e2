"""One transmitter on the measured campus, with the whole of each survey and check set."""

import numpy as np
import pytest

import support
from semsense.cli import main
from semsense.evaluation import survey
from semsense.evaluation.fingerprints import nearest_places
from semsense.evaluation.tables import score_table
from semsense.locating.calibration import Calibration

SEED = 2027  # of `semsense evaluate`
# The least % counted right, and the most median and mean error in m; with a calibration, and without.
BOUNDS = {"july": ((96.5, 54, 85), (99.7, 145, 195)), "april": ((95.6, 135, 178), (99.1, 274, 315))}
# The median and mean error in m of release 0.1.0, on the very same draws.
ERASED = {"july": {0.3: (76, 121), 0.5: (106, 170)}, "april": {0.3: (184, 239), 0.5: (257, 307)}}


@pytest.fixture(scope="module", params=BOUNDS)
def campus(request, tmp_path_factory):
    """A campaign, its folder, and the path of its calibration."""
    folder = support.shared(f"survey/powder-{request.param}")
    path = tmp_path_factory.mktemp(request.param) / "cal"
    assert main(["calibrate", *map(str, tables(folder, "survey")), "--out", str(path)]) == 0
    return request.param, folder, path


def tables(folder, part):
    return [folder / f"{part}-{name}.csv" for name in ("readings", "transmitters")]


def errors_m(found, truth, calibration):
    repeats = len(found) // len(truth)
    (row,) = score_table(found, truth * repeats, (calibration.x_m, calibration.y_m))
    return np.array([row["median m"], row["mean m"]])


def test_counts_errors_and_radius(campus, capsys):
    campaign, folder, path = campus
    check = tables(folder, "check")
    fitted = support.located(capsys, check, "--calibration", path)
    for rows, (least, most_median_m, most_mean_m) in zip(
        (fitted, support.located(capsys, check)), BOUNDS[campaign], strict=True
    ):
        right, median_m, mean_m, covered = rows["1"]
        assert right >= least and median_m <= most_median_m and mean_m <= most_mean_m
        assert covered >= 85
    assert fitted["1"][-1] <= 96
    assert campaign == "july" or fitted["2"][0] >= 25


def test_at_a_fiftieth_and_at_ten_times_its_size(campus):
    _, folder, path = campus
    (walked, (check, truth)), fitted = survey.read(folder), Calibration.load(path)
    usual = score_table(survey.located(check, fitted), truth, (fitted.x_m, fitted.y_m))
    for factor in (1 / 50, 10):
        resized = survey.scores_resized(walked, (check, truth), factor)
        for row, own in zip(resized, usual, strict=True):
            assert row["count right %"] == pytest.approx(own["count right %"], abs=2)
            for key in ("median m", "mean m") if row["transmitters"] != "0" else ():
                assert row[key] / factor == pytest.approx(own[key], rel=0.05)


def test_a_calibration_beats_the_best_of_the_fingerprint_baselines(campus):
    _, folder, path = campus
    (walked, places), (check, truth) = (survey.singles(*part) for part in survey.read(folder))
    calibration = Calibration.load(path)
    ours_m = errors_m(survey.located(check, calibration, False), truth, calibration)[1]
    plain_m = min(
        np.linalg.norm(found_m - np.vstack(truth), axis=1).mean()
        for found_m in nearest_places(walked, np.vstack(places), check).values()
    )
    assert ours_m < plain_m < 3 * ours_m


def test_with_readings_erased(campus):
    campaign, folder, path = campus
    (table, truth), calibration = survey.singles(*survey.read(folder)[1]), Calibration.load(path)
    for share, most_m in ERASED[campaign].items():
        found = survey.located(survey.with_erasures(table, share, SEED), calibration, False)
        assert (errors_m(found, truth, calibration) <= most_m).all()


def test_played_as_iq(campus, monkeypatch):
    """July has five times April's samples, so one set of radios must do for it."""
    campaign, folder, path = campus
    (table, truth), calibration = survey.singles(*survey.read(folder)[1]), Calibration.load(path)
    radios, most_m = {"july": (1, (63, 111)), "april": (survey.RADIOS, (202, 246))}[campaign]
    monkeypatch.setattr(survey, "RADIOS", radios)
    found = survey.play(survey.fixed_only(table, calibration), calibration, SEED)
    assert (errors_m(found, truth, calibration) <= most_m).all()
