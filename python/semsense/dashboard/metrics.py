"""A board as Prometheus metrics. What is unknown has no sample."""

from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from semsense.dashboard.board import Board, LiveBoard
from semsense.values import Line

_LOSS_WINDOW = 100  # intervals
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
        if isinstance(board, LiveBoard):
            yield CounterMetricFamily("semsense_intervals", "Intervals fused", board.intervals)
            reports = {name: board.reports[name] for name in board.site.names}
            yield _counter("reports", "Reports fused", "receiver", reports)
            yield _counter("dropped_frames", "Frames dropped", "reason", board.node.dropped)
            last = board.recent[-1] if board.recent else None
            counts = last and last.emitters is not None and (len(last.emitters), len(last.tracks))
            receivers = list(_receivers(board))
        else:
            state = board.state()
            tracks, receivers = state.get("tracks"), state.get("receivers", [])
            counts = (
                tracks is not None
                and not state["unknown"]
                and (sum(track["active"] for track in tracks) + len(state["loose"]), len(tracks))
            )
        if counts:
            yield GaugeMetricFamily("semsense_emitters", "In the last interval", counts[0])
            yield GaugeMetricFamily("semsense_tracks", "Listed in the last interval", counts[1])
        for key, (name, what) in _RECEIVER_GAUGES.items():
            gauge = GaugeMetricFamily(f"semsense_receiver_{name}", what, labels=["receiver"])
            for receiver in receivers:
                if receiver.get(key) is not None:
                    gauge.add_metric([receiver["name"]], receiver[key])
            yield gauge


def _counter(name: str, what: str, label: str, counts: Mapping[str, int]) -> Metric:
    counter = CounterMetricFamily(f"semsense_{name}", what, labels=[label])
    for key, count in dict(counts).items():
        counter.add_metric([key], count)
    return counter


def _receivers(board: LiveBoard) -> Iterator[Line]:
    """From the node itself, so that a history that cannot be written hides nothing."""
    recent, health = board.recent[-_LOSS_WINDOW:], board.node.health(board.site.pace.now_s())
    for name in board.site.names:
        heard = sum(name in result.receivers for result in recent)
        clipped = sum(name in result.notes.get("clipped", ()) for result in recent)
        last = board.last_heard.get(name) if recent else None
        yield health.get(name, {}) | {
            "name": name,
            "heard_ago_s": None
            if last is None
            else (recent[-1].interval - last) * board.site.interval_s,
            "loss": 1 - heard / len(recent) if recent else None,
            "clipped": clipped / heard if heard else None,
        }
