"""Sites of any size, and several transmitters on a channel."""

import numpy as np
import pytest

import support
from semsense.evaluation import hall
from semsense.evaluation.survey import located, scaled
from semsense.evaluation.tables import score_table
from semsense.survey import calibrating
from semsense.survey.fitting import Survey
from semsense.survey.locating import TableLocator
from semsense.survey.tables import read_powers, read_transmitters


@pytest.fixture(autouse=True)
def fewer_counts(monkeypatch):
    monkeypatch.setattr(calibrating, "_COUNTED", (60, 30, 20))


@pytest.mark.parametrize(("campaign", "every"), [("july", 20), ("april", 5)])
def test_the_campus_at_a_fiftieth_and_at_ten_times_its_size(campaign, every):
    """On a part of each table; `semsense evaluate survey` takes the whole.

    One sample is over a point here, so counts are compared by the chance that the true one gets.
    One that is counted otherwise also moves the median by a tenth, so that is taken with no counting.
    """
    folder, parts, scores = support.shared(f"survey/powder-{campaign}"), [], []
    for part, step in (("survey", every), ("check", 8)):
        table = read_powers(folder / f"{part}-readings.csv")
        truth = read_transmitters(folder / f"{part}-transmitters.csv", table)
        parts.append((table.rows(np.arange(0, len(truth), step)), truth[::step]))
    for factor in (1, 1 / 50, 10):
        (walked, places), (check, truth) = (scaled(*part, factor) for part in parts)
        calibration = calibrating.calibrate(Survey.from_tables(walked, places)).calibration
        lines = [line for own in TableLocator(check, calibration).lines() for line in own]
        right = np.mean(
            [
                line["count_chances"][len(true) - 1]
                for line, true in zip(lines, truth, strict=True)
                if len(true) and line["emitters"]
            ]
        )
        counted, alone = (
            next(
                row
                for row in score_table(found, truth, (calibration.x_m, calibration.y_m))
                if row["transmitters"] == "1"
            )
            for found in ([line["emitters"] for line in lines], located(check, calibration, False))
        )
        errors_m = counted["mean m"], alone["median m"], alone["mean m"]
        scores.append((100 * right, *np.divide(errors_m, factor)))
    for right, *errors_m in scores[1:]:
        assert right == pytest.approx(scores[0][0], abs=2)
        assert errors_m == pytest.approx(scores[0][1:], rel=0.05)


def test_a_hall_with_no_silent_sample_counts_up_to_three():
    found, truth = hall.play(0, 25)
    one, two, three, every = score_table(found, truth, ((0, hall.SIDE_M),) * 2)
    assert (
        one["count right %"] >= 85 and two["count right %"] >= 65 and three["count right %"] >= 40
    )
    assert one["median m"] < 1.6 and every["within radius %"] > 80


def test_a_count_that_is_not_settled_has_odds_and_a_wider_radius():
    made = hall.Hall(1)
    walked = list(made.grid_m[:, None])
    calibration = calibrating.calibrate(
        Survey.from_tables(made.table(walked, 0), walked)
    ).calibration
    # Pairs from one place to far apart; and silence.
    pairs = [16 + np.array([(-half, 0), (half, 0)]) for half in np.linspace(0, 12, 25)]
    table = made.table([*pairs, np.empty((0, 2))])
    *lines, silent = (line for own in TableLocator(table, calibration).lines() for line in own)
    chances = np.array([line["count_chances"] for line in lines])
    assert silent["emitters"] == [] and np.allclose(chances.sum(1), 1, atol=0.01)
    assert [len(line["emitters"]) for line in lines] == (chances.argmax(1) + 1).tolist()
    assert chances[:3, 0].mean() > 0.5 > 0.1 > chances[-8:, 0].mean()
    assert (chances.max(1) < 0.8).sum() >= 3

    locator = TableLocator(table, calibration, counting=False)
    alone = [line["emitters"][0] for own in locator.lines() for line in own]
    wider = [
        line["emitters"][0]["radius_m"] / own["radius_m"]
        for line, own in zip(lines, alone, strict=False)
        if 0.5 < line["count_chances"][0] < 0.8
    ]
    assert min(wider) >= 1 and np.mean(wider) > 1.05
