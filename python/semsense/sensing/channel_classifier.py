"""Classifies the busy channels of a live stream."""

from dataclasses import dataclass, replace

import numpy as np

from semsense.errors import SemsenseError
from semsense.plan import ChannelPlan
from semsense.sensing.classes import CLASSES
from semsense.sensing.classifier import Classifier, Modulation
from semsense.sensing.isolate import isolate, samples_wanted, transform
from semsense.sensing.occupancy import BUSY, ChannelState


@dataclass(frozen=True)
class Classified:
    channel: int
    modulation: Modulation


class ChannelClassifier:
    """Classifies each burst in its first slot and then `every` so many, a slot's channels together."""

    def __init__(
        self, plan: ChannelPlan, sample_rate: float, every: int = 20, model: str = "amc"
    ) -> None:
        if every < 1:
            raise SemsenseError(f"classify every 1 or more slots, not {every}")
        self._classifier, self._every = Classifier(model), every
        self._edges = plan.edges(sample_rate)
        self._wanted = samples_wanted(plan.widths_hz.min() / sample_rate)
        self._recent = np.empty(0, np.complex64)
        self._since = 0  # samples heard since the last slot's sensing ended
        self._age = np.zeros(len(plan), int)  # busy slots in a row
        self._entropy = np.full(len(plan), np.nan, np.float32)
        self._modulation = np.full(len(plan), -1, np.int8)
        self._slot = -1

    def hear(self, iq: np.ndarray) -> None:
        kept = self._recent[max(len(self._recent) + len(iq) - self._wanted, 0) :]
        self._recent = np.concatenate([kept, iq[-self._wanted :]])
        self._since += len(iq)

    def classify(self, state: ChannelState, sensed: int) -> tuple[ChannelState, list[Classified]]:
        """The state with its entropy, and the channels classified anew.

        The last `sensed` samples that were heard are the slot's.
        """
        # Earlier slots add to a burst only if nothing unsensed, such as a user's own signal, lies between.
        step = state.slot - self._slot
        iq = self._recent if self._since <= sensed + 1 and step == 1 else self._recent[-sensed:]
        self._since = 0
        # A burst outlives skipped slots: classifying all anew would slow a slow host further.
        self._age = (state.busy == BUSY) * (self._age * (0 < step <= self._every) + 1)
        self._slot = state.slot
        self._entropy[self._age == 0], self._modulation[self._age == 0] = np.nan, -1
        due = np.flatnonzero((self._age > 0) & ((self._age - 1) % self._every == 0))
        stretches: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        signals = []
        for channel in due:
            count = min(self._age[channel] * sensed, len(iq))
            if count not in stretches:
                stretches[count] = iq[-count:], transform(iq[-count:])
            samples, transformed = stretches[count]
            low, high = self._edges[channel]
            signals.append(isolate(samples, low, high, state.noise_power[channel], transformed))
        found = self._classifier(signals)
        self._entropy[due] = [modulation.entropy for modulation in found]
        self._modulation[due] = [CLASSES.index(modulation.modulation) for modulation in found]
        state = replace(state, entropy=self._entropy.copy(), modulation=self._modulation.copy())
        return state, list(map(Classified, due.tolist(), found))
