"""A board as Prometheus metrics. What is unknown has no sample."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from semsense.dashboard.board import Board

_RECEIVER_GAUGES = {
    "heard_ago_s": ("last_heard_seconds", "Since its last report"),
    "loss": ("loss_ratio", "Of the last 100 intervals"),
    "clock_offset_s": ("clock_offset_seconds", "Positive if it is ahead"),
    "noise_db": ("noise_dbfs", "The whole band's noise"),
    "clipped": ("clipped_ratio", "Of its last reports"),
}


class BoardMetrics(Collector):
    def __init__(self, board: Board) -> None:
        self._board = board

    def collect(self) -> Iterator[Metric]:
        board = self._board
        yield CounterMetricFamily("semsense_intervals", "Intervals fused", board.intervals)
        if board.lines and (emitters := board.lines[-1]["emitters"]) is not None:
            yield GaugeMetricFamily("semsense_emitters", "In the last interval", len(emitters))
            yield GaugeMetricFamily(
                "semsense_tracks", "Listed in the last interval", len(board.lines[-1]["tracks"])
            )
        for name, what, label, counts in (
            (
                "semsense_reports",
                "Reports fused",
                "receiver",
                {n: board.reports[n] for n in board.site.names},
            ),
            ("semsense_dropped_frames", "Frames dropped", "reason", board.dropped()),
        ):
            counter = CounterMetricFamily(name, what, labels=[label])
            for key, count in counts.items():
                counter.add_metric([key], count)
            yield counter
        receivers = board.receivers()
        for key, (name, what) in _RECEIVER_GAUGES.items():
            gauge = GaugeMetricFamily(f"semsense_receiver_{name}", what, labels=["receiver"])
            for receiver in receivers:
                if receiver.get(key) is not None:
                    gauge.add_metric([receiver["name"]], receiver[key])
            yield gauge
