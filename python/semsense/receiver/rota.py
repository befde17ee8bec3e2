"""Which signals go into a report that has no room for all.

The fusion node holds on to a signal that a crowded report leaves out. So what is new, has changed or
has ended goes first, after the watched channels, and the steady ones take turns.
"""

from dataclasses import replace

import numpy as np

from semsense import bands
from semsense.report import detections as payload
from semsense.site.link import MOST_BYTES
from semsense.values import ALWAYS, DETECTION, Report

_CHANGED_DB = 5.0
# Each is worth this many intervals of waiting.
_WATCHED, _NEWS, _DOUBTFUL, _IGNORED = 1000.0, 12.0, -40.0, -1e6


class Rota:
    def __init__(self, budget_bytes: int, watch: np.ndarray, ignore: np.ndarray) -> None:
        self._budget, self._watch, self._ignore = budget_bytes, watch, ignore
        self._told = np.empty(0, DETECTION)  # what the fusion node holds; NaN dB if never sent
        self._waited = np.empty(0)
        if budget_bytes < MOST_BYTES:  # loads the kernel now, so that no report is late for it
            bands.pair_up(self._told, self._told)

    def payloads(self, report: Report) -> list[bytes]:
        found = report.detections
        if payload.cuts(report.span, found, self._budget)[-1] == len(found):
            self._told, self._waited = found, np.zeros(len(found))
            return payload.pack(report, self._budget)

        pairs = bands.pair_up(self._told, found)
        told_db = np.append(self._told["power_db"], np.nan)[pairs]
        gone = np.isfinite(self._told["power_db"])
        gone[pairs[pairs >= 0]] = False
        ended = self._told[gone]
        news = np.append(~(np.abs(found["power_db"] - told_db) < _CHANGED_DB), np.ones(len(ended)))
        waited = np.append(np.append(self._waited, 0)[pairs], self._waited[gone]) + 1
        signals = np.concatenate([found, ended])
        band = signals["freq_hz"], signals["width_hz"]
        # Every receiver ranks equals by frequency, so that they tend to tell of the same ones at once.
        rank = (
            waited
            + _NEWS * news
            + _WATCHED * bands.on_channels(*band, self._watch)
            + _DOUBTFUL * ((signals["confidence"] > 0) & (signals["confidence"] < 0.5))
            + _IGNORED * bands.on_channels(*band, self._ignore)
            - (signals["freq_hz"] - report.span.low_hz) / report.span.width_hz
        )
        told = signals.copy()
        signals["power_db"][len(found) :], signals["on"][len(found) :] = -np.inf, ALWAYS
        order = np.argsort(-rank)
        sent = np.zeros(len(signals), bool)
        sent[order[: payload.cuts(report.span, signals[order], self._budget)[-1]]] = True
        told["power_db"][: len(found)] = np.where(sent[: len(found)], found["power_db"], told_db)
        kept = ~sent | np.isfinite(signals["power_db"])
        self._told, self._waited = told[kept], (waited * ~sent)[kept]
        return payload.pack(replace(report, detections=signals[order]), self._budget)
