"""Rectangles in time and frequency, and which of them are one signal."""

from dataclasses import dataclass, replace

_SHORT_CELLS = 60  # a box with fewer frames times bins may be one pulse of a longer signal
_DURING = 0.7  # two boxes that share this much of the weaker's time add their powers


@dataclass(frozen=True)
class Box:
    """Times are in frames and frequencies in bins; ends are exclusive."""

    start: int
    end: int
    low: float  # the band that holds nearly all of its power
    high: float
    center: float
    reach: tuple[int, int]  # the bins that belong to it, skirts and all
    energy: float  # over the noise, summed over its cells
    noise: float  # in one cell; 0 if it is unknown
    peak: int  # its strongest frame
    loudest: float  # and that frame's power
    tone: bool  # most of its power is in one line
    dc: complex = 0j  # the receiver's offset at the time

    @property
    def frames(self) -> int:
        return self.end - self.start

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def power(self) -> float:
        return self.energy / self.frames

    @property
    def density(self) -> float:
        return self.power / self.width

    def shared_width(self, other: "Box") -> float:
        return min(self.high, other.high) - max(self.low, other.low)

    def shared_frames(self, other: "Box") -> int:
        return min(self.end, other.end) - max(self.start, other.start)

    def moved(self, frames: int = 0, bins: int = 0) -> "Box":
        return replace(
            self,
            start=self.start + frames,
            end=self.end + frames,
            peak=self.peak + frames,
            low=self.low + bins,
            high=self.high + bins,
            center=self.center + bins,
            reach=(self.reach[0] + bins, self.reach[1] + bins),
        )

    def joined(self, other: "Box", side_by_side: bool = False) -> "Box":
        """One box over both. Its band is the stronger's, unless each holds a part of the signal."""
        strong, weak = (self, other) if self.energy >= other.energy else (other, self)
        wide = side_by_side or weak.energy > 0.2 * strong.energy
        low, high = (
            (min(self.low, other.low), max(self.high, other.high))
            if wide
            else (strong.low, strong.high)
        )
        tone = strong.tone and not side_by_side
        at_once = side_by_side or self.shared_frames(other) > _DURING * weak.frames
        return replace(
            strong,
            start=min(self.start, other.start),
            end=max(self.end, other.end),
            low=low,
            high=high,
            center=strong.center if tone else (low + high) / 2,
            reach=(min(self.reach[0], other.reach[0]), max(self.reach[1], other.reach[1])),
            energy=self.energy + other.energy,
            loudest=self.loudest + other.loudest if at_once else max(self.loudest, other.loudest),
            tone=tone,
        )


class Chains:
    """Joins boxes that follow one another in one band: pulses, and the parts of a long signal."""

    def __init__(self, longest_pause: int) -> None:
        self._longest_pause = longest_pause
        # A chain, its last link, and the last frame at which a box could join it.
        self._open: list[tuple[Box, Box, float]] = []

    def extend(self, boxes: list[Box]) -> list[Box]:
        """Take later boxes, and give the chains that nothing later can join."""
        closed = []
        for box in sorted(boxes, key=lambda b: b.start):
            joined, still_open = box, []
            for chain, last, until in self._open:
                if box.start > until:
                    closed.append(chain)
                elif (
                    last.low < box.high and box.low < last.high and self._follows(chain, last, box)
                ):
                    joined = joined.joined(chain)
                else:
                    still_open.append((chain, last, until))
            until = joined.end + self._pause(box, box) + self._longest_pause
            self._open = [*still_open, (joined, box, until)]
        return closed

    def close(self) -> list[Box]:
        chains, self._open = [chain for chain, *_ in self._open], []
        return chains

    def _follows(self, chain: Box, last: Box, box: Box) -> bool:
        gap = box.start - chain.end
        narrow, wide = sorted((last.width, box.width))
        pulses = last.tone and box.tone
        alike = last.shared_width(box) > 0.5 * narrow and (pulses or narrow > 0.4 * wide)
        # A carrier that is keyed up just before its data belongs to it.
        keyed = (
            0 <= gap + 2 <= 3
            and last.shared_width(box) > 0.5 * narrow
            and 0.2 < last.power / box.power < 5
        )
        return keyed or (
            alike and 0.03 < last.power / box.power < 30 and gap <= self._pause(last, box)
        )

    def _pause(self, one: Box, other: Box) -> float:
        shorter = min(one.frames, other.frames)
        if all(box.tone or box.frames * box.width < _SHORT_CELLS for box in (one, other)):
            return max(min(10 * shorter, self._longest_pause), 0.3 * shorter, 3)
        return 2 if shorter > 8 else 4
