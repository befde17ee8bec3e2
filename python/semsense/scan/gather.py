"""Gathers the boxes that are one signal.

A signal may fall into several regions: FSK's tones, sidelobes, images, and the splatter of its edges.
"""

from functools import cache

import numpy as np

from semsense.scan.boxes import Box, Chains
from semsense.scan.regions import Region
from semsense.scan.separate import separate
from semsense.scan.traces import belong_together


def gather(
    regions: list[Region], powers: np.ndarray, noise: np.ndarray, longest_pause: int
) -> list[Box]:
    found = [
        (box, number) for number, region in enumerate(regions) for box in separate(region, noise)
    ]
    boxes = [
        box for (box, _), made in zip(found, _splatter(found, len(powers)), strict=True) if not made
    ]
    boxes = _join(boxes, powers, noise)
    chains = Chains(longest_pause)
    return _join(chains.extend(boxes) + chains.close(), powers, noise)


def _splatter(found: list[tuple[Box, int]], frames: int) -> list[bool]:
    """Which boxes a stronger one made: they lie within its time, and come, go or touch with it."""
    table = np.array([(b.start, b.end, b.density, b.energy, b.low, b.high, n) for b, n in found])
    start, end, density, energy, low, high, region = table.reshape(-1, 7).T
    made = []
    for i, (box, number) in enumerate(found):
        within = (start - 2 <= box.start) & (end + 2 >= box.end) & (energy > 10 * box.energy)
        # Signals that were on before the stretch began, or after, did not switch together.
        ends = (np.abs(start - box.start) <= 2) * int(box.start > 8)
        ends += (np.abs(end - box.end) <= 2) * int(box.end < frames - 8)
        gap = np.maximum(low - box.high, box.low - high)
        touching = (region == number) | (gap < 0.2 * (high - low) + 2)
        # How much denser the maker must be, by how much speaks for it.
        needed = np.select(
            [
                (gap < -0.7 * box.width),
                touching & (ends > 0),
                (ends == 2) | ((ends == 1) & (box.frames <= 6)),
                touching,
            ],
            [0.5, 20, 150, 300],
            1e4,
        )
        made.append(bool((within & (density > needed * density[i])).any()))
    return made


def _join(boxes: list[Box], powers: np.ndarray, noise: np.ndarray) -> list[Box]:
    """Strongest first, each box takes in its fragments, and those whose power is tied to its own."""

    @cache
    def trace(low: int, high: int, start: int, end: int) -> np.ndarray:
        return powers[start:end, low : high + 1].sum(1) - noise[low : high + 1].sum()

    def linked(strong: Box, weak: Box) -> bool:
        if weak.shared_frames(strong) < max(0.7 * weak.frames, 20):
            return False
        start, end = max(weak.start, strong.start), min(weak.end, strong.end)
        return belong_together(
            *(
                trace(int(box.low), int(box.high), box.start, box.end)[
                    start - box.start : end - box.start
                ]
                for box in (strong, weak)
            )
        )

    kept: list[Box] = []
    spans = np.empty((2, len(boxes)))
    for box in sorted(boxes, key=lambda b: -b.energy):
        starts, ends = spans[:, : len(kept)]
        for i in np.flatnonzero((starts < box.end) & (ends > box.start)).tolist():
            strong = kept[i]
            gap = -box.shared_width(strong)
            if _is_fragment(strong, box):
                kept[i] = strong.joined(box)
            elif gap > -0.5 * min(box.width, strong.width) and linked(strong, box):
                if box.energy > (0.16 if strong.tone else 0.05) * strong.energy and gap < 12 * (
                    box.width + strong.width
                ):
                    kept[i] = strong.joined(box, side_by_side=True)
            else:
                continue
            spans[:, i] = kept[i].start, kept[i].end
            break
        else:
            spans[:, len(kept)] = box.start, box.end
            kept.append(box)
    return kept


def _is_fragment(strong: Box, weak: Box) -> bool:
    shared, (narrow, wide) = weak.shared_width(strong), sorted((weak.width, strong.width))
    during = weak.shared_frames(strong) >= 0.7 * weak.frames
    if shared > 0.5 * narrow and narrow > 0.35 * wide:
        # One band. A faint steady signal stays apart from a strong burst that covers it.
        return during or weak.power > 0.05 * strong.power
    if not during:
        return False
    if shared > 0.5 * weak.width:
        return weak.frames < 8 or weak.density < 8 * strong.density
    slight = weak.frames * weak.width < 100 or weak.density < max(
        3 * weak.noise, 0.01 * strong.density
    )
    # Speech swings wide now and then; and the band of AM is mostly its carrier.
    slight = slight or weak.frames < 0.04 * strong.frames
    near = -shared < (16 if strong.tone and not weak.tone else 0.5 * strong.width + 3)
    return weak.energy < 0.1 * strong.energy and (shared > 0 or (slight and near))
