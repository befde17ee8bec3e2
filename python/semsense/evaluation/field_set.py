"""Field scenes as IQ, through the receiver's own features, encoder and quantizer."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from semsense.evaluation.scene_set import decode
from semsense.evaluation.scoring import SceneScore, score_scenes
from semsense.fusion.decoder import Line, place
from semsense.fusion.locator import GAUSSIAN_SCALE, Readings
from semsense.fusion.prior import Prior
from semsense.models import Model, MonitorManifest
from semsense.receiver.encoder import Encoder
from semsense.receiver.features import FeatureExtractor
from semsense.receiver.quantizer import Quantizer
from semsense.simulate import field, scenes
from semsense.simulate.site import truth_line

PRIOR = Prior(*field.AREA, scenes.EXPONENT, field.SHADOWING_DB, field.SNR_AT_1KM_DB)
_KNOWN_TO_DB = 0.5


class Ears:
    def __init__(self, name: str) -> None:
        self.model = Model(name, MonitorManifest)
        self.quantizer, self._encoder = (
            Quantizer(self.model.manifest.quantizer),
            Encoder(self.model),
        )
        self._extractor = FeatureExtractor(
            self.model.manifest.features, field.SAMPLE_RATE, field.INTERVAL_S
        )

    def codes(self, scene: field.FieldScene, positions_m: np.ndarray, layout: int) -> np.ndarray:
        return self.encode(scene.heard(r, at, layout) for r, at in enumerate(positions_m))

    def encode(self, streams: Iterable[np.ndarray]) -> np.ndarray:
        """[streams, latents] of codes, from one interval of each."""
        features = np.concatenate([self._extractor.push(iq)[1] for iq in streams])
        return self.quantizer.codes(self._encoder.latents(features))


class FieldSet:
    """Each scene has receivers of its own. A study of fewer takes the first."""

    def __init__(
        self,
        ears: Ears,
        seed: int,
        made: Sequence[field.FieldScene],
        receivers: int = field.RECEIVERS,
        shadowing_db: float = field.SHADOWING_DB,
    ) -> None:
        self._ears, self._prior = ears, replace(PRIOR, shadowing_db=shadowing_db)
        self.positions_m = np.array(
            [field.draw_receivers(seed, receivers, i) for i in range(len(made))]
        )
        self.truths = [truth_line(scene, i, field.SAMPLE_RATE, 0) for i, scene in enumerate(made)]
        codes, self._known_db, rng = [], [], np.random.default_rng([seed, 9])
        for i, scene in enumerate(tqdm(made, "encoding scenes", disable=None, leave=False)):
            codes.append(ears.codes(scene, self.positions_m[i], i))
            vars(scene).pop("signals", None)  # megabytes each
            snr_db = [
                [path.snr_db - scene.flaws(r, i).noise_figure_db for path in scene.paths(r, at)]
                for r, at in enumerate(self.positions_m[i])
            ]
            self._known_db.append(rng.normal(np.transpose(snr_db), _KNOWN_TO_DB))
        self.latents = ears.quantizer.latents(np.array(codes))

    def emitters(self, alive: np.ndarray | None = None) -> list[list[Line] | None]:
        alive = np.ones(self.latents.shape[:2], bool) if alive is None else alive
        some = np.s_[:, : alive.shape[1]]
        return decode(
            self._ears.model,
            self._prior,
            self.latents[some],
            alive,
            self.positions_m[some],
            field.SAMPLE_RATE,
        )

    def decoded(self, alive: np.ndarray | None = None) -> list[SceneScore]:
        return self._score(self.emitters(alive))

    def bound(self, alive: np.ndarray) -> list[SceneScore]:
        """The posterior mean from each emitter's own powers, known to 0.5 dB."""
        found: list[list[Line] | None] = []
        for heard, known_db, positions_m in zip(
            alive, self._known_db, self.positions_m, strict=True
        ):
            snr_db = np.where(heard, known_db[:, : len(heard)], np.nan)
            # The noise figures are unknown to the bound, as they are to the model.
            scale = np.full(snr_db.shape, GAUSSIAN_SCALE * np.hypot(_KNOWN_TO_DB, 1.5 / 3**0.5))
            readings = Readings(snr_db, scale, scale)
            found.append(
                place(self._prior, positions_m[: len(heard)], readings) if heard.any() else None
            )
        return self._score(found)

    def _score(self, found: list[list[Line] | None]) -> list[SceneScore]:
        lines = ({"interval": i, "emitters": emitters} for i, emitters in enumerate(found))
        return score_scenes(lines, self.truths, field.AREA)
