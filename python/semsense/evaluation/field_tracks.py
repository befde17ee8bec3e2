"""Tracks, from IQ through the fusion node's own interpreter."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from tqdm import trange

from semsense.evaluation import losses
from semsense.evaluation.field_set import Ears
from semsense.evaluation.findings import percent
from semsense.fusion.decoder import Line
from semsense.fusion.interpreter import Closed, Interpreter
from semsense.report.frame import Frame, Kind
from semsense.simulate import field
from semsense.simulate.site import field_site
from semsense.site import Site

NARROW = 11e3 / field.SAMPLE_RATE  # what a 12.5 kHz channel carries
_TURN, _HOUR = 4, 36_000  # intervals


def station(rng: np.random.Generator, number: int, offset: float) -> field.FieldEmitter:
    place, waveform = (
        rng.uniform(0, field.SIDE_M, 2).tolist(),
        str(rng.choice(["FM", "4FSK", "QPSK"])),
    )
    return field.FieldEmitter.keyed(
        place, offset, NARROW, rng.uniform(*field.IN_BAND_SNR_DB), waveform=waveform, station=number
    )


def hear(
    ears: Ears, seed: int, positions_m: np.ndarray, on: dict[int, Sequence[field.FieldEmitter]]
) -> list[Closed]:
    """The reports of each interval in `on`."""
    closed = []
    for interval, emitters in on.items():
        payloads = ears.quantizer.fields.pack(
            ears.codes(field.FieldScene(seed, interval, emitters=emitters), positions_m, 0)
        )
        closed.append(
            (interval, {r: Frame(Kind.LATENTS, r, 0, interval, p) for r, p in enumerate(payloads)})
        )
    return closed


def fuse(ears: Ears, positions_m: np.ndarray, closed: list[Closed]) -> list[Line]:
    return Interpreter(Site.model_validate(field_site(positions_m, "", ears.model.name))).lines(
        closed
    )


def alternating(ears: Ears, seed: int, trials: int, receivers: int) -> Line:
    """Three stations take two turns each on one channel, and the first returns an hour later."""
    three = kept = 0
    for trial in trange(seed, seed + trials, desc="stations", disable=None, leave=False):
        rng, positions_m = np.random.default_rng(trial), field.draw_receivers(trial, receivers)
        offset = rng.uniform(0.02, 0.4)
        stations = [station(rng, number, offset) for number in range(3)]
        speakers = {i: i // _TURN % 3 for i in range(6 * _TURN)} | dict.fromkeys(
            range(_HOUR, _HOUR + 2), 0
        )
        lines = fuse(
            ears,
            positions_m,
            hear(ears, trial, positions_m, {i: [stations[s]] for i, s in speakers.items()}),
        )
        used = [Counter[int]() for _ in stations]
        for line in lines[:-2]:
            used[speakers[line["interval"]]].update(e["track"] for e in line["emitters"])
        usual = [max(counts, key=counts.__getitem__, default=None) for counts in used]
        three += len(set(usual)) == 3 and {t["id"] for t in lines[-3]["tracks"]} == set(usual)
        kept += usual[0] in [t["id"] for t in lines[-1]["tracks"] if t["active"]]
    return {
        "receivers": receivers,
        "trials": trials,
        "three tracks %": percent(three / trials),
        "identity kept %": percent(kept / trials),
    }


def pooling(ears: Ears, seed: int, trials: int) -> list[Line]:
    """A still emitter's error in its tenth interval: alone, and as a track."""
    errors: dict[tuple[float, str], list[tuple[float, float]]] = {}
    for trial in trange(seed, seed + trials, desc="tracks", disable=None, leave=False):
        rng, positions_m = np.random.default_rng(trial), field.draw_receivers(trial)
        emitter = station(rng, 0, rng.uniform(0.02, 0.4))
        closed = hear(ears, trial, positions_m, {i: [emitter] for i in range(10)})
        for erasure in (0.0, 0.5):
            alive = losses.independent(trial, (10, len(positions_m)), erasure)
            last = fuse(
                ears,
                positions_m,
                [(i, {r: f for r, f in reports.items() if alive[i, r]}) for i, reports in closed],
            )[-1]
            for key in ("emitters", "tracks"):
                nowhere = {"x_m": field.SIDE_M / 2, "y_m": field.SIDE_M / 2, "radius_m": 0}
                best = max(
                    last[key] or [nowhere], key=lambda e: e.get("intervals", e.get("confidence", 0))
                )
                error_m = np.hypot(best["x_m"] - emitter.x_m, best["y_m"] - emitter.y_m)
                errors.setdefault((erasure, key), []).append((error_m, best["radius_m"]))
    return [
        {
            "erasure": erasure,
            "from": "the interval" if key == "emitters" else "the track",
            "RMSE m": round(float(np.sqrt(np.mean([e**2 for e, _ in pairs])))),
            "within radius %": percent(np.mean([e <= r for e, r in pairs])),
        }
        for (erasure, key), pairs in errors.items()
    ]
