import pytest

from semsense.evaluation.scoring import pool, score_scenes

AREA = ((0, 1000), (0, 1000))


def line(interval, *places):
    return {
        "interval": interval,
        "emitters": [{"x_m": x, "y_m": y, "radius_m": 10} for x, y in places],
    }


def test_matches_misses_extras_and_nulls():
    truths = [line(0, (0, 0), (100, 0)), line(1, (500, 800)), line(2, (0, 0)), line(3, (500, 100))]
    lines = [
        line(0, (100, 30), (3, 4)),
        line(1),
        line(2, (900, 900), (0, 0)),
        {"interval": 3, "emitters": None},
    ]
    scenes = score_scenes(lines, truths, AREA)
    assert [s.errors_m for s in scenes] == [[5, 30], [300], [0], [400]]
    assert scenes[2].gospa_m == pytest.approx(200 / 2**0.5)
    total = pool(scenes)
    assert (total.count_right, total.median_m, total.covered) == (0.25, 30, pytest.approx(2 / 3))


def test_unknown_is_not_a_right_count_of_zero():
    assert pool(score_scenes([], [line(0)], AREA)).count_right == 0
