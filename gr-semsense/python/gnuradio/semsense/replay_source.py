"""A recording as a stream."""

from pathlib import Path

import pmt
from gnuradio.semsense._block import DONE, Block, Streams
from gnuradio.semsense._streams import FREQ, IQ, IQ_BATCH, RATE, TIME, time_value

from semsense.recordings import Capture, Reader, Recording, open_recording


class replay_source(Block):
    """Plays any recording once, as fast as it is taken. Each capture starts with a radio's tags."""

    recorded = True

    def __init__(
        self,
        path: str | Path | Recording,
        format: str = "",
        sample_rate: float = 0,
        center_hz: float = 0,
    ) -> None:
        self.recording = (
            path
            if isinstance(path, Recording)
            else open_recording(path, format, sample_rate, center_hz or None)
        )
        self.played = 0
        self._capture = self._at = 0
        self._reader: Reader | None = None
        super().__init__(outputs=[IQ], batch=IQ_BATCH)

    def begin(self) -> None:
        self._reader = Reader(self.recording)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        assert self._reader
        if self._capture == len(self.recording.captures):
            return DONE
        capture = self.recording.captures[self._capture]
        if self._at == 0:
            self._tag(capture)
        count = min(len(outputs[0]), capture.samples - self._at)
        self._reader.read_into(capture.first + self._at, outputs[0][:count])
        self._at, self.played = self._at + count, self.played + count
        if self._at == capture.samples:
            self._capture, self._at = self._capture + 1, 0
        return count

    def finish(self) -> None:
        if self._reader:
            self._reader.close()

    def _tag(self, capture: Capture) -> None:
        offset = self.nitems_written(0)
        self.add_item_tag(0, offset, RATE, pmt.from_double(self.recording.sample_rate))
        self.add_item_tag(0, offset, TIME, time_value(self.recording.time_s(capture)))
        if capture.center_hz is not None:
            self.add_item_tag(0, offset, FREQ, pmt.from_double(capture.center_hz))
