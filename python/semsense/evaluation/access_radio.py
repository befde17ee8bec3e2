"""The loop closed through IQ: waveforms, the real detector and classifier, and users that transmit."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from semsense.access import Controller
from semsense.access.scheduler import Scheduler
from semsense.access.simulation import Simulation
from semsense.access.traffic import WARM_UP, paper
from semsense.evaluation.access import CHANNELS, USERS
from semsense.evaluation.access_scores import Played, paired
from semsense.evaluation.findings import Findings, Table, percent
from semsense.evaluation.running import progress
from semsense.plan import ChannelPlan
from semsense.sensing.channel_classifier import ChannelClassifier
from semsense.sensing.occupancy import ChannelState, OccupancyDetector
from semsense.simulate.band import SimulatedBand
from semsense.simulate.radio_network import RadioNetwork

RATE, SLOT_S, SAMPLES = 20e6, 0.001, 20_000
PLAN = ChannelPlan.make(CHANNELS, RATE / CHANNELS)


@dataclass(frozen=True)
class Case:
    name: str
    ideal: bool = False
    amc: bool = False
    quiet: float = 0.5
    latency: int = 1


CASES = (
    Case("ideal sensing", ideal=True),
    Case("IQ"),
    Case("IQ and AMC entropy", amc=True),
    Case("IQ, no quiet part", quiet=1.0),
    Case("IQ, 5 slots of latency", latency=5),
    Case("IQ, 20 slots of latency", latency=20),
)


def study(seed: int, episodes: int, policy: str) -> Iterator[Findings]:
    band = SimulatedBand(np.random.default_rng(seed), PLAN, RATE, SAMPLES)
    title = f"{episodes} episodes; primaries at 10 dB SNR, users 40 dB stronger"
    played, rows = [], []
    for case in CASES:
        result, harm = run_case(case, band, seed, episodes, policy)
        played.append(result)
        gain = paired(result, played[0])
        rows.append(
            {"sensing": case.name, "packet-present %": percent(result.success(), 2)}
            | {f"{key} over ideal": gain[key] for key in ("gain", "95 % interval")}
            | harm
        )
        yield Findings([Table("access-radio", title, rows[:])], interim=case != CASES[-1])
    worth = [{"policy": policy, **paired(played[2], played[1])}]
    yield Findings([Table("access-entropy", "Points that real AMC entropy adds", worth)])


def run_case(
    case: Case, band: SimulatedBand, seed: int, episodes: int, policy: str
) -> tuple[Played, dict[str, Any]]:
    played, primary_slots, overlaps = [], 0, []
    for episode in progress(range(episodes), f"{case.name}, episodes"):
        rng = np.random.default_rng([seed, episode])
        # Until the first sensing has come through there is nothing to decide from.
        simulation = Simulation(paper(rng, 1), USERS, rng, wait=case.latency - 1)
        network = RadioNetwork(rng, simulation, band, round(case.quiet % 1 * SAMPLES))
        _close_loop(case, network, policy)
        played.append(Played.of(network.outcomes, simulation.offered))
        busy = simulation.traffic.busy[0, 1:] == 1
        hit = busy & (np.array(network.grants)[..., None] == np.arange(CHANNELS)).any(1)
        primary_slots += int(busy[WARM_UP - 1 :].sum())
        overlaps += _overlaps(busy, hit)
    slots, spans = np.array(overlaps).reshape(-1, 2).T
    harm = {
        "primary airtime hit %": percent(slots.sum() / primary_slots, 2),
        "mean slots to vacate": round(spans.mean(), 2) if len(spans) else None,
        "most slots to vacate": spans.max(initial=0),
    }
    return Played.joined(played), harm


def _close_loop(case: Case, network: RadioNetwork, policy: str) -> None:
    simulation, sense_s = network.simulation, case.quiet * SLOT_S
    detector = OccupancyDetector(PLAN, RATE, SLOT_S, sense_s=sense_s)
    classifier = ChannelClassifier(PLAN, RATE, most_per_s=0) if case.amc else None
    scheduler = Scheduler(
        Controller(CHANNELS, USERS, policy, latency=case.latency), PLAN.offsets_hz, SLOT_S, sense_s
    )
    delayed: deque[ChannelState] = deque()
    iq = network.first_slot()
    while not simulation.over:
        ((end, state),) = detector.push(iq)
        if case.ideal:
            state = ChannelState(
                state.slot, simulation.traffic.busy[0, state.slot], state.snr_db, state.noise_power
            )
        if classifier:
            classifier.hear(iq[:end])
            state = classifier.classify(state, end)[0]
            classifier.hear(iq[end:])
        delayed.append(state)
        scheduler.queues = network.queues()
        grants = scheduler.decide(delayed.popleft()).grants if len(delayed) == case.latency else []
        iq = network.next_slot({grant.user: grant.channel for grant in grants})


def _overlaps(busy: np.ndarray, hit: np.ndarray) -> list[tuple[int, int]]:
    """For each primary burst that was hit: in how many slots, and from its start to the last of them."""
    bursts = scipy.ndimage.find_objects(scipy.ndimage.label(busy, [[0, 1, 0]] * 3)[0])
    return [
        (len(slots), slots[-1] + 1) for burst in bursts if len(slots := np.flatnonzero(hit[burst]))
    ]
