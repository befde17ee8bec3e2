"""Packets over the granted channels, through IQ and the real blocks, under each policy."""

import gc
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pmt
from gnuradio import blocks, semsense  # type: ignore[attr-defined]

from semsense.access.catalog import DEFAULT, make_policy
from semsense.access.policy import SERVICES
from semsense.access.simulation import ARRIVAL_RATE
from semsense.access.traffic import EPISODE, LOAD_SHARES, LOADS, WARM_UP
from semsense.errors import SemsenseError
from semsense.evaluation.findings import Findings, Table, percent
from semsense.evaluation.running import progress
from semsense.simulate.link_flowgraph import PLAN, LinkFlowgraph

PACKET_BYTES = 128  # what one channel carries in a slot, as in the paper
_DRAIN_SLOTS = 25  # after the last packet, for its retries
_RESAMPLES = 2000


@dataclass(frozen=True)
class Case:
    name: str
    policy: str
    amc: bool = False


PAPERS = (
    Case("the paper's TACAN", "tacan-paper"),
    Case("the paper's TACAN, AMC", "tacan-paper", True),
)
BASELINES = (
    *PAPERS,
    Case("best simple rule", "onset-rate"),
    Case("the paper's Greedy", "greedy"),
    Case("random hopping", "random"),
    Case("fixed channels", "fixed"),
)


def study(seed: int, episodes: int, policy: list[str], unaligned: bool) -> Iterator[Findings]:
    own = [Case(name, name) for name in dict.fromkeys([DEFAULT, *policy])]
    for case in own:
        make_policy(case.policy, len(PLAN.band), PLAN.users)  # so that a bad name costs no work
    runs: dict[Case, list[dict[str, Any]]] = {case: [] for case in (*own, *BASELINES)}
    for episode in progress(range(episodes), "episodes"):
        for case, played in runs.items():
            played.append(play(case, [seed, episode], aligned=not unaligned))
        title = f"A link among the paper's primaries, {episode + 1} episodes"
        rows = [{"policy": case.name, **_row(played)} for case, played in runs.items()]
        records = [{"policy": c.name, "episode": episode, **runs[c][-1]} for c in runs]
        yield Findings(
            [Table("link", title, rows)], records=records, interim=episode + 1 < episodes
        )
    rows = [
        {"policy": case.name, "over": paper.name}
        | {
            heading: _ratio(*([run[key] for run in runs[c]] for c in (case, paper)))
            for heading, key in (("retransmissions", "retries"), ("primary airtime hit", "hit_s"))
        }
        for case in own
        for paper in PAPERS
    ]
    yield Findings([Table("link-ratios", "Ratios, with 95 % intervals over episodes", rows)])


def play(case: Case, seed: list[int], aligned: bool = True) -> dict[str, Any]:
    """One episode. The same `seed` gives the same primaries, noise and packets, whatever the case."""
    gc.collect()  # the last flowgraph's buffers, which would not wait for Python to need memory
    rng = np.random.default_rng(seed)
    load, slots = rng.choice(LOADS, p=LOAD_SHARES), WARM_UP + EPISODE + _DRAIN_SLOTS
    air = semsense.simulated_air(
        PLAN, load, slots=slots, seed=rng.integers(1 << 32), aligned=aligned
    )
    flowgraph = LinkFlowgraph(PLAN, air, case.policy, case.amc)
    sender, store = flowgraph.nodes[0].transmitter, blocks.message_debug()
    flowgraph.msg_connect(flowgraph.nodes[1].receiver, "pdus", store, "store")
    offered = {}
    for slot in np.nonzero(rng.random((EPISODE, PLAN.users)) < ARRIVAL_RATE)[0].tolist():
        data = rng.bytes(PACKET_BYTES)
        offered[data] = service = SERVICES[rng.integers(len(SERVICES))]
        sender.send(
            data, service=service, send_at_s=(WARM_UP + slot) * PLAN.slot_s + PLAN.sense_s / 2
        )
    semsense.run(flowgraph)

    delays_s: dict[str, list[float]] = {service: [] for service in SERVICES}
    waiting = dict(offered)
    for meta, data in (pmt.to_python(store.get_message(i)) for i in range(store.num_messages())):
        if waiting.pop(data.tobytes(), None) != meta["service"]:
            raise SemsenseError("the link delivered a packet twice, or one that was never sent")
        delays_s[meta["service"]].append(round(meta["delay_s"], 6))
    return {
        "load": float(load),
        "offered": len(offered),
        "frames": sender.counts.frames,
        "retries": sender.counts.retries,
        **vars(air.harm),
        "delays_s": delays_s,
    }


def _row(played: list[dict[str, Any]]) -> dict[str, Any]:
    def total(key: str) -> float:
        return sum(run[key] for run in played)

    delays_ms = {
        service: 1e3 * np.concatenate([run["delays_s"][service] for run in played])
        for service in SERVICES
    }
    every_ms, seconds = (
        np.concatenate(list(delays_ms.values())),
        len(played) * EPISODE * PLAN.slot_s,
    )
    return {
        "kbit/s": round(8e-3 * PACKET_BYTES * len(every_ms) / seconds, 1),
        "lost %": percent(1 - len(every_ms) / total("offered"), 2),
        "mean ms": round(every_ms.mean(), 1) if len(every_ms) else None,
        "95 % ms": round(np.quantile(every_ms, 0.95)) if len(every_ms) else None,
        "URLLC mean ms": round(delays_ms["urllc"].mean(), 1) if len(delays_ms["urllc"]) else None,
        "frames sent again %": percent(total("retries") / max(total("frames"), 1), 2),
        "primary airtime hit %": percent(total("hit_s") / total("primary_s"), 3),
    }


def _ratio(ours: list[float], theirs: list[float]) -> str | None:
    pairs = np.array([ours, theirs], float)
    sums = pairs[:, np.random.default_rng(0).integers(len(ours), size=(_RESAMPLES, len(ours)))].sum(
        2
    )
    if not sums[1].all():
        return None
    low, high = np.quantile(sums[0] / sums[1], (0.025, 0.975))
    return f"{sum(ours) / sum(theirs):.2f} ({low:.2f} to {high:.2f})"
