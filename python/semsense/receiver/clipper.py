"""Decides when a receiver cuts clips, and sends them within its budget.

When a wanted signal comes on, the receiver looks at its first second, and sends the few blocks in
which its modulation is widest, with the same blocks of each reference. All receivers hear the same
modulation, so they choose the same blocks without a word between them.
"""

import logging
import math
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain

import numpy as np

from semsense.inputs import open_source
from semsense.inputs.clocks import has_gnss
from semsense.receiver.recent import Recent
from semsense.receiver.wanted import Chooser, Signal, Wanted
from semsense.recordings import Recording
from semsense.report.clip import WIDEST, Clip, Grid, Purpose
from semsense.report.frame import HEADER_BYTES
from semsense.report.wishes import LOOK_S
from semsense.site import Site
from semsense.site.band import band_mismatch
from semsense.site.clips import PEAK
from semsense.values import Span

log = logging.getLogger(__name__)
_SAVED_S = 15.0  # of the budget, that can be saved up
_SILENCE_S = 0.25  # after which a signal has ended
_SOON_S = 3.0  # after one look, within which no other is due
_STEADY_S = 0.4  # a clear signal that lasted this long, and then paused, may be another talker's
_BLOCKS, _BITS_A_BIN = 5, 4  # the most of a look; a wide signal gets fewer, to keep its bits
_LUCK = (
    0.5  # merits are scaled by up to this, by the block's number, so that equals are chosen alike
)
_NARROWED = 0.5  # a signal that seems to have shrunk by more is only fainter
_PARTS = 24  # of a clip's band, the faintest of which show its noise
_BEFORE_S = 0.3  # of evidence, before key-up
_EVIDENCE_BYTES_PER_S = 13_000


@dataclass
class _Look:
    """The clips of one signal so far, by block, and of the references beside each."""

    signal: Signal
    next: int  # block
    end: int
    clips: dict[int, list[Clip]] = field(default_factory=dict)


@dataclass
class _Heard:
    """A wanted signal, while it is on."""

    signal: Signal
    last_s: float
    first_s: float
    looked_s: float = -math.inf
    steady_s: float = 0.0  # for which it was clear, up to `last_s`
    paused: bool = False  # since `last_s`
    look: _Look | None = None
    kept_to: int | None = None  # the place up to which evidence has been cut
    kept: Signal | None = None  # as the evidence began, which holds its band still

    def is_like(self, signal: Signal) -> bool:
        known = self.look.signal if self.look else self.signal
        return known.is_at(signal.freq_hz) or signal.is_at(known.freq_hz)


class Clipper:
    def __init__(self, site: Site, name: str) -> None:
        source, self._settings = open_source(site, name), site.clips
        self._name, self._number, self._rate = name, site.number(name), source.sample_rate
        self._span = Span.around(source.center_hz, source.sample_rate)
        self._grid, self._interval_s = Grid.of(self._rate, site.interval_s), site.interval_s
        self._block_samples = self._grid.block_s * Fraction(str(self._rate))
        self._blocks_an_interval = Fraction(str(site.interval_s)) / self._grid.block_s
        self.recent = Recent(self._rate, self._grid, site.clips.memory_mb, site.live)
        self._site, self._gnss, self._choosers = site, has_gnss(site, name), dict[Span, Chooser]()
        self._stamps = source.feed.stamps if isinstance(source.feed, Recording) else None
        self._budget = site.clips.budget(site.receivers[self._number].datagrams)
        self._credit = self._most_credit = max(_SAVED_S * self._budget, 2 * site.clips.fix_bytes)
        self._heard: dict[Span, list[_Heard]] = defaultdict(list)
        self._lately: deque[tuple[int, Span, np.ndarray]] = (
            deque()
        )  # intervals, and their detections
        self._asked: deque[tuple[float, int]] = deque(maxlen=8)  # frequencies, and since when
        self._waiting: list[deque[list[bytes]]] = [deque(), deque()]  # to time, and evidence
        self._allowance, self._count, self._refused = 0.0, 0, False
        self._ahead = self._oldest = 0  # see `tune`; and the oldest place that may be cut

    def ask(self, freq_hz: float, interval: int) -> None:
        """For a look at what was on this frequency from then on. Any thread may call it."""
        self._asked.append((freq_hz, interval))

    def tune(self, site: Site, center_hz: float | None, ahead: int) -> None:
        """For the intervals that follow.

        Their count of samples is `ahead` of the stream's own, which no mending has touched.
        """
        if site is not self._site:
            self._site, self._choosers = site, {}
        self._span, self._ahead = Span.around(center_hz, self._rate), ahead

    @property
    def _chooser(self) -> Chooser:
        if self._span not in self._choosers:
            self._choosers[self._span] = Chooser(self._site, self._span)
        return self._choosers[self._span]

    def follow(self, interval: int, detections: np.ndarray | None) -> list[bytes]:
        """The payloads to send after this interval's report."""
        now_s, heard = interval * self._interval_s, self._heard[self._span]
        end = self._first_block(interval + 1)
        self._oldest = self._place(end) - self.recent.kept
        self._credit = min(self._credit + self._budget * self._interval_s, self._most_credit)
        wanted = Wanted([], [], []) if detections is None else self._chooser.choose(detections)
        if detections is not None:
            self._lately.append((interval, self._span, detections))
        while self._lately and (interval - self._lately[0][0]) * self._interval_s > _SOON_S:
            self._lately.popleft()
        for signal in wanted.targets:
            self._notice(signal, interval, signal in wanted.watched)
        while self._asked:
            self._grant(*self._asked.popleft(), now_s)
        for own in list(heard):
            over = abs(now_s - own.last_s) > _SILENCE_S
            own.paused |= detections is not None and own.last_s != now_s
            if own.kept_to is not None:
                self._keep(own, end)
            if own.look and not over:  # a weak signal is not found in every interval
                self._look(own.look, end, wanted.references)
            if own.look and (over or end >= own.look.end):
                self._send_best(own.look)
                own.look = None
            if over and not own.look:
                heard.remove(own)
        self._allowance = min(self._allowance, 0) + PEAK * self._budget * self._interval_s
        return list(self._payloads())

    def finish(self) -> list[bytes]:
        """All that still waits, at the end of a recording."""
        for own in chain(*self._heard.values()):
            if own.look:
                self._send_best(own.look)
        self._heard.clear()
        self._allowance = math.inf
        return list(self._payloads())

    def _first_block(self, interval: int) -> int:
        return math.floor(interval * self._blocks_an_interval)

    def _notice(self, signal: Signal, interval: int, watched: bool) -> None:
        now_s, again_s = interval * self._interval_s, self._settings.again_s
        heard = self._heard[self._span]
        # A line that has just come is the signal's own key-up.
        heard[:] = [o for o in heard if o.first_s == o.last_s or not signal.outshines(o.signal)]
        own = next((own for own in heard if own.is_like(signal)), None)
        first = self._first_block(interval)
        if not own:
            heard.append(own := _Heard(signal, now_s, now_s))
        if watched and self._settings.evidence and own.kept_to is None:
            own.kept, own.kept_to = signal, self._place(first) - round(_BEFORE_S * self._rate)
        # Later looks begin at whole multiples of `again_s`, so that all receivers agree.
        due = now_s // again_s != own.last_s // again_s and now_s - own.looked_s > min(
            _SOON_S, again_s
        )
        answered = own.paused and own.steady_s >= _STEADY_S
        if answered and own.look:
            self._send_best(own.look)
        if answered or (not own.look and (due or own.looked_s == -math.inf)):
            own.look, own.looked_s = self._new_look(signal, first), now_s
        clear = signal.power_db > 10 * math.log10(2 * signal.half_hz)
        own.steady_s = (own.steady_s * (not own.paused) + self._interval_s) * clear
        own.signal, own.last_s, own.paused = signal, now_s, False
        if own.look and signal.half_hz > _NARROWED * own.look.signal.half_hz:
            own.look.signal = signal

    def _new_look(self, signal: Signal, first: int) -> _Look:
        first = max(first, math.ceil((self._oldest + self._ahead) / self._block_samples) + 1)
        return _Look(signal, first, first + round(LOOK_S / self._grid.block_s))

    def _grant(self, freq_hz: float, since: int, now_s: float) -> None:
        """The look is cut at once, from what is remembered."""
        look, now = None, self._span
        for interval, span, detections in self._lately:
            self._span = span
            if interval >= since and (signal := self._chooser.near(detections, freq_hz)):
                first = self._first_block(interval)
                look = look or self._new_look(signal, first)
                look.signal, look.next = signal, max(look.next, first)
                end = self._first_block(interval + 1)
                self._look(look, end, self._chooser.choose(detections).references)
        self._span = now
        if look:
            self._send_best(look)

    def _look(self, look: _Look, end: int, references: list[Signal]) -> None:
        others = [own for own in references if not look.signal.is_at(own.freq_hz)]
        signals = [(look.signal, Purpose.TARGET), *((own, Purpose.REFERENCE) for own in others)]
        for block in range(look.next, min(end, look.end)):
            if not (others or self._gnss or self._chooser.takes_turns(look.signal.freq_hz)):
                break
            clips = [self._cut(*own, self._place(block + 1), block) for own in signals]
            if clips[0]:
                look.clips[block] = [clip for clip in clips if clip]
        look.next = max(end, look.next)

    def _send_best(self, look: _Look) -> None:
        if not look.clips:
            return
        blocks, share = list(look.clips), self._settings.fix_bytes // 2
        bins = max(len(clip.bins) for clips in look.clips.values() for clip in clips)
        count = min(max(8 * share // (_BITS_A_BIN * bins), 1), _BLOCKS)
        if self._chooser.takes_turns(look.signal.freq_hz):
            # Nothing here shows when one station hands over to the next, so each interval gets a block.
            each = math.ceil(self._blocks_an_interval)
            chosen = [block for block in blocks if block % each == each // 2] or blocks[:1]
        else:
            merits = np.array([[_merit(c) for c in (own * 2)[:2]] for own in look.clips.values()])
            both = 1 / (merits.max(0) / merits).sum(1)
            both *= _LUCK ** np.array([block * 40_503 % 65_537 / 65_537 for block in blocks])
            chosen = sorted(blocks[k] for k in np.argsort(-both)[:count])
        self._send([clip for block in chosen for clip in look.clips[block]], share // count)

    def _keep(self, own: _Heard, end: int) -> None:
        assert own.kept and own.kept_to is not None
        hop = self._grid.hop * self._grid.decimation
        own.kept_to += max(self._oldest - own.kept_to, 0) // hop * hop
        while own.kept_to + hop <= self._place(end):
            own.kept_to += hop
            block = round((own.kept_to + self._ahead) / self._block_samples) - 1
            if clip := self._cut(own.kept, Purpose.EVIDENCE, own.kept_to, block):
                self._send([clip], round(_EVIDENCE_BYTES_PER_S * self._grid.block_s))

    def _place(self, block: int) -> int:
        return math.floor(block * self._block_samples) - self._ahead

    def _cut(self, signal: Signal, purpose: Purpose, end: int, block: int) -> Clip | None:
        grid, offset_hz = self._grid, round(signal.freq_hz - self._span.center_hz)
        if end - grid.size * grid.decimation < self._oldest:
            return None
        if not (cut := self.recent.cut(end, offset_hz)):
            return None
        if band_mismatch(self._rate, cut.stream.center_hz, None, self._span.center_hz):
            return None
        rate = self._rate / grid.decimation
        late_s = float(cut.first - block * self._block_samples) / self._rate + cut.stream.late_s
        gnss = self._gnss
        if self._stamps is not None:
            error = self._stamps.error_at(block * grid.block_s + Fraction(late_s))
            if gnss := error is not None:
                late_s, rate = late_s + error[0], rate / (1 + error[1])
        widest = WIDEST if grid.decimation > 1 else 0.9
        half = min(round(signal.half_hz / rate * grid.size), int(widest * grid.size / 2))
        bins = cut.spectrum[np.arange(-half, half)]
        # A recording that was filtered has a floor far below the noise in its band.
        parts = np.add.reduceat(np.abs(bins) ** 2, np.arange(_PARTS) * len(bins) // _PARTS)
        reported = 1 + 10 ** (signal.power_db / 10) / (2 * half * rate / grid.size)
        snr = min(reported, parts.mean() / (np.quantile(parts, 0.15) + 1e-30))
        return Clip(
            *(purpose, block, cut.stream.number, late_s, gnss, rate),
            *(self._span.center_hz + offset_hz, grid.size, grid.size - grid.hop),
            *(10 * math.log10(snr), bins),
        )

    def _send(self, clips: list[Clip], wire_bytes: int) -> None:
        """All or none. Evidence leaves enough for a fix."""
        evidence = clips[0].purpose == Purpose.EVIDENCE
        if self._credit < len(clips) * wire_bytes + evidence * self._settings.fix_bytes:
            if not self._refused:
                log.warning(
                    "receiver '%s' leaves out clips, to stay within [clips] bytes_per_s = %d",
                    *(self._name, self._budget),
                )
            self._refused = True
            return
        for clip in clips:
            self._count += 1
            payloads = clip.payloads(self._number, self._count, wire_bytes)
            self._credit -= sum(HEADER_BYTES + len(payload) for payload in payloads)
            self._waiting[evidence].append(payloads)

    def _payloads(self) -> Iterator[bytes]:
        for waiting in self._waiting:
            while waiting and self._allowance > 0:
                for payload in waiting.popleft():
                    self._allowance -= HEADER_BYTES + len(payload)
                    yield payload


def _merit(clip: Clip) -> float:
    """What it can say of a delay: its power, times the square of its width."""
    power, at = np.abs(clip.bins) ** 2, np.arange(len(clip.bins))
    spread = (at - power @ at / power.sum()) ** 2
    noise = power.mean() / 10 ** (clip.snr_db / 10)
    return float(max((power - noise) @ spread, 0.05 * power @ spread))
