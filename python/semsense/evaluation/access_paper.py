"""The TACAN paper's tables: frozen policies, each seed on its own held-out trajectories."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from semsense.access.catalog import DEFAULT, make_policy
from semsense.access.policy import Observation, Policy
from semsense.access.published import PublishedPolicy
from semsense.access.traffic import Traffic, paper
from semsense.errors import SemsenseError
from semsense.evaluation.access import CHANNELS, RULE, USERS, group_tables, load_table
from semsense.evaluation.access_scores import Genie, Played, gain_row, play
from semsense.evaluation.findings import Findings, Plot, Table, percent
from semsense.evaluation.running import progress
from semsense.models import shipped

TACAN, MLP = "tacan-paper", "ppo-mlp"


class _Probe:
    """The published TACAN with its history collapsed, or with its attention recorded."""

    def __init__(self, name: str, collapse: bool = False) -> None:
        policy = make_policy(name, CHANNELS, USERS)
        if not isinstance(policy, PublishedPolicy):
            raise SemsenseError(f"'{name}' is not a network of the paper's kind")
        self._policy, self._infer, self._collapse = policy, policy.infer, collapse
        policy.infer = self._spy  # type: ignore[method-assign]
        self.attention: list[np.ndarray] = []

    def reset(self, batch: int) -> None:
        self._policy.reset(batch)

    def step(self, seen: Observation) -> np.ndarray:
        return self._policy.step(seen)

    def _spy(self, views: dict[str, np.ndarray]) -> list[np.ndarray]:
        if self._collapse:
            views = views | {
                k: views[k][..., -1:].repeat(views[k].shape[2], 2) for k in ("busy", "entropy")
            }
        outputs = self._infer(views)
        ranks = views["busy"].sum(2).argsort(1, kind="stable")
        self.attention.append(
            np.take_along_axis(outputs[3], ranks, 1).reshape(-1, USERS, CHANNELS).mean(1)
        )
        return outputs


def study(seed: int, episodes: int, tacan: list[str], mlp: list[str]) -> Iterator[Findings]:
    tacan, mlp = (
        given or [n for n in shipped("access") if n.startswith(stem)]
        for given, stem in ((tacan, TACAN), (mlp, MLP))
    )
    if len(tacan) != len(mlp):
        raise SemsenseError(
            f"give as many --tacan models as --mlp: one for each seed, not {len(tacan)} and {len(mlp)}"
        )
    seeds: list[dict[str, Played]] = []
    ablated: list[dict[str, Played]] = []
    attention: list[np.ndarray] = []
    for number, (ours, theirs) in enumerate(zip(tacan, mlp, strict=True)):
        traffic, packets = paper(np.random.default_rng([seed, number]), episodes), seed + number
        probe = _Probe(ours)
        players: dict[str, Policy] = {
            **{n: make_policy(n, CHANNELS, USERS) for n in ("random", "greedy", "current-slot")},
            MLP: make_policy(theirs, CHANNELS, USERS),
            TACAN: probe,
            **{n: make_policy(n, CHANNELS, USERS) for n in (RULE, DEFAULT)},
            "genie bound": Genie(traffic),
        }
        stage = f"seed {number + 1} of {len(tacan)}"
        played = {
            name: play(players[name], traffic, USERS, packets)
            for name in progress(list(players), f"{stage}, policies")
        }
        seeds.append(played)
        ablated.append(
            {"none": played[TACAN]}
            | {
                name: play(player, changed, USERS, packets)
                for name, player, changed in progress(
                    _ablations(ours, traffic), f"{stage}, ablations"
                )
            }
        )
        attention.append(np.mean(probe.attention, 0))
        yield _findings(seeds, ablated, attention, episodes)


def _findings(
    seeds: list[dict[str, Played]],
    ablated: list[dict[str, Played]],
    attention: list[np.ndarray],
    episodes: int,
) -> Findings:
    """Of the seeds so far."""
    pooled, changed = _pool(seeds), _pool(ablated)
    comparisons = [(TACAN, "greedy"), (TACAN, MLP), (DEFAULT, TACAN)]
    gains = {
        pair: np.array([s[pair[0]].success() - s[pair[1]].success() for s in seeds])
        for pair in comparisons
    }
    weights, load = np.concatenate(attention), np.asarray(pooled[TACAN].load)
    by_rank = Table(
        "attention",
        "The QoS token's attention in the last layer, from the least to the most occupied channel",
        [
            {"load": f"{level:g}", "occupancy rank": rank, "attention": round(float(weight), 4)}
            for level in np.unique(load)
            for rank, weight in enumerate(weights[load == level].mean(0), 1)
        ],
    )
    tables = [
        Table(
            "paper",
            f"{len(seeds)} seeds, each on {episodes * 200} slots",
            [{"policy": n, **p.row()} for n, p in pooled.items()],
        ),
        Table(
            "paper-paired",
            "Points gained, paired by seed",
            [{"policy": a, "over": b, **gain_row(g.mean(), g, g)} for (a, b), g in gains.items()],
        ),
        *group_tables("paper", pooled),
        Table(
            "paper-ablations",
            "Inputs of the published TACAN, changed at test time",
            [
                {
                    "change": name,
                    "standby %": percent(p.clear.mean(), 2),
                    "points lost": percent(changed["none"].clear.mean() - p.clear.mean(), 2),
                }
                for name, p in changed.items()
            ],
        ),
    ]
    plots = [
        Plot(load_table(pooled), "load", ["packet-present %"], "policy"),
        Plot(by_rank, "occupancy rank", ["attention"], "load"),
    ]
    records = [{"seed": len(seeds), "policy": name, **p.row()} for name, p in seeds[-1].items()]
    return Findings(tables, plots, records, interim=True)


def _ablations(name: str, traffic: Traffic) -> list[tuple[str, Policy, Traffic]]:
    flat, policy = np.ones(traffic.busy.shape, np.float32), make_policy(name, CHANNELS, USERS)
    return [
        ("entropy zeroed", policy, replace(traffic, entropy=0 * flat)),
        ("posterior blended to uniform", policy, replace(traffic, entropy=flat)),
        ("history collapsed", _Probe(name, collapse=True), traffic),
    ]


def _pool(seeds: list[dict[str, Played]]) -> dict[str, Played]:
    return {name: Played.joined([played[name] for played in seeds]) for name in seeds[0]}
