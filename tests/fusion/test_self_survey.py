"""What the fusion node learns with no survey. Reports are made from levels, with no samples."""

import numpy as np
import pytest

from semsense.evaluation import unsurveyed
from semsense.fusion.fuser import Fuser
from semsense.history import History
from semsense.history.keeper import Keeper
from semsense.locating.calibration import Calibration, FittedReceiver, Setup
from semsense.simulate.demo_town import RECEIVERS
from semsense.simulate.scenes import path_gain_db
from semsense.simulate.site import field_site
from semsense.site import Site
from semsense.values import ALWAYS, DETECTION, Report, Span

SPAN, START = Span.around(450e6, 2.4e6), 18_000_000_000
GAINS_DB = np.array([9, -8, 2, -10, 6, -3, 10, -6], float)
_IN_1_HZ_DB = 10 * np.log10(9e3)


class Band:
    """Stations that each have a channel, a place and shadows."""

    def __init__(self, count, shadowing_db=4):
        self._rng = rng = np.random.default_rng(0)
        self.places_m = rng.uniform(0, 2000, (count, 2))
        self.freqs_hz = 449.1e6 + 1.8e6 * (np.arange(count) + rng.uniform(0.3, 0.7, count)) / count
        apart_m = np.linalg.norm(self.places_m[:, None] - RECEIVERS, axis=2).clip(200)
        self.snr_db = 28 + path_gain_db(apart_m) + rng.normal(0, shadowing_db, apart_m.shape)

    def reports(self, stations, gains_db):
        reports = {}
        for r, gain_db in enumerate(gains_db):
            levels_db = self.snr_db[stations, r] + gain_db + self._rng.normal(0, 0.5, len(stations))
            rows = [
                (freq_hz, 9e3, db + _IN_1_HZ_DB, 0.99, ALWAYS, -np.inf)
                for freq_hz, db in zip(self.freqs_hz[stations], levels_db, strict=True)
                if db > 0
            ]
            reports[r] = Report(SPAN, np.array(rows, DETECTION), len(rows))
        return reports


class Node:
    def __init__(self, history=None, start=START, **settings):
        self.site = Site.model_validate(field_site(RECEIVERS, "") | {"mode": "replay"} | settings)
        self.fuser, self._interval = Fuser(self.site), start
        self.keeper = Keeper(self.site, self.fuser, history)

    def play(self, band, stations, intervals, gains_db=0 * GAINS_DB):
        """Gives the last result."""
        for _ in range(intervals):
            self._interval += 1
            reports = band.reports(np.array(stations), gains_db)
            results = self.keeper.add(self.fuser.results([(self._interval, reports)]))
        return results[-1]

    def meet(self, band, gains_db):
        for first in range(6):
            result = self.play(band, range(first, len(band.places_m), 6), 12, gains_db)
        return result

    def miss_db(self, gains_db):
        return np.std(self.fuser.known.prior.gain_db - gains_db)


def test_unequal_receivers_cost_little_after_300_transmissions():
    sites = [unsurveyed.compare(seed, 8, 300) for seed in range(3)]
    known, learned, ignored = (
        np.hstack([site[name] for site in sites]) for name in ("known", "learned", "ignored")
    )
    assert np.median(learned[0]) < 1.15 * np.median(known[0]) < 0.9 * np.median(ignored[0])
    assert np.mean(learned[0] <= learned[1]) > 0.87


def test_a_node_learns_sensitivities_and_the_history_keeps_them(tmp_path):
    band, node = Band(60), Node(tmp_path / "h.sqlite")
    node.meet(band, GAINS_DB)
    node.keeper.close()
    assert node.miss_db(GAINS_DB) < 2 and 3 < node.fuser.known.prior.shadowing_db < 6
    later = Node(tmp_path / "h.sqlite", START + 10**6)
    later.keeper.close()
    assert later.miss_db(GAINS_DB) < 2
    elsewhere = Node(tmp_path / "h.sqlite", band={"center_hz": 145e6, "sample_rate": 2.4e6})
    elsewhere.keeper.close()
    assert not elsewhere.fuser.known.prior.gain_db.any()


def test_known_stations_teach_more_than_others():
    band, misses_db = Band(4, shadowing_db=1), []
    named = [
        {"name": str(k), "freq_hz": freq_hz, "x_m": x_m, "y_m": y_m}
        for k, (freq_hz, (x_m, y_m)) in enumerate(zip(band.freqs_hz, band.places_m, strict=True))
    ]
    for stations in ([], named):
        node = Node(station=stations, propagation={"shadowing_db": 2})
        node.play(band, range(4), 60, GAINS_DB / 3)
        misses_db.append(node.miss_db(GAINS_DB / 3))
    assert misses_db[1] < 0.8 * misses_db[0]


def test_a_failed_antenna_raises_one_alert_which_its_repair_ends(tmp_path):
    band, node = Band(6), Node(tmp_path / "h.sqlite", alert=[{"when": "health", "hold_s": 1}])
    assert "sensitivity_change_db" not in node.play(band, range(6), 60).notes
    failed = node.play(band, range(6), 150, -60.0 * (np.arange(8) == 3))
    assert list(failed.notes["sensitivity_change_db"]) == ["rx4"]
    assert "sensitivity_change_db" not in node.play(band, range(6), 80).notes
    node.keeper.close()
    (alert,) = History(tmp_path / "h.sqlite").alerts()
    assert alert.receiver == "rx4" and "antenna or cable" in alert.text and "normal" in alert.ending


def test_a_cable_that_was_changed_while_the_node_was_off_is_noticed(tmp_path):
    band, node = Band(6), Node(tmp_path / "h.sqlite")
    node.play(band, range(6), 40)
    node.keeper.close()
    later = Node(tmp_path / "h.sqlite", START + 10**6)
    result = later.play(band, range(6), 40, -7.0 * (np.arange(8) == 5))
    later.keeper.close()
    assert result.notes["sensitivity_change_db"] == {"rx6": pytest.approx(-7, abs=1.5)}


@pytest.mark.parametrize(
    ("center_hz", "shadowing_db", "gains_db", "calibrated", "stale"),
    [
        (440e6, 4, GAINS_DB, True, None),
        (440e6, 10, GAINS_DB, True, "map of shadows"),
        (440e6, 4, -GAINS_DB / 2, True, "sensitivities"),
        (145e6, 4, GAINS_DB, False, None),
    ],
)
def test_a_calibration_carries_within_a_band_until_it_is_stale(
    tmp_path, center_hz, shadowing_db, gains_db, calibrated, stale
):
    fits = [
        FittedReceiver(
            name=f"rx{r + 1}",
            place_m=tuple(RECEIVERS[r]),
            floor_db=None,
            gain_db=28 + GAINS_DB[r],
            exponent=3,
            shadowing_db=3.5,
            setup=Setup(center_hz=center_hz, sample_rate=2.4e6),
        )
        for r in range(8)
    ]
    calibration = Calibration(x_m=(0, 2000), y_m=(0, 2000), receivers=fits)
    (tmp_path / "a.cal").write_text(calibration.model_dump_json())
    result = Node(calibration=str(tmp_path / "a.cal")).meet(Band(60, shadowing_db), gains_db)
    assert result.calibrated is calibrated
    why = result.notes.get("calibration_stale")
    assert stale in why if stale else why is None
