import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import support
from semsense.access.catalog import make_policy
from semsense.access.leader import MOST_BEHIND, Leader
from semsense.access.policy import Observation
from semsense.access.small_tacan import SmallTacan
from semsense.access.traces import read_trace
from semsense.access.traffic import Traffic, paper
from semsense.evaluation.access_scores import SIMPLE_RULES, play, play_named


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(1, 3))
def test_over_any_stretch_it_fails_about_as_seldom_as_the_best_predictor(seed, users, latency):
    rng, leader, slots = np.random.default_rng(seed), Leader(), 300
    # The band changes halfway, and each predictor always ranks the channels in its own way.
    busy = (rng.random((slots, 1, 10)) < rng.random((2, 1, 10)).repeat(slots // 2, 0)).astype(
        np.int8
    )
    risks, queued = rng.random((4, 1, 10)), np.zeros((1, users), int)
    failures, leaders = [], []
    for now, later in zip(busy, busy[latency:], strict=False):
        seen = Observation(now, now * np.nan, now == 0, queued, queued, latency)
        followed, free = leader.follow(risks, seen), np.flatnonzero(now[0] == 0)
        picks = [free[risk[0, free].argsort()[:users]] for risk in (followed, *risks)]
        failures.append([later[0, channels].sum() for channels in picks])
        leaders.append(leader.behind.argmin())
    for start in (0, slots // 2):
        ours, *others = np.sum(failures[start:], 0)
        changes = np.count_nonzero(np.diff(leaders[start:]))
        assert ours <= min(others) + MOST_BEHIND + (changes + 1) * users * latency


def test_a_network_that_is_always_wrong_is_soon_overruled(monkeypatch):
    right = SmallTacan.logits
    monkeypatch.setattr(SmallTacan, "logits", lambda *args: -right(*args))
    traffic = paper(np.random.default_rng(0), 4, slots=1000)
    best = max(play_named(rule, traffic, 4, 0).success() for rule in SIMPLE_RULES)
    assert play(make_policy("tacan", 20, 4), traffic, 4, 0).success() > best - 0.006


@pytest.mark.parametrize("first", [0, 1])
def test_on_real_wi_fi_with_four_users_no_rule_does_better(first):
    files = sorted(support.shared("occupancy").glob("*.npz"))[first:]
    traffic = Traffic(np.hstack([read_trace(f, -87, 10)[0][:3000] for f in files])[None])
    ours, *rules = (play_named(name, traffic, 4, 0).success() for name in ("tacan", *SIMPLE_RULES))
    assert ours >= max(rules)
