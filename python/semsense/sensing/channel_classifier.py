"""Classifies the busy channels of a live stream, in the time that there is for it."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from semsense import dsp
from semsense.errors import SemsenseError
from semsense.plan import ChannelPlan
from semsense.sensing.classes import CLASSES
from semsense.sensing.classifier import Classifier, Modulation, decide, no_idea
from semsense.sensing.isolate import Isolated, isolate, samples_wanted, transform
from semsense.sensing.occupancy import BUSY, ChannelState

MOST_PER_S = 100.0
# In cells, which are about symbols. With fewer than enough, too many names are wrong.
_ENOUGH, _AMPLE = 100, 400
_LONG = 1000  # cells; a longer look takes the time of several, and counts as so many
_MARGIN = 1.15  # on the samples that should give enough, since a signal's width is only measured
_USUAL_FILL = 0.7  # of a channel, until a signal's own width is known
_STRONGER = 3.0  # than in the sensed parts: then a user was sending between them
_EDGE = 0.04  # of a channel's width, on each side of its edges
_CROSSING = 0.5  # of a signal's power density, on both sides of an edge that it crosses


@dataclass(frozen=True)
class Classified:
    slot: int
    channel: int
    modulation: Modulation


@dataclass
class _Burst:
    """A channel's present run of busy slots. Samples are counted from the first that was heard."""

    since: int  # from where its samples are unbroken, and hold no user's signal
    needed: float  # samples, before it is worth a try
    age: int = 0  # slots
    due: bool = False
    power: float = 0.0  # the most that was sensed, over the noise
    found: Modulation | None = None


class _Recent:
    """The last samples of a stream."""

    def __init__(self, size: int) -> None:
        self._ring, self.count = np.zeros(size, np.complex64), 0

    def __len__(self) -> int:
        return len(self._ring)

    def add(self, iq: np.ndarray, most: int) -> None:
        """Only the last `most` of them are stored."""
        self.count += len(iq)
        iq, end = iq[-min(most, len(self)) :], self.count % len(self)
        wrapped = max(len(iq) - end, 0)
        self._ring[len(self) - wrapped :] = iq[:wrapped]
        self._ring[end - len(iq) + wrapped : end] = iq[wrapped:]

    def last(self, count: int) -> np.ndarray:
        end = self.count % len(self)
        if count <= end:
            return self._ring[end - count : end]
        return np.concatenate([self._ring[end - count :], self._ring[:end]])


class ChannelClassifier:
    """Classifies each burst at its start, and then `every` so many slots.

    It makes at most `most_per_s` classifications in a second of the stream, or any number with 0.
    When more are due, the channels that have waited longest go first. A signal that is too narrow
    for one slot's sensing is gathered over several slots, and is unknown until then.
    """

    def __init__(
        self,
        plan: ChannelPlan,
        sample_rate: float,
        every: int = 20,
        model: str = "amc",
        most_per_s: float = MOST_PER_S,
    ) -> None:
        if every < 1 or not most_per_s >= 0:
            raise SemsenseError(
                f"classify every 1 or more slots and 0 or more times a second, not {every} and {most_per_s}"
            )
        self._classifier, self._every = Classifier(model), every
        self._edges, self._widths = plan.edges(sample_rate), plan.widths_hz / sample_rate
        self._recent = _Recent(samples_wanted(self._widths.min()))
        self._bursts: dict[int, _Burst] = {}
        self._tried = [-1] * len(plan)  # the sample at which each channel last had its turn
        self._earning = most_per_s / sample_rate or math.inf  # classifications a sample
        self._credit = float(len(plan))
        self._state: ChannelState | None = None
        self._sensed = self._noted = 0  # the samples of the last sensing, and where it ended
        self._whole = False  # whether sensing takes the whole slot
        self._skipped = False  # whether samples since then were not stored
        self._unknown = decide(no_idea(CLASSES))
        self._cost_s = self._rehearse()

    def hear(self, iq: np.ndarray) -> None:
        # Copying every sample of a fast stream is dear, and most signals need only the sensed ones.
        gathering = any(burst.needed > self._sensed for burst in self._bursts.values())
        most = len(iq) if gathering or self._whole or not self._state else self._sensed
        self._skipped |= most < len(iq)
        self._recent.add(iq, most)

    def classify(
        self, state: ChannelState, sensed: int, until_s: float = math.inf
    ) -> tuple[ChannelState, list[Classified]]:
        """The state with its entropy, and the channels classified anew."""
        found = self.note(state, sensed) + self.work(until_s)
        return self.labelled(state), found

    def note(self, state: ChannelState, sensed: int) -> list[Classified]:
        """Takes a slot's state, whose sensing was the last `sensed` samples that were heard.

        It takes no time to speak of. Gives the new bursts that are too narrow to name yet.
        """
        now, step = self._recent.count, state.slot - self._state.slot if self._state else 0
        self._whole = now - self._noted <= sensed + 1
        self._credit = min(self._credit + self._earning * (now - self._noted), len(self._tried))
        self._state, self._sensed, self._noted = state, sensed, now
        # A burst outlives skipped slots: classifying all anew would slow a slow host further.
        before, self._bursts = self._bursts if 0 < step <= self._every else {}, {}
        powers = (10 ** (state.snr_db / 10) * state.noise_power * self._widths).tolist()
        unnamed = []
        for channel in np.flatnonzero(state.busy == BUSY).tolist():
            burst = self._bursts[channel] = before.get(channel) or _Burst(
                now - sensed, min(_ENOUGH / _USUAL_FILL / self._widths[channel], len(self._recent))
            )
            if step != 1 or self._skipped:
                burst.since = now - sensed
            burst.power = max(burst.power, powers[channel])
            if burst.age % self._every == 0:
                burst.due = True
                if burst.found is None and not self._has_enough(burst):
                    unnamed.append(Classified(state.slot, channel, self._unknown))
            burst.age += 1
        self._skipped = False
        return unnamed

    def work(self, until_s: float = math.inf) -> list[Classified]:
        """Classifies what is due, and starts on nothing that would end after `until_s`.

        That is a time of `time.monotonic`. Call it before hearing more than the last `note` did.
        """
        if self._credit < 1:
            return []
        due = [c for c, burst in self._bursts.items() if burst.due and self._has_enough(burst)]
        due = sorted(due, key=self._tried.__getitem__)[: int(self._credit)]
        transforms: dict[int, np.ndarray] = {}
        if until_s == math.inf:
            return self._name(sorted(due), transforms)  # together, which is faster
        found = []
        for channel in due:
            if time.monotonic() + self._cost_s > until_s:
                break
            found += self._name([channel], transforms)
        return found

    def labelled(self, state: ChannelState) -> ChannelState:
        """The last state that was noted, with what is known of its bursts."""
        entropy = np.full(len(self._tried), np.nan, np.float32)
        modulation = np.full(len(self._tried), -1, np.int8)
        for channel, burst in self._bursts.items():
            if burst.found:
                entropy[channel] = burst.found.entropy
            if burst.found or not self._has_enough(burst):
                modulation[channel] = CLASSES.index((burst.found or self._unknown).modulation)
        return replace(state, entropy=entropy, modulation=modulation)

    def _has_enough(self, burst: _Burst) -> bool:
        return self._noted - burst.since >= burst.needed

    def _name(self, channels: list[int], transforms: dict[int, np.ndarray]) -> list[Classified]:
        assert self._state
        signals = {c: signal for c in channels if (signal := self._isolate(c, transforms))}
        named = dict(zip(signals, self._classifier(list(signals.values())), strict=True))
        for channel, modulation in named.items():
            self._bursts[channel].found, self._bursts[channel].due = modulation, False
        return [
            Classified(self._state.slot, channel, named.get(channel, self._unknown))
            for channel in channels
        ]

    def _isolate(self, channel: int, transforms: dict[int, np.ndarray]) -> Isolated | None:
        """None if the channel's signal cannot be named from what there is."""
        assert self._state
        burst, noise_power = self._bursts[channel], self._state.noise_power[channel]
        self._credit, self._tried[channel] = self._credit - 1, self._noted
        # What lies between sensings may hold a user's signal, so it is taken only if it is needed.
        if self._whole:
            wanted = len(self._recent)
        elif burst.needed > self._sensed:
            wanted = int(burst.needed * _AMPLE / _ENOUGH)
        else:
            wanted = self._sensed
        count = min(wanted, self._noted - burst.since, len(self._recent))
        iq = self._recent.last(count)
        if count not in transforms:
            transforms[count] = transform(iq)
        low, high = self._edges[channel]
        signal = isolate(iq, low, high, noise_power, transforms[count])
        if count > self._sensed and not self._whole and signal.power > _STRONGER * burst.power:
            burst.since = self._noted - self._sensed
        elif _crosses(self._edges[channel], transforms[count], signal, noise_power, count):
            burst.found, burst.due = self._unknown, False
        elif signal.cells >= _ENOUGH:
            self._credit -= max(signal.cells / _LONG - 1, 0)
            return signal
        elif count < len(self._recent):
            burst.needed = min(count * _MARGIN * _ENOUGH / max(signal.cells, 1), len(self._recent))
        else:
            burst.found, burst.due = self._unknown, False
        return None

    def _rehearse(self) -> float:
        """Loads the kernels, so that the first slots are not late. Gives the time that one takes."""
        iq, times_s = dsp.noise(np.random.default_rng(0), 4 * _AMPLE), []
        for _ in range(3):
            started_s = time.monotonic()
            self._classifier([isolate(iq, -0.2, 0.2)])
            times_s.append(time.monotonic() - started_s)
        return min(times_s)


def _crosses(
    edges: np.ndarray, spectrum: np.ndarray, signal: Isolated, noise_power: float, samples: int
) -> bool:
    """Whether the channel holds only a part of a signal, such as its neighbour's skirt."""
    size, (low, high) = len(spectrum), edges.tolist()
    strip = max(round(_EDGE * (high - low) * size), 4)
    outward = np.array([-1, 1])[:, None, None] * np.arange(-strip, strip).reshape(2, strip)
    bins = np.round(edges * size).astype(int)[:, None, None] + outward
    inside, outside = (np.abs(spectrum.take(bins, mode="wrap")) ** 2).mean(2).T / samples
    least = noise_power + _CROSSING * signal.power / signal.bandwidth
    return bool(((inside > least) & (outside > max(least, 2 * noise_power))).any())
