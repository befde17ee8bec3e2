"""What `doctor` foresees of a layout of receivers."""

import re

import numpy as np

import support
from semsense.cli import main
from semsense.doctor.placement import check, outlook
from semsense.locating.prior import Prior

PRIOR = Prior((0, 2000), (0, 2000), 3.0, 5.0, (-60, 80))
WEST_M = np.array(
    [(100, 200), (150, 1800), (700, 1000), (300, 900), (800, 300), (750, 1700)], float
)


def test_the_empty_side_of_a_site_is_worst_and_gets_the_next_receiver():
    found = outlook(PRIOR, WEST_M, np.array([PRIOR.x_m, PRIOR.y_m]))
    assert found.errors_m[:, -4:].mean() > 1.5 * found.errors_m[:, 2:6].mean()
    assert found.best_m[0] > 1200 and found.then_m.mean() < 0.85 * found.errors_m.mean()


def test_with_no_area_the_next_receiver_is_among_the_others(tmp_path):
    settings = support.settings(positions=support.SQUARE / 25)
    del settings["area"]
    advice = list(check(support.write_site(tmp_path, settings), None))[1]
    place_m = np.array(re.search(r"x (\S+) m, y (\S+) m", str(advice)).groups(), float)
    assert (np.abs(place_m - 20) < 17).all()


def test_doctor_draws_it_and_overwrites_nothing(tmp_path, capsys):
    site = support.write_site(tmp_path, support.settings())
    command = ["doctor", str(site), "--plot", str(tmp_path / "errors.png")]
    main(command)  # its other checks are of this host
    assert "one more receiver would help most near x" in capsys.readouterr().out
    picture = (tmp_path / "errors.png").read_bytes()
    assert picture.startswith(b"\x89PNG")
    assert main(command) == 1 and (tmp_path / "errors.png").read_bytes() == picture
