"""From the reports of a batch of intervals to their emitters, for a model of any shape."""

from typing import Any, NamedTuple

import numpy as np

from semsense.errors import SemsenseError
from semsense.fusion import candidates
from semsense.fusion.locator import LIMIT_DB, Readings, locate
from semsense.fusion.prior import Prior
from semsense.models import Model, MonitorManifest
from semsense.receiver import signals

Line = dict[str, Any]
_APART = 3.0  # widths
_UNHEARD_DB, _UNHEARD_ABOVE_DB = -3.0, 2.0  # in its band
_CLIPPED_BELOW_DB, _CLIPPED_ABOVE_DB = 4.0, 12.0  # added to the doubt of a clipping receiver


class WrongReceivers(SemsenseError):
    """The decoder takes a fixed number of reports."""


class Separated(NamedTuple):
    """Each has a row for each emitter, in order of interval and then of frequency."""

    rows: np.ndarray  # its interval's place in the batch
    confidence: np.ndarray  # that it exists
    # Models give either its band, as fractions of the sample rate, and its powers; or its place.
    bands: np.ndarray | None = None
    readings: Readings | None = None  # over the whole band's noise
    places_m: np.ndarray | None = None

    def in_band(self) -> Readings:
        assert self.readings and self.bands is not None
        return self.readings._replace(
            snr_db=self.readings.snr_db - 10 * np.log10(self.bands[:, 1:])
        )


class Decoder:
    def __init__(self, model: Model[MonitorManifest], receivers: int) -> None:
        self._network, self.kind = model.network("decoder"), model.manifest.decoder
        fixed = self._network.shapes["latents"][1] if "latents" in self._network.shapes else None
        if isinstance(fixed, int) and fixed != receivers:
            raise WrongReceivers(
                f"model '{model.name}' takes exactly {fixed} receivers, not {receivers}"
            )
        self.watch = self.ignore = signals.NO_CHANNELS

    def separate(
        self,
        latents: np.ndarray,
        alive: np.ndarray,
        receivers_m: np.ndarray,
        prior: Prior,
        clipped: np.ndarray | None = None,
    ) -> Separated:
        """`latents` is [batch, receivers, size]; `alive` and `clipped` are [batch, receivers].

        `alive` is False where a report is missing. `receivers_m` is [receivers, 2] or has a batch too.
        """
        corner, far = np.transpose([prior.x_m, prior.y_m])
        latents, inputs = latents * alive[..., None], {"alive": alive.astype(np.float32)}
        if self.kind == "signals":
            if clipped is not None:
                # Clipping makes signals of its own, so they count only where no receiver is clean.
                latents[clipped & (alive & ~clipped).any(1, keepdims=True), signals.SURE] = 0
            gathered = candidates.gather(latents, alive, self.watch)
            inputs |= gathered._asdict()
        else:
            positions = np.broadcast_to((receivers_m - corner) / (far - corner), (*alive.shape, 2))
            inputs |= {"latents": latents, "positions": np.nan_to_num(positions).astype(np.float32)}
        existence, *rest = self._network(**inputs)
        if self.kind == "signals":
            _keep_plain(existence, rest[0], rest[1], gathered.plain(alive))
        found = np.nonzero((existence > 0) & alive.any(1, keepdims=True))
        if self.kind == "coordinates":
            return Separated(
                found[0], _sure(existence[found]), places_m=rest[0][found] * (far - corner) + corner
            )

        order = np.lexsort((rest[0][found], found[0]))
        if len(self.ignore):
            bands = zip(rest[0][found][order], rest[1][found][order], strict=True)
            order = order[
                np.array([not signals.on_channel(*band, self.ignore) for band in bands], bool)
            ]
        found = found[0][order], found[1][order]
        center, width, snr_db, below_db, above_db = (values[found].astype(float) for values in rest)
        if self.kind == "signals":
            # The network guesses these from its training scenes, but only a limit is known.
            unheard, limit_db = gathered.unheard(found), _UNHEARD_DB + 10 * np.log10(width[:, None])
            snr_db = np.where(unheard, np.minimum(snr_db, limit_db), snr_db)
            below_db[unheard], above_db[unheard] = LIMIT_DB, _UNHEARD_ABOVE_DB
        snr_db[~alive[found[0]]] = np.nan
        if clipped is not None:
            below_db += _CLIPPED_BELOW_DB * clipped[found[0]]
            above_db += _CLIPPED_ABOVE_DB * clipped[found[0]]
        readings = Readings(snr_db, below_db, above_db)
        return Separated(found[0], _sure(existence[found]), np.stack([center, width], 1), readings)


def _keep_plain(
    existence: np.ndarray, center: np.ndarray, width: np.ndarray, plain: np.ndarray
) -> None:
    """Channels from one mast have one pattern of power, so the network may take them for one emitter."""
    for b, c in np.argwhere(plain & (existence <= 0)).tolist():
        near = np.abs(center[b] - center[b, c]) < _APART * width[b, c]
        if not (near & (existence[b] > 0)).any():
            existence[b, c] = 1


def place(prior: Prior, receivers_m: np.ndarray, readings: Readings) -> list[Line]:
    """The keys of an output that say where each emitter is."""
    places = locate(prior, receivers_m, readings)
    return [
        {"x_m": x, "y_m": y, "radius_m": radius, "outside": outside > 0}
        for x, y, radius, outside in np.array(places[:4]).T.round(1).tolist()
    ]


def emitters_of(
    found: Separated, prior: Prior, receivers_m: np.ndarray, sample_rate: float, center_hz: float
) -> list[Line]:
    """One for each row of `found`."""
    if found.bands is None or found.readings is None:
        assert found.places_m is not None
        unknown = dict.fromkeys(("radius_m", "outside", "freq_hz", "bandwidth_hz"))
        rows = zip(found.places_m.round(1).tolist(), found.confidence.tolist(), strict=True)
        return [{"x_m": x, "y_m": y, **unknown, "confidence": sure} for (x, y), sure in rows]
    receivers_m = receivers_m[found.rows] if receivers_m.ndim == 3 else receivers_m
    emitters = place(prior, receivers_m, found.in_band() if prior.in_band else found.readings)
    bands = (found.bands * sample_rate + (center_hz, 0)).round().tolist()
    for emitter, (freq_hz, width_hz), sure in zip(
        emitters, bands, found.confidence.tolist(), strict=True
    ):
        emitter |= {"freq_hz": freq_hz, "bandwidth_hz": width_hz, "confidence": sure}
    return emitters


def _sure(logits: np.ndarray) -> np.ndarray:
    return np.round(1 / (1 + np.exp(-logits.astype(float))), 3)
