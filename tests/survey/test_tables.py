import json
import re
from pathlib import Path

import numpy as np
import pytest

import support
from semsense.cli import main
from semsense.errors import SemsenseError
from semsense.geo import Origin
from semsense.locating.calibration import Calibration
from semsense.simulate.scenes import path_gain_db
from semsense.survey.locating import TableLocator
from semsense.survey.tables import read_powers
from support import json_lines

CLEAN = "sample,receiver,x_m,y_m,power_db\n1,a,1200.5,0,-70.25\n1,b,0,90,-80\n2,a,1200.5,0,-71\n"
RECEIVERS = np.array([(x, y) for x in (100, 700, 1300) for y in (100, 700, 1300)], float)
GAINS_DB = np.random.default_rng(1).uniform(-25, 25, 9)
ORIGIN = Origin(lat=40.76, lon=-111.84)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffSurvey of May\r\n\r\n"
        + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n;;;;\r\n"),
        "Power (dB)\tX (m)\tY (m)\tReceiver\tSample\tnote\n"
        '−70.25\t"1,200.5"\t0\ta\t1.0\n-80\t0\t90\tb\t1\tok\n-71\t1200.5\t0\tA\t2\n',
        CLEAN + CLEAN + "2,b,0,90,n/a\n",
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, text):
    (tmp_path / "a").write_text(CLEAN)
    (tmp_path / "b").write_text(text, newline="")
    np.testing.assert_equal(vars(read_powers(tmp_path / "b")), vars(read_powers(tmp_path / "a")))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("power_db", "level"), "no column power_db"),
        (CLEAN.replace("-80", "loud"), "line 3: 'loud'"),
        (CLEAN + "1,b,0,90,-81\n", "two readings in sample 1"),
        (CLEAN.replace("1200.5", '"1,200"'), "decimal mark"),
        (CLEAN.replace("x_m,y_m", "lat,lon").replace("1200.5", "-111.8"), "look swapped"),
        (CLEAN[:33], "no readings"),
        (re.sub(r"-(\d+)\S*", r"\1e-11", CLEAN), "milliwatts"),
    ],
)
def test_a_bad_table_is_named(tmp_path, text, words):
    (tmp_path / "a").write_text(text)
    with pytest.raises(SemsenseError, match=words):
        read_powers(tmp_path / "a")


def write_tables(stem, counts, seed, change=lambda r, at, snr_db: (at, snr_db), power_db=0):
    """A site in degrees with unequal gains, a noise floor and smooth shadows."""
    rng, waves = (
        np.random.default_rng(seed),
        np.random.default_rng(0).normal(0, 1 / 200, (9, 12, 2)),
    )
    readings, truth = ["sample,receiver,lat,lon,power_db"], ["sample,lat,lon"]
    for sample, count in enumerate(counts):
        places = (
            rng.uniform(0, 1400, (count, 2))
            if count < 2
            else rng.uniform(0, 300, (2, 2)) + np.array([[0], [1100]])
        )
        truth += ["{},{lat},{lon}".format(sample, **ORIGIN.degrees(*place)) for place in places]
        for r, at in enumerate(RECEIVERS):
            shadow_db = 2.5 * np.sin(places @ waves[r].T + np.arange(12)).sum(1) + rng.normal(
                0, 1.5, count
            )
            at, snr_db = change(
                r, at, 12 + power_db + path_gain_db(np.linalg.norm(places - at, axis=1)) + shadow_db
            )
            level_db = (
                10 * np.log10(1 + (10 ** (snr_db / 10)).sum())
                + GAINS_DB[r]
                - 90
                + rng.normal(0, 0.4)
            )
            readings.append(
                "{},r{},{lat},{lon},{:.2f}".format(sample, r, level_db, **ORIGIN.degrees(*at))
            )
    paths = stem.with_suffix(".readings"), stem.with_suffix(".truth")
    for path, rows in zip(paths, (readings, truth), strict=True):
        path.write_text("\n".join(rows))
    return tuple(map(str, paths))


@pytest.fixture(scope="module")
def calibration(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    assert (
        main(
            [
                "calibrate",
                *write_tables(folder / "s", [0] * 5 + [1] * 300, 1),
                "--out",
                str(folder / "site.cal"),
            ]
        )
        == 0
    )
    assert (folder / "site-coverage.png").stat().st_size > 10_000
    return folder / "site.cal"


@pytest.mark.parametrize("power_db", [0, 10, -10])
def test_the_surveys_power_is_expected_only_where_a_table_bears_it_out(
    calibration, tmp_path, power_db
):
    fitted = Calibration.load(calibration)
    readings, _ = write_tables(tmp_path / "c", [1] * 30, 2, power_db=power_db)
    locator = TableLocator(read_powers(Path(readings), fitted.origin), fitted)
    assert bool(locator.prior.usual_db) == (power_db == 0)


def test_a_calibration_counts_and_locates_at_another_power(calibration, tmp_path, capsys):
    tables = write_tables(tmp_path / "c", [0] * 10 + [1] * 100, 2, power_db=12)
    found = support.located(
        capsys,
        tables,
        "--calibration",
        calibration,
        "--out",
        tmp_path / "out",
        "--geojson",
        tmp_path / "geo",
    )
    blind = support.located(capsys, tables, "--out", tmp_path / "blind")
    assert found["0"][0] == 100 and found["1"][0] > 80 and found["1"][3] > 75
    assert found["1"][1] < blind["1"][1] / 2 and blind["1"][3] > 80
    assert [json_lines((tmp_path / n).read_text())[0]["calibrated"] for n in ("out", "blind")] == [
        True,
        False,
    ]
    assert json.loads((tmp_path / "geo").read_text())["features"][0]["geometry"][
        "coordinates"
    ] == pytest.approx([-111.83, 40.766], abs=0.02)


def test_two_transmitters_far_apart_are_two(calibration, tmp_path, capsys):
    right, median_m, *_ = support.located(
        capsys, write_tables(tmp_path / "c", [2] * 40, 3), "--calibration", calibration
    )["2"]
    assert right > 70 and median_m < 200


def test_a_moved_receiver_counts_as_uncalibrated(calibration, tmp_path, capsys, caplog):
    tables = write_tables(
        tmp_path / "c", [1] * 20, 4, lambda r, at, snr_db: (at + 300 * (r == 4), snr_db)
    )
    assert (
        support.located(capsys, tables, "--calibration", calibration, "--out", tmp_path / "out")[
            "1"
        ][1]
        < 150
    )
    assert "'r4' is 424 m from where" in caplog.text
    assert json_lines((tmp_path / "out").read_text())[0]["uncalibrated"] == ["r4"]


def test_deaf_and_misplaced_receivers_are_flagged(tmp_path):
    tables = write_tables(
        tmp_path / "s",
        [0] * 5 + [1] * 200,
        5,
        lambda r, at, snr_db: (at + 1000 * (r == 0), snr_db - 70 * (r == 3)),
    )
    assert main(["calibrate", *tables, "--out", str(tmp_path / "cal")]) == 0
    flags = {
        r.name: r.flag.split(":")[0] for r in Calibration.load(tmp_path / "cal").receivers if r.flag
    }
    assert flags == {"r0": "looks misplaced", "r3": "looks deaf"}
    assert main(["calibrate", *tables, "--out", str(tmp_path / "cal")]) == 1


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 2', '"format": 3', "format"),
        ('"values": "', '"values": "AAAA', "damaged"),
        ("{", "", "not JSON"),
    ],
)
def test_a_bad_calibration_is_named(calibration, tmp_path, old, new, words):
    (tmp_path / "cal").write_text(calibration.read_text().replace(old, new, 1))
    with pytest.raises(SemsenseError, match=words):
        Calibration.load(tmp_path / "cal")
