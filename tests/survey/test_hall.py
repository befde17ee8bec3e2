"""Several transmitters on a channel, in a hall."""

import numpy as np
import pytest

from semsense.evaluation import hall
from semsense.evaluation.tables import score_table
from semsense.survey import calibrating
from semsense.survey.fitting import Survey
from semsense.survey.locating import TableLocator


@pytest.fixture(autouse=True)
def fewer_counts(monkeypatch):
    monkeypatch.setattr(calibrating, "_COUNTED", (60, 30, 20))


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
