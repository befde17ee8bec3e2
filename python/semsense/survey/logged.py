"""A survey from the fusion node's report log, and the frequency and places of the transmitter."""

import logging
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path

import numpy as np

from semsense.errors import SemsenseError
from semsense.fusion.interpreter import Closed, Interpreter
from semsense.fusion.locator import Readings
from semsense.fusion.report_log import read_log
from semsense.receiver import signals
from semsense.site import Site
from semsense.survey.fitting import Survey
from semsense.survey.walk import Walk

log = logging.getLogger(__name__)
_WORST_PPM, _USUAL_PPM = 120.0, 15.0
_SAMPLE_S = 0.5  # at a walk, closer samples say the same
_BATCH = 64
_NARROW = 16 * signals.BIN


def survey_from_log(path: Path, site: Site, freq_hz: float, where: Walk | np.ndarray) -> Survey:
    """`where` is the walk, or the one place of a beacon."""
    if site.open_model().manifest.decoder != "signals":
        raise SemsenseError(
            f"{path} is from model '{site.model}'; calibrating needs a log of 'field'"
        )
    interpreter = Interpreter(site)
    known, every = interpreter.known, max(1, round(_SAMPLE_S / site.interval_s))
    span_s = [np.inf, -np.inf]

    def batches() -> Iterator[tuple[list[Closed], np.ndarray]]:
        for batch in read_log(path, site, interpreter, _BATCH * every):
            kept = [closed for closed in batch if closed[1]][::every]
            times_s = (np.array([interval for interval, _ in kept]) + 0.5) * site.interval_s
            span_s[:] = min([span_s[0], *times_s]), max([span_s[1], *times_s])
            places_m = (
                where.at(times_s) if isinstance(where, Walk) else np.tile(where, (len(kept), 1))
            )
            if len(rows := np.flatnonzero(np.isfinite(places_m[:, 0]))):
                yield [kept[row] for row in rows], places_m[rows]

    centers: list[Counter[float]] = [Counter() for _ in site.names]
    for batch, _ in batches():
        _count_centers(interpreter, batch, centers)
    if not (known.sample_rate and known.center_hz and np.isfinite(span_s[0])):
        raise SemsenseError(f"{path} holds no report with a centre frequency")
    if isinstance(where, Walk) and not any(centers):
        raise SemsenseError(
            f"the log ({_span(*span_s)}) has no signal while the track runs "
            f"({_span(*where.times_s[[0, -1]])}); "
            "times with no zone are taken as UTC"
        )
    center, ppm = (
        (freq_hz - known.center_hz) / known.sample_rate,
        1e-6 * known.center_hz / known.sample_rate,
    )
    if abs(center) >= 0.5:
        raise SemsenseError(
            f"{freq_hz:.10g} Hz is outside the log's band around {known.center_hz:.10g} Hz"
        )
    shifts = [_shift(counts, center, ppm) for counts in centers]
    known.tuning[:] = [shift or 0 for shift in shifts]

    places, receivers, parts, widths, tried = [], [], [], [], 0
    for batch, places_m in batches():
        found, tried = interpreter.separate(batch)[0], tried + len(batch)
        assert found.bands is not None
        on = np.abs(found.bands[:, 0] - center) < 2 * signals.BIN + found.bands[:, 1] / 6
        # With two on the channel, it is not known which is the survey's.
        on &= np.bincount(found.rows[on], minlength=len(batch))[found.rows] == 1
        places.append(places_m[found.rows[on]])
        receivers.append(np.tile(known.layout.positions_m, (on.sum(), 1, 1)))
        parts.append(found.in_band().rows(on))
        widths.append(found.bands[on, 1])
    if not (heard := sum(map(len, places))):
        raise SemsenseError(f"{path} has no emitter at {freq_hz:.10g} Hz")
    if heard < tried / 2:
        log.warning("the transmitter was found in only %d of %d samples", heard, tried)
    if (width := float(np.median(np.concatenate(widths)))) > _NARROW:
        # Echoes tilt a wide signal, and move its centre at each receiver.
        log.warning(
            "the transmitter is too wide to show tuning errors under %.0f ppm", width / 4 / ppm
        )
        shifts = [shift if shift and abs(shift) > width / 4 else None for shift in shifts]
    setups = [known.setup(r) for r in range(len(site.names))]
    fields = [
        {
            "floor_db": None,
            "setup": setup,
            "tuning_ppm": None if shift is None else round(setup.ppm - shift / ppm, 1),
        }
        for setup, shift in zip(setups, shifts, strict=True)
    ]
    readings = Readings(*map(np.concatenate, zip(*parts, strict=True)))
    return Survey(
        site.names,
        np.concatenate(places),
        np.concatenate(receivers),
        readings,
        known.layout.origin,
        fields,
    )


def _count_centers(
    interpreter: Interpreter, batch: list[Closed], centers: list[Counter[float]]
) -> None:
    frames = [report for _, reports in batch for report in reports.values()]
    latents = interpreter.quantizer.latents(
        interpreter.quantizer.fields.unpack([f.payload for f in frames])
    )
    for report, rows in zip(
        frames, latents[:, : signals.SURE].reshape(len(frames), -1, signals.COLUMNS), strict=True
    ):
        centers[report.receiver].update(
            rows[rows[:, signals.SNR] > signals.NONE_DB + 0.1, signals.CENTER].tolist()
        )


def _shift(counts: Counter[float], center: float, ppm: float) -> float | None:
    """How much higher one receiver hears the transmitter: at the frequent signal that is nearest."""
    shifts, weights = np.array(list(counts)) - center, np.array(list(counts.values()))
    near = np.abs(shifts) < _WORST_PPM * ppm + signals.BIN
    if not near.any():
        return None
    shifts, weights = shifts[near], weights[near]
    peak = shifts[(weights / (1 + (shifts / (_USUAL_PPM * ppm + signals.BIN)) ** 2)).argmax()]
    own = np.abs(shifts - peak) < 1.5 * signals.BIN
    return float(np.average(shifts[own], weights=weights[own]))


def _span(*times_s: float) -> str:
    return " to ".join(
        datetime.fromtimestamp(t, timezone.utc).strftime("%Y-%m-%d %H:%M:%S") for t in times_s
    )
