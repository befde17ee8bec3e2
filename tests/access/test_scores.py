import numpy as np
import pytest

from semsense.access.other_traffic import periodic
from semsense.access.simulation import Simulation
from semsense.access.traces import read_trace
from semsense.access.traffic import Traffic, paper
from semsense.evaluation import access_paper, access_radio
from semsense.evaluation.access import compare
from semsense.evaluation.access_scores import paired, play_named
from semsense.evaluation.running import run_study
from semsense.simulate.band import SimulatedBand
from support import shared


@pytest.fixture(scope="module")
def traffic():
    return paper(np.random.default_rng(1), 1500)


@pytest.mark.parametrize(
    ("name", "published"), [("random", 50.26), ("greedy", 89.94), ("current-slot", 88.13)]
)
def test_baselines_land_near_the_paper(traffic, name, published):
    assert 100 * play_named(name, traffic, 4, 1).success() == pytest.approx(published, abs=1.5)


def test_ours_beats_the_paper_and_the_simple_rule(traffic):
    ours = play_named("tacan", traffic, 4, 1)
    assert paired(ours, play_named("onset-rate", traffic, 4, 1))["gain"] >= 0
    row = ours.row()
    assert row["packet-present %"] >= 97.5 and row["mean delay"] <= 1.04 and row["user gap"] < 1


def test_periodic_traffic_halves_the_failures():
    row = compare(periodic(np.random.default_rng(1), 40), 4, 1, ["tacan"])
    assert 100 - row["tacan %"] <= (100 - row["its success %"]) / 2


@pytest.mark.parametrize("name", ["04_load20", "07_load50", "11_load50", "15_load50"])
def test_real_wifi_traces(name):
    busy, _ = read_trace(shared(f"occupancy/waca-config{name}.npz"), -87, 10)
    row = compare(Traffic(np.array([busy] * 8)), 1, 1, ["tacan"])
    assert row["tacan %"] >= row["its success %"] - 0.2


def test_collisions_hits_and_missing_grants_all_fail():
    busy = np.zeros((1, 30, 3), np.int8)
    busy[..., 2] = 1
    simulation = Simulation(Traffic(busy), 5, np.random.default_rng(0))
    outcomes = [simulation.step(np.array([[0, 0, 2, -1, 1]])) for _ in range(29)]
    assert outcomes[-1].clear.tolist() == [[False, False, False, False, True]]
    assert outcomes[-1].hit.tolist() == [[False, False, True, False, False]]
    assert max(o.delay[0, 4] for o in outcomes) == 1 < outcomes[-1].delay[0, 3]


def test_the_loop_through_iq_matches_ideal_sensing():
    band = SimulatedBand(
        np.random.default_rng(0), access_radio.PLAN, access_radio.RATE, access_radio.SAMPLES
    )
    (ideal, _), (radio, harm) = (
        access_radio.run_case(case, band, 0, 4, "tacan") for case in access_radio.CASES[:2]
    )
    assert radio.success() >= ideal.success() - 0.01
    assert harm["most slots to vacate"] <= 2


def test_the_papers_study_is_written_whole(tmp_path):
    tables = run_study(access_paper.study(1, 2, ["tacan-paper"], ["ppo-mlp"]), tmp_path)
    assert {"attention.png", "paper-ablations.csv", "paper-paired.csv"} <= {
        p.name for p in tmp_path.iterdir()
    }
    success = {row["policy"]: row["packet-present %"] for row in tables[0].rows}
    assert min(success["tacan-paper"], success["ppo-mlp"]) > success["random"] + 15
