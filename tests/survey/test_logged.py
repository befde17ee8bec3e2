"""Calibrating from the fusion node's own log, and fusing that again."""

import contextlib
import random
from dataclasses import replace

import numpy as np
import pytest

import semsense
import support
import towns
from semsense.cli import main
from semsense.errors import SemsenseError
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.node import FusionNode
from semsense.fusion.report_log import LogWriter, read_log
from semsense.geo import Origin
from semsense.locating.calibration import Calibration
from semsense.simulate.air import Air, Town
from semsense.simulate.demo_town import RECEIVERS
from semsense.simulate.site import field_site
from semsense.site import Site
from semsense.survey.walk import read_walk
from support import json_lines, write_site

ORIGIN, START_S, STEPS = Origin(lat=51.47, lon=0.0), 1_800_000_000, 60
PLACES = 1000 + np.linspace(100, 800, STEPS)[:, None] * np.array(
    [(np.cos(t), np.sin(t)) for t in np.linspace(0, 16, STEPS)]
)
GAINS_DB, PPM = np.array([9, -7, 0, 6, -9, 3]), np.array([0, 30, -22, 0, 0, 45])
SETTINGS = field_site(RECEIVERS[:6], "synthetic:") | {
    "band": {"center_hz": 450e6, "sample_rate": 1.6e6},
    "origin": ORIGIN.model_dump(),
    "radio": {"gain_db": 28},
}


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    """A log of a walk, a second a step, past receivers with unequal antennas and poor crystals."""
    folder, site = tmp_path_factory.mktemp("walk"), Site.model_validate(SETTINGS).replayed()
    log = LogWriter(folder / "log", Site.model_validate(SETTINGS), "refuse")
    node, receivers = FusionNode(site, log), [semsense.Receiver(site, name) for name in site.names]
    for step, place in enumerate(PLACES):
        for r, receiver in enumerate(receivers):
            walker = towns.station(1, 240e3, "QPSK", 28 + GAINS_DB[r], tuple(place))
            other = towns.station(2, -720e3, "QPSK", 23, tuple(RECEIVERS[r] + (0, 1000)))
            flaws = [replace(towns.USUAL, ppm=PPM[r], bits=None, noise_dbfs=-70, passband=2)]
            air = Air(
                Town(
                    r,
                    RECEIVERS[r : r + 1],
                    [walker, other],
                    flaws,
                    1.6e6,
                    shadowing_db=0,
                    fading_db=0,
                    echo=0,
                )
            )
            receiver.set_time(START_S + step)
            frames = receiver.push(air.heard(0, step).iq)
            list(node.push(frames, 0))
    node.flush(0)
    log.close()
    support.write_gpx(folder / "walk.gpx", ORIGIN, PLACES)
    assert (
        main(
            [
                "calibrate",
                str(folder / "log"),
                str(folder / "walk.gpx"),
                "--freq",
                "450.24M",
                "--out",
                str(folder / "cal"),
            ]
        )
        == 0
    )
    return folder


def fused(walked, tmp_path, capsys, **changes):
    capsys.readouterr()
    assert (
        main(
            [
                "fuse",
                str(write_site(tmp_path, SETTINGS | changes)),
                "--from-log",
                str(walked / "log"),
            ]
        )
        == 0
    )
    return [line for line in json_lines(capsys.readouterr().out) if line["receivers"]]


def test_a_walk_gives_gains_and_tuning_errors(walked):
    receivers = Calibration.load(walked / "cal").receivers
    gains_db = np.array([r.gain_db for r in receivers])
    np.testing.assert_allclose(gains_db - gains_db.mean(), GAINS_DB - GAINS_DB.mean(), atol=1.5)
    np.testing.assert_allclose([r.tuning_ppm for r in receivers], PPM, atol=4)


def test_a_wild_gps_fix_is_left_out_and_named_by_its_time(walked, tmp_path, caplog):
    places_m = PLACES.copy()
    places_m[30] += 60_000
    support.write_gpx(tmp_path / "walk.gpx", ORIGIN, places_m)
    files = walked / "log", tmp_path / "walk.gpx", "--out", tmp_path / "cal"
    assert main(["calibrate", *map(str, files), "--freq", "450.24M"]) == 0
    assert f"2 of {STEPS - 1} samples are left out" in caplog.text  # one on each side of it
    assert "at 2027-01-15 08:00:30" in caplog.text
    wild, usual = (Calibration.load(folder / "cal") for folder in (tmp_path, walked))
    np.testing.assert_allclose([wild.x_m, wild.y_m], [usual.x_m, usual.y_m], atol=50)


def test_fusing_again_with_the_calibration_finds_the_walk(walked, tmp_path, capsys):
    lines = fused(walked, tmp_path, capsys, calibration=str(walked / "cal"))
    assert all(line["calibrated"] and len(line["emitters"]) == 2 for line in lines)
    found = np.array([(line["emitters"][1]["x_m"], line["emitters"][1]["y_m"]) for line in lines])
    assert np.median(np.linalg.norm(found - PLACES, axis=1)) < 80


def test_an_old_log_keeps_the_tuning_that_it_was_made_with(walked, tmp_path, capsys):
    calibration = str(walked / "cal")
    retuned = {
        "receiver": [
            r | {"ppm": float(ppm)} for r, ppm in zip(SETTINGS["receiver"], PPM, strict=True)
        ],
        "band": SETTINGS["band"] | {"center_hz": SETTINGS["band"]["center_hz"] - 48e3},
    }
    before = fused(walked, tmp_path, capsys, calibration=calibration)
    assert fused(walked, tmp_path, capsys, calibration=calibration, **retuned) == before


def test_another_gain_is_named_and_that_receiver_is_uncalibrated(walked, tmp_path, capsys, caplog):
    receivers = [r | {"gain_db": 40} if r["name"] == "rx2" else r for r in SETTINGS["receiver"]]
    lines = fused(
        walked, tmp_path, capsys, calibration=str(walked / "cal"), receiver=receivers[::-1]
    )
    assert lines[0]["uncalibrated"] == ["rx2"]
    assert "'rx2' has a gain of 40 dB, and was calibrated with a gain of 28 dB" in caplog.text


def test_a_beacon_gives_tuning_errors_too(walked, tmp_path):
    assert (
        main(
            [
                "calibrate",
                str(walked / "log"),
                "--beacon",
                "51.479,0.014",
                "--freq",
                "449.28M",
                "--out",
                str(tmp_path / "cal"),
            ]
        )
        == 0
    )
    calibration = Calibration.load(tmp_path / "cal")
    np.testing.assert_allclose([r.tuning_ppm for r in calibration.receivers], PPM, atol=4)
    assert calibration.shadows is None


def test_a_damaged_log_gives_no_wrong_report(walked, tmp_path):
    site, rng, content = (
        Site.model_validate(SETTINGS),
        random.Random(0),
        (walked / "log").read_bytes(),
    )

    def reports(path):
        return {
            (interval, r, signal.tobytes())
            for batch in read_log(path, site, Knowledge(site), 64)
            for interval, found in batch
            for r, report in found.items()
            for signal in report.detections
        }

    whole, read = reports(walked / "log"), 0
    for _ in range(60):
        data = bytearray(content[: rng.randrange(len(content) // 2, len(content))])
        for _ in range(20):
            at = rng.randrange(content.index(b"\n") * (rng.random() < 0.9), len(data))
            data[at : at + rng.randrange(3)] = rng.choice(
                [b" ", b"\n", b"0", b"{", rng.randbytes(2)]
            )
        (tmp_path / "log").write_bytes(data)
        with contextlib.suppress(SemsenseError):
            assert reports(tmp_path / "log") <= whole
            read += 1
    assert read > 40


@pytest.mark.parametrize(
    "time",
    [
        "2027-01-15T08:00:0{}Z",
        "15.01.2027 08:00:0{}",
        "2027-01-15 09:00:0{}+01:00",
        "180000000{}",
        "1/15/2027 8:00:0{} AM",
    ],
)
def test_a_track_may_spell_its_times_as_loggers_do(tmp_path, time):
    (tmp_path / "a.csv").write_text(
        "Time;Latitude;Longitude\n" + "".join(f"{time.format(i)};51,47{i};0\n" for i in (0, 2))
    )
    np.testing.assert_allclose(
        read_walk(tmp_path / "a.csv", ORIGIN).at(START_S + np.array([1.0, 3])),
        [(0, 111.3), (np.nan, np.nan)],
        atol=0.2,
    )


@pytest.mark.parametrize(
    "time", ["01/02/2027 08:00:00", "08:00:00", "2027-01-15 08:00", "2027-01-15 08:00:00 CST"]
)
def test_an_unclear_time_is_refused(tmp_path, time):
    (tmp_path / "a.csv").write_text(f"time,lat,lon\n{time},51.47,0.1\n")
    with pytest.raises(SemsenseError, match="line 2"):
        read_walk(tmp_path / "a.csv", ORIGIN)


def test_the_library_commands_need_no_gnu_radio(walked, tmp_path, spawn):
    code = "import sys; sys.modules['gnuradio'] = None; from semsense.cli import main; exit(main())"
    site = write_site(tmp_path, SETTINGS)
    assert (
        spawn(
            support.SEMSENSE[0],
            "-c",
            code,
            "fuse",
            site,
            "--from-log",
            walked / "log",
            "--out",
            tmp_path / "a",
        ).wait(300)
        == 0
    )
    assert (
        "apt install gnuradio"
        in spawn(support.SEMSENSE[0], "-c", code, "run", site).communicate(timeout=300)[1]
    )
