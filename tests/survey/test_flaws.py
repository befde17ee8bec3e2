"""Tables as loggers really write them: with codes, wild fixes, rounding and other scales."""

from dataclasses import replace

import numpy as np
import pytest

from semsense.evaluation.hall import Hall
from semsense.evaluation.survey import located
from semsense.survey.fitting import Survey, fit
from semsense.survey.floors import present_floors
from semsense.survey.levels import Noise
from semsense.survey.tables import read_powers

HALL = Hall(5)
WALKED = list(HALL.grid_m[:, None])
SURVEY = HALL.table(WALKED, 0)
TRUTH = HALL.scattered(1, 60)
CHECK = HALL.table(TRUTH)


def fitted(table=SURVEY, places=WALKED):
    return fit(Survey.from_tables(table, places))[0]


def places_m(table, calibration):
    return np.array([(e["x_m"], e["y_m"]) for (e,) in located(table, calibration, False)])


def mean_error_m(table, calibration):
    return np.linalg.norm(places_m(table, calibration) - np.vstack(TRUTH), axis=1).mean()


@pytest.mark.parametrize("code", ["-120", "0", "100"])
def test_a_code_for_no_reading_is_as_an_empty_cell(tmp_path, caplog, code):
    lost = np.random.default_rng(0).random(SURVEY.power_db.shape) < 0.03

    def saved(blank):
        rows = (
            "{},{},{},{},{}\n".format(s, r, blank if lost[s, r] else db, *HALL.receivers_m[r])
            for (s, r), db in np.ndenumerate(SURVEY.power_db.round(1))
        )
        (tmp_path / "a").write_text("sample,receiver,power_db,x_m,y_m\n" + "".join(rows))
        return vars(read_powers(tmp_path / "a"))

    clean = saved("")
    assert not caplog.text
    np.testing.assert_equal(saved(code), clean)
    assert f"{lost.sum()} readings are {code}," in caplog.text


@pytest.mark.parametrize("whose", ["transmitter", "receiver"])
def test_a_wild_fix_is_as_a_sample_that_was_never_taken(caplog, whose):
    others = np.delete(np.arange(len(WALKED)), 44)
    without = fitted(SURVEY.rows(others), [WALKED[k] for k in others])
    assert "far from" not in caplog.text
    places, receivers_m = np.array(WALKED), SURVEY.receivers_m.copy()
    (places if whose == "transmitter" else receivers_m)[44, 0] += 500
    found = fitted(replace(SURVEY, receivers_m=receivers_m), list(places))
    assert "the furthest, sample 44," in caplog.text
    assert (found.x_m, found.y_m) == (without.x_m, without.y_m)
    assert mean_error_m(CHECK, found) == pytest.approx(mean_error_m(CHECK, without), rel=0.03)


def test_powers_in_whole_db_cost_little():
    survey, check = (replace(own, power_db=own.power_db.round()) for own in (SURVEY, CHECK))
    assert mean_error_m(check, fitted(survey)) < 1.25 * mean_error_m(CHECK, fitted())


@pytest.mark.parametrize(
    ("shift_db", "said"), [(30, "another scale"), (-12 * (np.arange(18) == 6), "'rx6' reads 12 dB")]
)
def test_another_scale_is_told_and_corrected(caplog, shift_db, said):
    calibration = fitted()
    usual_m = mean_error_m(CHECK, calibration)
    assert "floor" not in caplog.text
    moved = replace(CHECK, power_db=CHECK.power_db + shift_db)
    assert mean_error_m(moved, calibration) == pytest.approx(usual_m, rel=0.15)
    assert said in caplog.text


def test_a_few_receivers_that_are_equally_loud_are_told_of_and_not_silenced(caplog):
    fitted = Noise(np.full(5, -80.0), np.ones(5))
    floors_db = present_floors(list("abcde"), fitted.floor_db + 15, fitted, np.ones(5, bool))
    assert (floors_db == -80).all() and "'e' stays 15 dB over" in caplog.text


def test_a_transmitter_that_is_always_on_is_not_taken_for_a_floor():
    for place_m in (*HALL.receivers_m[:3] + 1, np.array([16, 16])):
        found_m = places_m(HALL.table([place_m[None]] * 25), fitted())
        assert np.median(np.linalg.norm(found_m - place_m, axis=1)) < 2.5
