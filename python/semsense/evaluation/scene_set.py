"""Reference scenes as IQ, encoded once by each model, then decoded under any link."""

from collections.abc import Sequence

import numpy as np

from semsense.evaluation.running import progress
from semsense.evaluation.scoring import SceneScore, score_scenes
from semsense.fusion.latent_decoder import LatentDecoder
from semsense.locating.likelihood import Readings, gaussian_scale
from semsense.locating.locator import locate
from semsense.locating.placer import places
from semsense.locating.prior import TAIL_DEGREES, Prior
from semsense.models import Model, MonitorManifest
from semsense.receiver.encoder import LatentEncoder
from semsense.receiver.features import FeatureExtractor
from semsense.receiver.quantizer import Quantizer
from semsense.simulate import scenes
from semsense.simulate.site import truth_line
from semsense.values import Line, Place, Span

RECEIVERS = 8
PRIOR = Prior(*scenes.AREA, scenes.EXPONENT, 0.0, scenes.SNR_AT_1KM_DB)
_KNOWN_TO_DB = 0.5
_CENTROID_POWERS = (1 / 3, 1 / 2, 2 / 3, 1)
_BATCH = 64


def decode(
    model: Model[MonitorManifest],
    prior: Prior,
    latents: np.ndarray,
    alive: np.ndarray,
    positions_m: np.ndarray,
    sample_rate: float,
) -> list[list[Line] | None]:
    """The emitters of scenes that each have receivers of their own; None where none was heard."""
    decoder, span = LatentDecoder(model, alive.shape[1]), Span.around(0, sample_rate)
    groups: list[list[Line] | None] = []
    for first in range(0, len(alive), _BATCH):
        part = slice(first, first + _BATCH)
        for scene, found in enumerate(
            decoder.separate(latents[part], alive[part], positions_m[part], prior, span), first
        ):
            if found.readings:
                over_band = found.readings._replace(
                    snr_db=found.readings.snr_db - 10 * np.log10(sample_rate)
                )
                placed = places(prior, positions_m[scene], over_band)
            else:
                placed = [Place(*place) for place in np.asarray(found.places_m).tolist()]
            groups.append([place.to_dict() for place in placed] if alive[scene].any() else None)
    return groups


class SceneSet:
    """Each scene has receivers of its own. A study of fewer than 8 takes the first."""

    def __init__(self, seed: int, count: int, names: Sequence[str]) -> None:
        self.models = {name: Model(name, MonitorManifest) for name in names}
        encoders = {name: LatentEncoder(model) for name, model in self.models.items()}
        extractors = {
            m.manifest.features: FeatureExtractor(
                m.manifest.features, scenes.SAMPLE_RATE, scenes.INTERVAL_S
            )
            for m in self.models.values()
        }
        self._positions_m = np.array(
            [scenes.draw_receivers(seed, RECEIVERS, i) for i in range(count)]
        )
        self._truths: list[Line] = []
        latents: dict[str, list[np.ndarray]] = {name: [] for name in names}
        powers_db = []
        for index in progress(range(count), "encoding scenes"):
            scene, positions_m = scenes.Scene(seed, index), self._positions_m[index]
            iq = np.concatenate(
                [scene.heard(r, position) for r, position in enumerate(positions_m)]
            )
            features = {spec: extractor.push(iq)[1] for spec, extractor in extractors.items()}
            for name, encoder in encoders.items():
                latents[name].append(encoder.latents(features[self.models[name].manifest.features]))
            self._truths.append(truth_line(scene, index, scenes.SAMPLE_RATE, 0))
            powers_db.append(np.transpose([scene.snr_db(position) for position in positions_m]))
        self._latents = {name: np.array(rows) for name, rows in latents.items()}
        self._scene_of = np.repeat(np.arange(count), [len(rows) for rows in powers_db])
        known_db = np.concatenate(powers_db)
        self._known_db = known_db + _KNOWN_TO_DB * np.random.default_rng([seed, 9]).standard_normal(
            known_db.shape
        )

    def decoded(self, name: str, alive: np.ndarray, bits: int | None = 0) -> list[SceneScore]:
        """`bits` is 0 for the model's own depth, and None for full precision."""
        model, receivers = self.models[name], alive.shape[1]
        latents, positions_m = self._latents[name][:, :receivers], self._positions_m[:, :receivers]
        if bits is not None:
            ranges = model.manifest.quantizer
            assert ranges
            quantizer = Quantizer(ranges.model_copy(update={"bits": bits or ranges.bits}))
            latents = quantizer.latents(quantizer.codes(latents))
        return self._score(decode(model, PRIOR, latents, alive, positions_m, scenes.SAMPLE_RATE))

    def bound(self, alive: np.ndarray) -> list[SceneScore]:
        """The posterior mean from each emitter's own powers, known to 0.5 dB."""
        scene, known_db, positions_m = self._heard(alive)
        scale = np.full(known_db.shape, gaussian_scale(TAIL_DEGREES) * _KNOWN_TO_DB)
        found = locate(PRIOR, positions_m, Readings(known_db, scale, scale))
        return self._placed(scene, np.transpose(found[:3]), alive)

    def centroid(self, alive: np.ndarray) -> list[SceneScore]:
        """From the same known powers, with whichever weighting does best on these scenes."""
        scene, known_db, positions_m = self._heard(alive)
        tries = []
        for exponent in _CENTROID_POWERS:
            weights = np.nan_to_num(10 ** (exponent * known_db / 10))[..., None]
            tries.append(
                self._placed(scene, (weights * positions_m).sum(1) / weights.sum(1), alive)
            )
        return min(tries, key=lambda scored: sum(e**2 for s in scored for e in s.errors_m))

    def _heard(self, alive: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        heard, receivers = alive.any(1)[self._scene_of], alive.shape[1]
        scene = self._scene_of[heard]
        return (
            scene,
            np.where(alive[scene], self._known_db[heard, :receivers], np.nan),
            self._positions_m[scene, :receivers],
        )

    def _placed(self, scene: np.ndarray, found: np.ndarray, alive: np.ndarray) -> list[SceneScore]:
        groups: list[list[Line]] = [[] for _ in alive]
        for index, place in zip(scene, found.tolist(), strict=True):
            groups[index].append(dict(zip(("x_m", "y_m", "radius_m"), place, strict=False)))
        return self._score([group or None for group in groups])

    def _score(self, found: list[list[Line] | None]) -> list[SceneScore]:
        lines = ({"interval": i, "emitters": emitters} for i, emitters in enumerate(found))
        return score_scenes(lines, self._truths, scenes.AREA)
