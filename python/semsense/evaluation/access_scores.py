"""Replays policies on fixed traffic and packets, and scores them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from semsense.access.catalog import make_policy
from semsense.access.policy import (
    HISTORY,
    NONE,
    SERVICES,
    Observation,
    Policy,
    pick_in_turn,
    serve_queues,
)
from semsense.access.rules import SIMPLE
from semsense.access.simulation import Outcome, Simulation
from semsense.access.small_tacan import SmallTacan
from semsense.access.traffic import LOADS, WARM_UP, Traffic
from semsense.errors import SemsenseError
from semsense.evaluation.findings import percent

SIMPLE_RULES = tuple(SIMPLE)


@dataclass(frozen=True)
class Played:
    """[slots, episodes, users], after the warm-up. A queued user with no grant has failed."""

    service: np.ndarray
    delay: np.ndarray
    clear: np.ndarray
    offered: int
    load: np.ndarray | None

    @classmethod
    def of(
        cls, outcomes: Sequence[Outcome], offered: int, load: np.ndarray | None = None
    ) -> "Played":
        scored = outcomes[WARM_UP - 1 :]
        service, delay, clear = (
            np.array([getattr(o, name) for o in scored]) for name in ("service", "delay", "clear")
        )
        return cls(service, delay, clear, offered, load)

    @classmethod
    def joined(cls, parts: Sequence["Played"]) -> "Played":
        service, delay, clear = (
            np.hstack([getattr(p, name) for p in parts]) for name in ("service", "delay", "clear")
        )
        loads = [part.load for part in parts if part.load is not None]
        return cls(
            service,
            delay,
            clear,
            sum(p.offered for p in parts),
            np.concatenate(loads) if loads else None,
        )

    @property
    def queued(self) -> np.ndarray:
        return self.service != NONE

    def success(self, where: np.ndarray | bool = True) -> float:
        attempts = self.queued & where
        return float((self.clear & attempts).sum() / attempts.sum()) if attempts.any() else np.nan

    def by_episode(self) -> tuple[np.ndarray, np.ndarray]:
        """Deliveries and attempts."""
        return (self.clear & self.queued).sum((0, 2)), self.queued.sum((0, 2))

    def delays(self, where: np.ndarray | bool = True) -> np.ndarray:
        return self.delay[self.clear & self.queued & where]

    def groups(self) -> dict[str, np.ndarray]:
        users = np.arange(self.service.shape[2])
        loads = (
            {}
            if self.load is None
            else {f"load {load}": (self.load == load)[:, None] for load in LOADS}
        )
        return (
            loads
            | {name: self.service == i for i, name in enumerate(SERVICES)}
            | {f"user {u}": users == u for u in users}
        )

    def row(self) -> dict[str, Any]:
        delays = self.delays()
        by_user = [
            self.success(where) for name, where in self.groups().items() if name.startswith("user")
        ]
        return {
            "packet-present %": percent(self.success(), 2),
            "standby %": percent(self.clear.mean(), 2),
            "delivered %": percent(len(delays) / max(self.offered, 1), 2),
            "mean delay": round(delays.mean(), 3) if len(delays) else None,
            "95 % delay": round(np.quantile(delays, 0.95)) if len(delays) else None,
            "user gap": percent(np.ptp(by_user), 2),
        }


def play(policy: Policy, traffic: Traffic, users: int, seed: int) -> Played:
    """The same `seed` gives the same packets, whatever the policy."""
    simulation = Simulation(traffic, users, np.random.default_rng([seed, 1]))
    policy.reset(len(traffic.busy))
    outcomes = []
    while not simulation.over:
        seen = simulation.observe()
        grants = np.asarray(policy.step(seen))
        if (
            grants.shape != seen.service.shape
            or grants.dtype.kind != "i"
            or not NONE <= grants.min() <= grants.max() < seen.busy.shape[1]
        ):
            raise SemsenseError(
                f"a policy must give integers of shape {seen.service.shape}, each a channel or -1"
            )
        outcomes.append(simulation.step(grants))
    return Played.of(outcomes, simulation.offered, traffic.load)


def play_named(name: str, traffic: Traffic, users: int, seed: int) -> Played:
    return play(make_policy(name, traffic.busy.shape[2], users), traffic, users, seed)


def paired(one: Played, other: Played) -> dict[str, Any]:
    """The gain of `one` in points, with a 95 % interval over episodes, and the sign test."""
    residuals, rates = [], []
    for played in (one, other):
        delivered, attempts = played.by_episode()
        residuals.append((delivered - played.success() * attempts) / attempts.mean())
        rates.append(delivered / np.maximum(attempts, 1))
    return gain_row(
        one.success() - other.success(), residuals[0] - residuals[1], rates[0] - rates[1]
    )


def gain_row(gain: float, spread: np.ndarray, signs: np.ndarray) -> dict[str, Any]:
    wins, losses = int((signs > 0).sum()), int((signs < 0).sum())
    margin = (
        scipy.stats.t.ppf(0.975, len(spread) - 1) * scipy.stats.sem(spread)
        if len(spread) > 1
        else np.nan
    )
    return {
        "gain": percent(gain, 2),
        "95 % interval": f"{100 * (gain - margin):.2f} to {100 * (gain + margin):.2f}",
        "wins": wins,
        "losses": losses,
        "sign test p": float(f"{scipy.stats.binomtest(wins, wins + losses).pvalue:.2g}")
        if wins + losses
        else 1.0,
    }


class Genie:
    """The bound: it knows every device's channel and rate, and grants no channel that was just busy."""

    def __init__(self, traffic: Traffic) -> None:
        assert traffic.risk is not None
        self._risk = traffic.risk

    def reset(self, batch: int) -> None:
        self._slot = -1

    def step(self, seen: Observation) -> np.ndarray:
        self._slot += 1
        return serve_queues(np.ascontiguousarray(self._risk[:, self._slot]), seen, self._slot)


class Limited:
    """Our policy with only what the paper's sees: the last 8 slots and, if `in_turn`, one queue."""

    def __init__(self, policy: SmallTacan, in_turn: bool) -> None:
        self._policy, self._in_turn = policy, in_turn

    def reset(self, batch: int) -> None:
        self._recent: deque[Observation] = deque(maxlen=HISTORY)
        self._turn = 0

    def step(self, seen: Observation) -> np.ndarray:
        self._recent.append(seen)
        self._policy.reset(len(seen.busy))
        features = [self._policy.statistics.add(past.busy, past.entropy) for past in self._recent][
            -1
        ]
        risk, self._turn = scipy.special.expit(self._policy.logits(features, 1)), self._turn + 1
        if self._in_turn:
            return pick_in_turn(risk[:, None].repeat(seen.service.shape[1], 1), seen.busy == 0)
        return serve_queues(risk, seen, self._turn)


def without_entropy(traffic: Traffic) -> Traffic:
    return replace(traffic, entropy=None)
