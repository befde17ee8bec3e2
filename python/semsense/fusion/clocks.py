"""How far each receiver's clock is from the others'.

A frame cannot arrive before it is sent. So a receiver's stamp bounds its offset from below, and
its stamp on hearing fusion's beacon bounds it from above. A slow link only widens the bounds: it
never makes a good clock look wrong.
"""

import logging
import math
import statistics

from semsense.report.control import Health

log = logging.getLogger(__name__)
NAMED, REFUSED = 0.1, 0.5  # offsets, in intervals
_FINEST_S = 0.002
_LOOSEST_S = 1.0  # wider bounds have no vote
_DRIFT = 2e-4
_BEACON_WAIT_S = 2.0


class Clocks:
    def __init__(self, names: list[str], interval_s: float, status_s: float) -> None:
        self._names = names
        self.recent_s = 3 * status_s + 2  # a receiver that is silent for longer has gone
        self._named_s, self._refused_s = (max(s * interval_s, _FINEST_S) for s in (NAMED, REFUSED))
        self._bounds: dict[int, tuple[float, float, float]] = {}  # low, high, and when
        self._unsure_until: dict[int, float] = {}
        self._named: set[int] = set()
        self._wrong: set[int] = set()
        self._agreed_at = -math.inf
        self._agreed = 0.0, 0.0  # bounds on the time that most receivers keep, less this host's
        self.shift_s = 0.0  # to add to this host's time, if that is what is wrong

    def offset_s(self, receiver: int) -> float | None:
        """Positive if the receiver is ahead; None until both bounds are known."""
        low, high, _ = self._bounds.get(receiver, (0, math.inf, 0))
        return None if math.isinf(high) else (low + high) / 2 - self.shift_s

    def is_off(self, receiver: int) -> bool:
        return receiver in self._named

    def trusted(self, receiver: int, now_s: float) -> bool:
        return receiver not in self._wrong and self._unsure_until.get(receiver, 0) <= now_s

    def step(self, by_s: float, now_s: float) -> None:
        """This host's clock has just been set forward by so much."""
        self._bounds = {
            r: (low - by_s, high - by_s, then_s + by_s)
            for r, (low, high, then_s) in self._bounds.items()
        }
        self._agree(now_s)

    def hear(
        self, receiver: int, sent_s: float, health: Health, now_s: float, stalled_s: float = 0
    ) -> None:
        """A receiver has not been silent for the `stalled_s` in which this host did not listen."""
        low = sent_s - now_s
        high = (
            math.inf
            if math.isnan(health.beacon_lag_s)
            else health.beacon_lag_s + health.lag_rounding_s + _DRIFT * health.beacon_age_s
        )
        high = high if high >= low - _FINEST_S else math.inf  # a clock was set in between
        one_way = False
        if receiver in self._bounds:
            old_low, old_high, then_s = self._bounds[receiver]
            one_way = math.isinf(old_high) and abs(now_s - then_s) < self.recent_s + stalled_s
            slack = _DRIFT * abs(now_s - then_s)
            if (
                old_low - slack <= high < math.inf
                and low <= old_high + slack
                and high - low > 2 * _FINEST_S
            ):
                low, high = max(low, old_low - slack), min(high, old_high + slack)
        if high < math.inf or low - self.shift_s >= -self._refused_s:
            self._unsure_until.pop(receiver, None)
        elif not one_way:
            # Behind, or far away: a beacon will tell. A link that carries none is believed after a while.
            self._unsure_until[receiver] = now_s + _BEACON_WAIT_S
        self._bounds[receiver] = low, high, now_s
        if abs(now_s - self._agreed_at) > 0.2 or len(self._bounds) < 16:
            self._agree(now_s)
        self._judge(receiver)

    def _agree(self, now_s: float) -> None:
        self._agreed_at, before = now_s, self._agreed
        known = [
            b
            for b in self._bounds.values()
            if b[1] - b[0] < _LOOSEST_S and abs(now_s - b[2]) < self.recent_s
        ]
        self._agreed = 0.0, 0.0
        if len(known) > 1:
            low, high = (statistics.median_low(b[side] for b in known) for side in (0, 1))
            alike = sum(b[0] - high < self._named_s and low - b[1] < self._named_s for b in known)
            if (
                alike > max(len(known) / 2, len(self._names) / 4)
                and max(low, -high) > self._named_s
            ):
                self._agreed = low, high
        self.shift_s = sum(self._agreed) / 2
        if any(self._agreed) != any(before):
            if self.shift_s:
                log.warning(
                    "this host's clock is %+.3f s from most receivers'; theirs is used",
                    -self.shift_s,
                )
            for receiver in self._bounds:
                self._judge(receiver)

    def _judge(self, receiver: int) -> None:
        low, high, _ = self._bounds[receiver]
        ahead_s, behind_s = low - self._agreed[1], self._agreed[0] - high
        off_s, name = max(ahead_s, behind_s), self._names[receiver]
        wrong = off_s > self._refused_s
        if off_s > self._named_s and (
            receiver not in self._named or wrong > (receiver in self._wrong)
        ):
            log.warning(
                "the clock of receiver '%s' is %.3f s %s; check its NTP%s",
                name,
                off_s,
                "ahead" if ahead_s > behind_s else "behind",
                ". Its reports are dropped until then" * wrong,
            )
            self._named.add(receiver)
        elif off_s < self._named_s / 2 and receiver in self._named:
            log.info("the clock of receiver '%s' is right again", name)
            self._named.discard(receiver)
        (self._wrong.add if wrong else self._wrong.discard)(receiver)
