import inspect

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import semsense.access.gym  # noqa: F401
from semsense.access import Controller
from semsense.access.catalog import RULES
from semsense.access.scheduler import Scheduler
from semsense.access.statistics import Statistics
from semsense.errors import SemsenseError
from semsense.sensing.occupancy import ChannelState

PACKET = ("embb", 1)


class Reckless:
    """Asks for channel 1 for everyone."""

    def __init__(self, channels, users):
        pass

    def reset(self, batch):
        pass

    def step(self, seen):
        return np.ones(seen.service.shape, int)


def play(controller, rng, slots=15):
    for _ in range(slots):
        busy = rng.choice([True, False, False, None], controller.channels).tolist()
        queues = [
            ("urllc", int(rng.integers(9))) if rng.random() < 0.6 else None
            for _ in range(controller.users)
        ]
        yield busy, queues, controller.step(busy, queues, rng.random(controller.channels))


@settings(max_examples=15)
@given(st.integers(2, 256), st.integers(1, 32), st.sampled_from([0, 0.1]))
def test_every_queued_user_gets_its_own_idle_channel_while_they_last(channels, users, cost):
    for busy, queues, grants in play(
        Controller(channels, users, exclude=[0], switch_cost=cost), np.random.default_rng(0)
    ):
        given_out = [g for g in grants if g is not None]
        idle = {c for c in range(1, channels) if busy[c] is False}
        assert (
            len(set(given_out))
            == len(given_out)
            == min(len(idle), sum(q is not None for q in queues))
        )
        assert set(given_out) <= idle
        assert all(
            grant is None for grant, queue in zip(grants, queues, strict=True) if queue is None
        )


@pytest.mark.parametrize("policy", [*RULES, "tacan-paper", "ppo-mlp", "own:Reckless"])
def test_no_policy_can_break_the_guarantees(policy, tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text("import numpy as np\n" + inspect.getsource(Reckless))
    monkeypatch.chdir(tmp_path)
    slots = list(play(Controller(20, 4, policy=policy), np.random.default_rng(0)))
    for busy, _, grants in slots:
        given_out = [g for g in grants if g is not None]
        assert len(set(given_out)) == len(given_out)
        assert all(busy[g] is False for g in given_out)
    assert any(g is not None for *_, grants in slots for g in grants)


def test_reset_forgets_everything():
    controller = Controller(20, 4)
    first = list(play(controller, np.random.default_rng(0)))
    controller.reset()
    assert list(play(controller, np.random.default_rng(0))) == first


def test_it_follows_a_band_that_changes():
    controller, rng = Controller(2, 1), np.random.default_rng(0)
    for noisy, slots in ((0, 3000), (1, 60)):
        for _ in range(slots):
            controller.step((np.arange(2) == noisy) & (rng.random() < 0.3), [None])
        assert controller.step([False, False], [PACKET]) == [1 - noisy]


def test_the_most_urgent_packet_gets_the_last_channel():
    assert Controller(2, 3).step([True, False], [("mmtc", 2), ("URLLC", 2), None]) == [
        None,
        1,
        None,
    ]


def test_a_switching_cost_keeps_users_in_place():
    def switches(cost):
        controller, rng = Controller(10, 1, switch_cost=cost), np.random.default_rng(0)
        return np.count_nonzero(
            np.diff([controller.step(rng.random(10) < 0.02, [PACKET])[0] for _ in range(300)])
        )

    assert switches(0.2) < min(15, switches(0) / 2)


def test_a_slot_that_was_not_sensed_teaches_nothing():
    def rates(states):
        statistics = Statistics(1, 1)
        return [statistics.add(np.int8([[s]]), np.float32([[np.nan]])) for s in states][-1][
            0, 0, 8:20
        ]

    assert np.array_equal(rates([0, 0, 1, *[-1] * 50]), rates([0, 0, 1]))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([False], [None]), "1 entries for 2 channels"),
        (([False, "idle"], [None]), "True, False or None"),
        (([False, 0.4], [None]), "True, False or None"),
        (([False, False], []), "0 entries for 1 users"),
        (([False, False], [("voice", 1)]), "urllc, mmtc, embb"),
        (([False, False], [("embb", -1)]), "delay_slots"),
        (([False, False], [None], [0.5, 3]), "from 0 to 1"),
    ],
)
def test_bad_input_is_named(arguments, words):
    with pytest.raises(ValueError, match=words):
        Controller(2, 1).step(*arguments)


def test_unknown_and_misfitting_policies_are_named():
    for policy, words in [
        ("best", "no policy 'best'"),
        ("tacan-paper", "only 20 channels"),
        ("no:Such", "cannot load"),
        ("compact", "no policy"),
    ]:
        with pytest.raises(SemsenseError, match=words):
            Controller(5, 1, policy)


def state(slot, *busy):
    return ChannelState(slot, np.int8(busy), np.zeros(len(busy)), np.zeros(len(busy)))


def scheduler(sense_s):
    made = Scheduler(Controller(2, 1), np.array([1e6, 2e6]), 0.1, sense_s)
    made.set_queues({"user": 0, "service": "urllc", "delay_slots": 1})
    return made


def test_a_grant_is_timed_around_the_quiet_part_and_a_late_one_is_dropped():
    timed = scheduler(0.02)
    (grant,) = timed.decide(state(100, 1, 0), now_s=10.03).grants
    assert (grant.freq_hz, grant.sensed_s, grant.start_s, grant.expiry_s) == (
        2e6,
        10.02,
        10.12,
        10.2,
    )
    assert timed.decide(state(101, 0, 0), now_s=10.23).grants == []
    assert timed.decide(state(99, 0, 0), now_s=9.0).grants == []
    assert timed.decide(state(9999, 0, 0), now_s=10.3).grants == []
    assert timed.decide(state(103, 0, 0), now_s=10.33).grants
    assert (timed.late, timed.untimely) == (1, 2)


def test_with_no_quiet_part_a_users_own_channel_is_unknown():
    deaf = scheduler(None)
    assert [len(deaf.decide(state(slot, 1, 0)).grants) for slot in range(4)] == [1, 0, 1, 0]


def test_the_gymnasium_environment():
    env = gymnasium.make("semsense/Access-v0")
    check_env(env.unwrapped, skip_render_check=True)
    (seen, _), over, infos = env.reset(seed=1), False, []
    while not over:
        seen, _, _, over, info = env.step(seen["busy"].sum(1).argsort(kind="stable")[:4])
        infos.append(info)
    assert len(infos) == 200
    assert sum(i["delivered"].sum() for i in infos) / sum(i["queued"].sum() for i in infos) > 0.75
