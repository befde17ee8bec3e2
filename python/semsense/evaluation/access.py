"""Our policy beside the simple rules and the genie bound, on the paper's network and on others."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from semsense.access.catalog import DEFAULT, make_policy
from semsense.access.other_traffic import KINDS
from semsense.access.policy import Policy
from semsense.access.published import WrongSize
from semsense.access.small_tacan import SmallTacan
from semsense.access.traffic import Traffic, paper
from semsense.evaluation.access_scores import (
    SIMPLE_RULES,
    Genie,
    Limited,
    Played,
    paired,
    play,
    play_named,
    without_entropy,
)
from semsense.evaluation.findings import Findings, Plot, Table, percent
from semsense.evaluation.running import progress

CHANNELS, USERS = 20, 4
RULE = SIMPLE_RULES[0]
_SIZES = ((2, 1), (4, 1), (8, 2), (64, 8), (256, 32))
_LONG_SLOTS = 2000


def study(seed: int, episodes: int, policy: list[str]) -> Iterator[Findings]:
    rng, names = np.random.default_rng(seed), list(dict.fromkeys([DEFAULT, *policy]))
    traffic = paper(rng, episodes)
    ours = make_policy(DEFAULT, CHANNELS, USERS)
    assert isinstance(ours, SmallTacan)
    runs: dict[str, tuple[Policy, Traffic]] = {
        name: (make_policy(name, CHANNELS, USERS), traffic)
        for name in ("random", "greedy", "current-slot", RULE, *names)
    }
    runs |= {
        f"{DEFAULT}, no entropy": (ours, without_entropy(traffic)),
        f"{DEFAULT}, last 8 slots only": (Limited(ours, in_turn=False), traffic),
        f"{DEFAULT}, last 8 slots, users in turn": (Limited(ours, in_turn=True), traffic),
        "genie bound": (Genie(traffic), traffic),
    }
    played = {
        name: play(player, slots, USERS, seed)
        for name, (player, slots) in progress(list(runs.items()), "policies")
    }
    by_load = load_table(played)
    tables = [
        Table(
            "access",
            f"The paper's network, {episodes} episodes",
            [{"policy": n, **p.row()} for n, p in played.items()],
        ),
        Table(
            "access-paired",
            f"Points over {RULE}, paired by episode",
            [{"policy": n, **paired(played[n], played[RULE])} for n in names],
        ),
        *group_tables("access", played),
    ]
    records = [
        {"policy": name, "episode": i, "delivered": int(delivered), "attempts": int(attempts)}
        for name, result in played.items()
        for i, (delivered, attempts) in enumerate(zip(*result.by_episode(), strict=True))
    ]
    yield Findings(tables, [Plot(by_load, "load", ["packet-present %"], "policy")], records)
    yield from _others(rng, seed, max(episodes // 5, 1), names)


def group_tables(prefix: str, played: dict[str, Played]) -> list[Table]:
    success, delay = [], []
    for name, result in played.items():
        groups = result.groups()
        success.append(
            {"policy": name} | {g: percent(result.success(where), 2) for g, where in groups.items()}
        )
        delays = {g: result.delays(where) for g, where in groups.items()}
        delay.append(
            {"policy": name}
            | {
                g: f"{d.mean():.3f} / {np.quantile(d, 0.95):.0f}" if len(d) else None
                for g, d in delays.items()
            }
        )
    return [
        Table(f"{prefix}-groups", "Packet-present success in %, by load, class and user", success),
        Table(
            f"{prefix}-delays",
            "Mean / 95th-percentile delay in slots, by load, class and user",
            delay,
        ),
    ]


def load_table(played: dict[str, Played]) -> Table:
    rows = [
        {
            "policy": name,
            "load": float(group.split()[1]),
            "packet-present %": percent(result.success(where), 2),
        }
        for name, result in played.items()
        if name != "random"
        for group, where in result.groups().items()
        if group.startswith("load")
    ]
    return Table("access-load", "Success by primary load", rows)


def compare(traffic: Traffic, users: int, seed: int, names: list[str]) -> dict[str, Any]:
    """Each policy's success, beside that of whichever simple rule does best on this traffic."""
    rules = {name: play_named(name, traffic, users, seed).success() for name in SIMPLE_RULES}
    best = max(rules, key=lambda name: rules[name])
    row: dict[str, Any] = {"best rule": best, "its success %": percent(rules[best], 2)}
    for name in names:
        try:
            row[f"{name} %"] = percent(play_named(name, traffic, users, seed).success(), 2)
        except WrongSize:
            row[f"{name} %"] = None
    return row


def _others(
    rng: np.random.Generator, seed: int, episodes: int, names: list[str]
) -> Iterator[Findings]:
    cases = [(kind, CHANNELS, USERS, slots) for kind in KINDS for slots in (200, _LONG_SLOTS)][1:]
    cases += [("paper", channels, users, 200) for channels, users in _SIZES] + [
        ("trains", 4, 1, _LONG_SLOTS)
    ]
    rows = []
    for kind, channels, users, slots in progress(cases, "other traffic"):
        traffic = KINDS[kind](
            rng, max(1, episodes * 200 * CHANNELS // (slots * channels)), channels, slots
        )
        rows.append(
            {
                "traffic": kind,
                "channels": channels,
                "users": users,
                "slots": slots,
                **compare(traffic, users, seed, names),
            }
        )
        table = Table("access-others", "Packet-present success on other traffic and sizes", rows[:])
        yield Findings([table], interim=True)
