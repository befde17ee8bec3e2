"""False alarms and detection of the occupancy detector, under a cheap receiver's flaws."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from semsense.evaluation.findings import Findings, Table, percent
from semsense.evaluation.running import progress
from semsense.plan import ChannelPlan
from semsense.sensing.occupancy import BUSY, UNKNOWN, OccupancyDetector
from semsense.simulate.band import SimulatedBand

CHANNELS, RATE, SAMPLES = 20, 40e6, 40_000  # 2,000 samples a channel
SETTLING = 200
_MODULATIONS = ("QPSK", "OFDM", "2FSK", "16QAM")


@dataclass(frozen=True)
class Case:
    name: str
    snr_db: float = -8.0
    busy: float = 0.0  # the chance that a channel is busy, in each stretch of five slots
    always: int = 0  # channels that are busy from the first slot to the last
    gain_steps: bool = False


CASES = (
    Case("noise alone"),
    Case("noise, gain steps of up to 12 dB", gain_steps=True),
    Case("20 % busy at −8 dB", busy=0.2),
    Case("80 % busy at −8 dB, gain steps", busy=0.8, gain_steps=True),
    Case("80 % busy at 10 dB, gain steps", 10, busy=0.8, gain_steps=True),
    Case("4 channels always on at −8 dB", always=4),
    Case("16 channels always on at 10 dB", 10, always=16),
    Case("20 % busy at 40 dB", 40, busy=0.2),
)


def trial(
    rng: np.random.Generator, case: Case, slots: int, false_alarm: float = 1e-3
) -> tuple[np.ndarray, np.ndarray]:
    """The truth and the detector's word, [slots, channels], after it has settled."""
    plan = ChannelPlan.make(CHANNELS, RATE / CHANNELS)
    band = SimulatedBand(rng, plan, RATE, SAMPLES)
    detector = OccupancyDetector(plan, RATE, SAMPLES / RATE, false_alarm)
    truth = (rng.random(((SETTLING + slots) // 5 + 1, CHANNELS)) < case.busy).repeat(5, 0)[
        : SETTLING + slots
    ]
    truth[:, rng.permutation(CHANNELS)[: case.always]] = True
    said, gain = [], 1.0
    for busy in progress(list(truth), f"{case.name}, slots"):
        iq = band.noise()
        for channel in np.flatnonzero(busy):
            iq += band.signal(channel, _MODULATIONS[channel % len(_MODULATIONS)], case.snr_db)
        if case.gain_steps and rng.random() < 1 / 150:
            step, new = rng.integers(SAMPLES), 10 ** (rng.uniform(-6, 6) / 20)
            iq[:step] *= gain / new
            gain = new
        said += [state.busy for _, state in detector.push(iq * np.float32(gain))]
    return truth[SETTLING:], np.array(said[SETTLING:])


def study(seed: int, slots: int) -> Iterator[Findings]:
    rng, rows = np.random.default_rng(seed), []
    title = f"{slots} slots of 20 channels, with a DC spike and 6 dB of droop; set to 1 in 1,000"
    for case in CASES:
        truth, said = trial(rng, case, slots)
        rows.append(
            {
                "band": case.name,
                "false alarms in 1,000": round(1000 * np.mean(said[~truth] == BUSY), 2),
                "detected %": percent(np.mean(said[truth] == BUSY)) if truth.any() else None,
                "unknown %": percent(np.mean(said == UNKNOWN)),
            }
        )
        yield Findings([Table("occupancy", title, rows[:])], interim=True)
