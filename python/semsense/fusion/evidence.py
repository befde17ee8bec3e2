"""Of all receivers' clips of a whole transmission, keeps the strongest receiver's."""

from dataclasses import dataclass, field
from typing import NamedTuple

from semsense.report.clip import Clip
from semsense.site.band import CHANNEL_HZ

_CHOOSING_S = 0.5  # from the first receiver's first clip
_ENDED_S = 0.5


class Kept(NamedTuple):
    receiver: int
    freq_hz: float  # true
    clip: Clip


@dataclass
class _Run:
    """One receiver's clips of one transmission."""

    first_s: float
    last_s: float
    freq_hz: float
    snr_db: float
    waiting: list[Kept] = field(default_factory=list)
    chosen: bool | None = None

    def shares_channel(self, other: "_Run") -> bool:
        return abs(self.freq_hz - other.freq_hz) < CHANNEL_HZ / 2


class Evidence:
    def __init__(self) -> None:
        self._runs: dict[tuple[int, float], _Run] = {}  # by receiver and the clips' centre
        self._kept: list[Kept] = []

    def add(self, own: Kept, now_s: float) -> None:
        key = own.receiver, own.clip.center_hz
        run = self._runs.setdefault(key, _Run(now_s, now_s, own.freq_hz, own.clip.snr_db))
        run.last_s = now_s
        if run.chosen is not False:
            (self._kept if run.chosen else run.waiting).append(own)

    def choose(self, now_s: float) -> None:
        runs = list(self._runs.values())
        for run in runs:
            if run.chosen is None and abs(now_s - run.first_s) >= _CHOOSING_S:
                self._elect([own for own in runs if run.shares_channel(own)])
        for run in runs:
            # A chosen receiver that fails leaves the rest of the transmission to the next best.
            if run.chosen and abs(now_s - run.last_s) >= _ENDED_S:
                for other in runs:
                    if (
                        other.chosen is False
                        and run.shares_channel(other)
                        and other.last_s == now_s
                    ):
                        other.chosen, other.first_s = None, now_s
        self._runs = {
            key: run
            for key, run in self._runs.items()
            if abs(now_s - run.last_s) < _ENDED_S or run.chosen is None
        }

    def take(self) -> list[Kept]:
        kept, self._kept = self._kept, []
        return kept

    def _elect(self, rivals: list[_Run]) -> None:
        new = [run for run in rivals if run.chosen is None]
        best = max(new, key=lambda run: run.snr_db)
        # A weak receiver may notice late what is being kept already.
        late = any(run.chosen and run.last_s >= best.last_s for run in rivals)
        for run in new:
            run.chosen = run is best and not late
            self._kept += run.waiting * run.chosen
            run.waiting = []
