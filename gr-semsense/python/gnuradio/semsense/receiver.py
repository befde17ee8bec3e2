"""A whole receiver in one block."""

import math
from fractions import Fraction
from pathlib import Path

from gnuradio.semsense._block import Streams
from gnuradio.semsense._site_block import SiteBlock
from gnuradio.semsense._stages import GainWatch, Gauge, Sending, timeline_of, timing_of
from gnuradio.semsense._streams import IQ, iq_batch

from semsense.inputs import open_source
from semsense.receiver.following import Follower
from semsense.receiver.receiver import Receiver
from semsense.report.erasure import ErasureLink
from semsense.report.wishes import Asked, Wish
from semsense.site import Site

# The most features, and intervals, in a batch. The FFTs push the encoder out of the cache between calls.
_REPLAY_VALUES, _REPLAY_INTERVALS = 80_000, 256
_MOST_SAMPLES = 1 << 20  # in one call


class receiver(SiteBlock):
    """What `stft`, `encoder`, `link` and `publisher` do in a row, at less cost.

    For a site with [access], it also senses and reports the channels.
    """

    def __init__(
        self,
        site: str | Path | Site,
        name: str,
        address: str = "",
        erasure: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.site, self.hears, self._to, self._seed = Site.load(site), name, address, seed
        self.prepare()
        self.set_erasure(erasure)
        self._intervals: list[int] = []  # encoded, and waiting for the fusion node to take them
        self._frames: list[bytes] = []
        self._owed = 0  # the samples that they came from
        rate = open_source(self.site, name).sample_rate
        super().__init__([IQ], batch=iq_batch(rate, self.site.live))

    def prepare(self) -> None:
        site, name = self.site, self.hears
        self._receiver = Receiver(site, name, timeline := timeline_of(site, name))
        self._follower = timeline and Follower(site, name, timeline, self._to)
        extractor = self._receiver.listener.extractor
        self._timing = timing_of(site, name, self._set_time, self._receiver.keep)
        self._gauge, self._gain = Gauge(site, name, extractor), GainWatch(site, name)
        self._sending = Sending(site, name, self._to)
        self._enough = (
            1 if site.live else min(_REPLAY_VALUES / math.prod(extractor.shape), _REPLAY_INTERVALS)
        )

    @property
    def sent(self) -> int:
        return self._sending.publisher.sent

    @property
    def listening(self) -> float:
        """The share of the latest intervals that retunes have left."""
        return self._receiver.visits.listening if self._receiver.visits else 1.0

    def set_erasure(self, erasure: float) -> None:
        self._link, self._cut_off = ErasureLink(erasure, self._seed), erasure >= 1

    def begin(self) -> None:
        self._sending.open(self.fusion_address(self._to))

    def process(self, inputs: Streams, outputs: Streams) -> int:
        if not self._frames:
            iq = inputs[0][:_MOST_SAMPLES]
            if self._gain.changing():
                self._receiver.gain_changed()
            for _, piece in self._timing.pieces(self, iq):
                self._receiver.hear(piece)
                if self._receiver.is_shown and not self._cut_off:
                    self._sending.publisher.sweeper.hear(piece)
            while self._sending.publisher.wishes:
                self._grant(self._sending.publisher.wishes.popleft())
            self._owed = len(iq)
            # The first reports go at once, so that `finish` never waits for fusion to appear.
            if self._receiver.waiting >= (self._enough if self._sending.intervals else 1):
                self._gauge.read()
                self._queue(self._receiver.report())
        # Holding the samples until their reports are out keeps the stream from ending first.
        if self._send():
            self.consume(0, self._owed)
        return 0

    def finish(self) -> None:
        try:
            if not self._frames:
                self._queue(self._receiver.report() + self._receiver.last_clips())
                while not (self.halted or self._send()):
                    pass
        finally:
            self._sending.close(self.halted)

    def _set_time(self, time_s: Fraction) -> None:
        self._receiver.set_time(time_s, self._timing.center_hz if self._follower else None)

    def _grant(self, wish: Wish) -> None:
        if wish.what != Asked.SWEEP:
            self._receiver.grant(wish)
        elif self._follower:
            self._follower.hear(wish.body)

    def _queue(self, reports: list[tuple[int, bytes]]) -> None:
        self._intervals = [interval for interval, _ in reports]
        self._frames = [self._link.carry(data) for _, data in reports]

    def _send(self) -> bool:
        """Whether all that was encoded is out. It waits only a moment."""
        if self._frames:
            done = self._sending.send(self._intervals, self._frames)
            del self._intervals[:done], self._frames[:done]
        return not self._frames
