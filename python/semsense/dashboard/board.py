"""What the page shows, made from output lines."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from semsense.fusion.knowledge import Knowledge
from semsense.fusion.node import FusionNode
from semsense.fusion.transmissions import Transmissions
from semsense.site import Site
from semsense.values import Line, Result, seconds_of

WINDOW = 300  # intervals
_LOSS_WINDOW, _TRAIL, _KEPT_TRANSMISSIONS, _MOST_TRACKS = 100, 120, 400, 60
_BACKLOG = 20_000


@dataclass
class Controls:
    """What the page may change. Only the demo has any."""

    erasure: float = 0.0
    off: set[int] = field(default_factory=set)

    def apply(self) -> None:
        raise NotImplementedError


class Board:
    def __init__(self, site: Site, known: Knowledge) -> None:
        self.site, self.known = site, known
        self.truth: Callable[[int], list[Line]] | None = None
        self.controls: Controls | None = None
        self.clear()

    def clear(self) -> None:
        self.lines: deque[Line] = deque(maxlen=WINDOW)
        self.health: dict[str, Line] = {}
        self.reports: Counter[str] = Counter()
        self.intervals = 0
        self._heard: dict[str, int] = {}  # the last interval of each
        self._transmissions = Transmissions(self.site.interval_s)
        self._ended: deque[Line] = deque(maxlen=_KEPT_TRANSMISSIONS)
        self._trails: dict[int, deque[tuple[float, float]]] = {}

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            self._ended.extend(run.to_dict() for run in self._transmissions.follow([result]))
            line = result.to_dict()
            self.lines.append(line)
            self.intervals += 1
            self.reports.update(line["receivers"])
            self._heard |= dict.fromkeys(line["receivers"], line["interval"])
            self.health = line.get("health", self.health)
            self._trails = {t["id"]: self._trail(t) for t in line["tracks"]}

    def refresh(self) -> None:
        """Called often, on the server's thread."""

    def dropped(self) -> dict[str, int]:
        return {}

    def state(self, at: int | None = None) -> Line:
        last = (
            self.lines[-1]
            if self.lines
            else {"interval": 0, "time": None, "emitters": None, "tracks": []}
        )
        known, access, prior = self.known, self.site.access, self.known.prior
        channels_hz = []
        if access and known.center_hz:
            channels_hz = (access.plan(known.center_hz).offsets_hz + known.center_hz).tolist()

        def named(signal: Line) -> Line:
            """With the modulation of the channel that holds it, as last classified."""
            near = np.abs(np.array(channels_hz) - (signal["freq_hz"] or 0))
            if not (
                access
                and len(near)
                and near.min() + 0.4 * (signal["bandwidth_hz"] or 0) <= access.width_hz / 2
                and signal.get("active", True)
            ):
                return signal
            return signal | {
                "modulation": last.get("modulations", [None] * len(near))[near.argmin()]
            }

        tracks = sorted(last["tracks"], key=lambda t: t["last_seen"])[-_MOST_TRACKS:]
        runs = [
            *self._ended,
            *(run.to_dict() | {"on": True} for run in self._transmissions.under_way()),
        ]
        return {
            "time": last["time"],
            "interval_s": self.site.interval_s,
            "window": WINDOW,
            "calibrated": last.get("calibrated", False),
            "area": [prior.x_m, prior.y_m],
            "band": {"center_hz": known.center_hz or 0, "sample_rate": known.sample_rate},
            "receivers": self.receivers(),
            "emitters": None if last["emitters"] is None else [named(e) for e in last["emitters"]],
            "tracks": [
                named(t) | {"trail": list(self._trails.get(t["id"], ()))}
                for t in sorted(tracks, key=lambda t: t["id"])
            ],
            "truth": self.truth(last["interval"]) if self.truth and self.lines else None,
            "transmissions": [
                run
                | {
                    "ago_s": seconds_of(last["time"])
                    + self.site.interval_s
                    - seconds_of(run["start"])
                }
                for run in runs
            ],
            "channels_hz": channels_hz,
            "channel_width_hz": access.width_hz if access else None,
            "history": [_channel_letters(line) for line in self.lines],
            "dropped": self.dropped(),
            "controls": self.controls
            and {"erasure": self.controls.erasure, "off": sorted(self.controls.off)},
        }

    def receivers(self) -> list[Line]:
        recent, site = list(self.lines)[-_LOSS_WINDOW:], self.site
        heard, clipped, crowded = (
            Counter(n for line in recent for n in line.get(key, ()))
            for key in ("receivers", "clipped", "crowded")
        )
        sent: Counter[str] = Counter()
        for line in recent:
            sent.update(dict(zip(line["receivers"], line.get("report_bytes", ()), strict=False)))
        rows = []
        for name, (x_m, y_m) in zip(
            site.names, self.known.layout.positions_m.tolist(), strict=True
        ):
            silent = recent[-1]["interval"] - self._heard[name] if name in self._heard else None
            rows.append(
                self.health.get(name, {})
                | {
                    "name": name,
                    "x_m": None if math.isnan(x_m) else x_m,
                    "y_m": None if math.isnan(y_m) else y_m,
                    "heard_ago_s": None if silent is None else silent * site.interval_s,
                    "loss": 1 - heard[name] / len(recent) if recent else None,
                    "clipped": clipped[name] / heard[name] if heard[name] else None,
                    "crowded": crowded[name] > 0,
                    "uncalibrated": bool(recent) and name in recent[-1].get("uncalibrated", ()),
                    "bytes_a_second": sent[name] / len(recent) / site.interval_s if sent else None,
                }
            )
        return rows

    def _trail(self, track: Line) -> deque[tuple[float, float]]:
        trail, place = (
            self._trails.get(track["id"]) or deque(maxlen=_TRAIL),
            (track["x_m"], track["y_m"]),
        )
        if not trail or math.dist(trail[-1], place) > track["radius_m"] / 8:
            trail.append(place)
        return trail


class LiveBoard(Board):
    """The fusion node only appends to a queue here, so no browser can hold it up."""

    def __init__(self, site: Site, node: FusionNode) -> None:
        super().__init__(site, node.known)
        self._node, self._waiting = node, deque[Result](maxlen=_BACKLOG)
        self._offered_s = time.monotonic()

    def offer(self, results: list[Result]) -> None:
        self._waiting.extend(results)
        self._offered_s = time.monotonic()

    def refresh(self) -> None:
        self.add(self._waiting.popleft() for _ in range(len(self._waiting)))
        self.health = self._node.health(time.time())

    def dropped(self) -> dict[str, int]:
        return dict(self._node.gate.dropped)

    def state(self, at: int | None = None) -> Line:
        self.refresh()
        stale = (
            time.monotonic() - self._offered_s
            > 2 * self.site.interval_s + self.site.link.deadline_s + 1.5
        )
        return super().state() | {"mode": "live" if self.site.live else "replay", "stale": stale}


def _channel_letters(line: Line) -> str | None:
    """A letter a channel: busy, idle, unknown, or granted to a user. None if no receiver was heard."""
    if line["emitters"] is None and not line.get("grants"):
        return None
    letters = [{True: "b", False: "i", None: "u"}[busy] for busy in line.get("channels", ())]
    for grant in line.get("grants", ()):
        letters[grant["channel"]] = "g"
    return "".join(letters)
