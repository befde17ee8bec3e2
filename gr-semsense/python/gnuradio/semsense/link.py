"""A lossy link for reports."""

from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._streams import REPORT, read_reports, write_reports

from semsense.report.erasure import ErasureLink


class link(Block):
    """Drops a share `erasure` of the reports, before a publisher or after a subscriber."""

    def __init__(self, erasure: float = 0.0, seed: int = 0) -> None:
        self._seed = seed
        self.set_erasure(erasure)
        super().__init__([REPORT], [REPORT], batch=256)

    def set_erasure(self, erasure: float) -> None:
        self._link = ErasureLink(erasure, self._seed)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        intervals, frames = read_reports(inputs[0][: len(outputs[0])])
        self.consume(0, len(frames))
        return write_reports(outputs[0], intervals, [self._link.carry(data) for data in frames])
