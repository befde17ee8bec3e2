"""A survey from the fusion node's report log, and the frequency and places of the transmitter."""

import logging
from datetime import datetime, timezone
from pathlib import Path

import numpy as np

from semsense.errors import SemsenseError
from semsense.fusion.detection_decoder import DetectionDecoder
from semsense.fusion.interpreter import in_band
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.report_log import read_log
from semsense.fusion.tuning import WORST_PPM
from semsense.inputs import open_model
from semsense.locating.likelihood import Readings
from semsense.site import Site
from semsense.survey.fitting import Survey
from semsense.survey.strays import wild_fixes
from semsense.survey.walk import Walk
from semsense.values import Records

log = logging.getLogger(__name__)
_USUAL_PPM = 15.0
_SAMPLE_S = 0.5  # at a walk, closer samples say the same
_BATCH = 256
_NARROW_HZ, _ON_HZ = 40e3, 3e3
_SEEN = np.dtype([("sample", "i8"), ("freq_hz", "f8"), ("width_hz", "f8")])


def survey_from_log(path: Path, site: Site, freq_hz: float, where: Walk | np.ndarray) -> Survey:
    """`where` is the walk, or the one place of a beacon."""
    if not open_model(site).manifest.detects:
        raise SemsenseError(
            f"{path} is from model '{site.model}'; calibrating needs a log of 'field'"
        )
    known, decoder = Knowledge(site), DetectionDecoder(open_model(site), len(site.names))
    every, reach_hz = (
        max(1, round(_SAMPLE_S / site.interval_s)),
        WORST_PPM * 1e-6 * freq_hz + _ON_HZ,
    )
    times_s: list[float] = []
    seen, parts, receivers = [np.empty(0, _SEEN)], [], []
    for batch in read_log(path, site, known, _BATCH * every):
        # One in each stretch of time, so that a log with gaps is thinned no further.
        if not (kept := [*{closed[0] // every: closed for closed in batch if closed[1]}.values()]):
            continue
        for (interval, _), found in zip(kept, decoder.decode(kept, known), strict=True):
            near = (found.table["confidence"] > 0.5) & (
                np.abs(found.table["freq_hz"] - freq_hz) < reach_hz + found.table["width_hz"] / 6
            )
            if found.readings and near.any():
                table = found.table[near]
                seen.append(
                    np.array(
                        [(len(times_s), row["freq_hz"], row["width_hz"]) for row in table], _SEEN
                    )
                )
                parts.append(found.readings.rows(near))
            times_s.append((interval + 0.5) * site.interval_s)
            receivers.append(known.layout.positions_m.copy())
    if not (known.sample_rate and known.center_hz and times_s):
        raise SemsenseError(f"{path} holds no report with a centre frequency")
    places_m = (
        where.at(np.array(times_s))
        if isinstance(where, Walk)
        else np.tile(where, (len(times_s), 1))
    )
    tried = np.isfinite(places_m[:, 0])
    if isinstance(where, Walk) and not tried.any():
        raise SemsenseError(
            f"the log ({_span(times_s[0], times_s[-1])}) has no signal while the track runs "
            f"({_span(*where.times_s[[0, -1]])}); times with no zone are taken as UTC"
        )
    if abs(freq_hz - known.center_hz) >= known.sample_rate / 2:
        raise SemsenseError(
            f"{freq_hz:.10g} Hz is outside the log's band around {known.center_hz:.10g} Hz"
        )

    signals: Records = np.concatenate(seen)
    ppm_hz = 1e-6 * freq_hz
    on = tried[signals["sample"]]
    if on.any():
        off_hz = (
            _nearest_frequent(signals["freq_hz"][on] - decoder.tuning.common_hz - freq_hz, ppm_hz)
            + decoder.tuning.common_hz
        )
        on &= np.abs(signals["freq_hz"] - freq_hz - off_hz) < _ON_HZ + signals["width_hz"] / 6
        # With two on the channel, it is not known which is the survey's.
        on &= np.bincount(signals["sample"][on], minlength=len(times_s))[signals["sample"]] == 1
    if not on.any():
        raise SemsenseError(f"{path} has no emitter at {freq_hz:.10g} Hz")
    if on.sum() < tried.sum() / 2:
        log.warning("the transmitter was found in only %d of %d samples", on.sum(), tried.sum())
    found = signals["sample"][on]
    on[on] = ~wild_fixes(
        places_m[found], np.array(receivers)[found], lambda i: f"at {_span(times_s[found[i]])}"
    )
    # A pause in speech narrows a signal, but takes nothing from its power.
    width_hz, samples = float(np.median(signals["width_hz"][on])), signals["sample"][on]
    readings = Readings(*map(np.concatenate, zip(*parts, strict=True))).rows(on)
    shifts_hz = decoder.tuning.shifts_hz + np.median(signals["freq_hz"][on]) - freq_hz
    measured = (readings.below_db < 10).any(0)
    if width_hz > _NARROW_HZ:
        # Echoes tilt a wide signal, and move its centre at each receiver.
        log.warning(
            "the transmitter is too wide to show tuning errors under %.0f ppm",
            width_hz / 4 / ppm_hz,
        )
        measured &= np.abs(shifts_hz) > width_hz / 4
    setups = [known.setup(r) for r in range(len(site.names))]
    fields = [
        {
            "floor_db": None,
            "setup": setup,
            "tuning_ppm": round(setup.ppm - shift_hz / ppm_hz, 1) if ok else None,
        }
        for setup, shift_hz, ok in zip(setups, shifts_hz.tolist(), measured, strict=True)
    ]
    return Survey(
        site.names,
        places_m[samples],
        np.array(receivers)[samples],
        in_band(readings, np.full(len(samples), width_hz), known.sample_rate),
        known.layout.origin,
        fields,
    )


def _nearest_frequent(offsets_hz: np.ndarray, ppm_hz: float) -> float:
    """Where the transmitter appears, since all the receivers together may be off."""
    steps, counts = np.unique(np.round(offsets_hz / _ON_HZ), return_counts=True)
    peak_hz = (
        _ON_HZ
        * steps[(counts / (1 + (steps * _ON_HZ / (_USUAL_PPM * ppm_hz + _ON_HZ)) ** 2)).argmax()]
    )
    return float(np.median(offsets_hz[np.abs(offsets_hz - peak_hz) <= _ON_HZ]))


def _span(*times_s: float) -> str:
    return " to ".join(
        datetime.fromtimestamp(t, timezone.utc).strftime("%Y-%m-%d %H:%M:%S") for t in times_s
    )
