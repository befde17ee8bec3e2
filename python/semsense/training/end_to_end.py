"""The monitoring paper's training: encoder and decoder as one, from features to coordinates."""

from itertools import permutations
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense.errors import SemsenseError
from semsense.models import MonitorManifest, QuantizerRanges
from semsense.plugins import load_class
from semsense.receiver.features import complex_planes, feature_shape, levels_db
from semsense.report.frame import HEADER_BYTES, LONGEST_BYTES
from semsense.simulate.scenes import MOST_EMITTERS
from semsense.training import spectra
from semsense.training.export import write_manifest, write_network
from semsense.training.link import draw_erasures, quantize
from semsense.training.paper_networks import LightEncoder
from semsense.training.stft_scenes import StftBank
from semsense.training.task import Task

_LOCATION_WEIGHT = 10.0
_SHIPPED_BITS = 4
_RANGE_MEMORY = 0.99


class EndToEnd(Task):
    """`bits` are the depths to sample in training; none leaves the latents at full precision."""

    low: Tensor
    high: Tensor

    def __init__(
        self,
        seed: int,
        encoder: str,
        decoder: str,
        bank: int,
        erasure: float,
        bits: list[int],
        receivers: int = 4,
    ) -> None:
        super().__init__()
        self.encoder: nn.Module = load_class(encoder)()
        self.decoder: nn.Module = load_class(decoder)()
        self._features = getattr(self.encoder, "features", LightEncoder.features)
        if (self._features.size, self._features.hop) != (spectra.SIZE, spectra.HOP):
            raise SemsenseError(
                f"training draws features of size {spectra.SIZE} and hop {spectra.HOP} only"
            )
        self._erasure, self._bits, self._receivers = erasure, bits, receivers
        rng = np.random.default_rng(seed)
        self._bank = (StftBank if self._features.kind == "stft" else spectra.Bank)(rng, bank)
        with torch.no_grad():
            size = self.encoder.eval()(
                torch.zeros(2, *feature_shape(self._features, self._features.size))
            ).shape[1]
        if size * _SHIPPED_BITS > 8 * (LONGEST_BYTES - HEADER_BYTES):
            raise SemsenseError(f"{size} latents of {_SHIPPED_BITS} bits do not fit in a report")
        self.train()
        self.register_buffer("low", -torch.ones(size))
        self.register_buffer("high", torch.ones(size))

    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> list[dict[str, np.ndarray]]:
        if isinstance(self._bank, StftBank):
            batch = self._bank.draw(rng, size, self._receivers)
            batch["features"] = complex_planes(batch.pop("frames"))
        else:
            batch = vars(self._bank.draw(rng, size, self._receivers, varied=0)).copy()
            batch["features"] = levels_db(
                batch.pop("spectra").reshape(-1, spectra.SIZE),
                feature_shape(self._features, self._features.size)[0],
            )
        batch["alive"] = draw_erasures(rng, size, self._receivers, self._erasure)
        batch["bits"] = np.array(rng.choice(self._bits or [0]))
        return [batch]

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        latents = self.encoder(batch["features"])
        with torch.no_grad():
            # The quantizer's range follows each latent's least and greatest clean value.
            self.low.lerp_(latents.amin(0), 1 - _RANGE_MEMORY)
            self.high.lerp_(latents.amax(0), 1 - _RANGE_MEMORY)
        if bits := int(batch["bits"]):
            span = self.high - self.low + 1e-6
            latents = self.low + span * quantize((latents - self.low) / span, bits)
        alive = batch["alive"]
        latents = latents.unflatten(0, alive.shape) * alive[..., None]
        existence, places = self.decoder(latents, alive, batch["receivers"])
        exists = batch["exists"][:, :MOST_EMITTERS].float()
        right = (existence > 0).sum(1) == exists.sum(1)
        loss = matched_loss(existence, places, exists, batch["places"][:, :MOST_EMITTERS])
        return {"loss": loss, "count_right": right.float().mean()}

    def export(self, folder: Path) -> None:
        batch = self.example(6)
        features, alive = batch["features"], batch["alive"]
        write_network(folder / "encoder.onnx", self.encoder, {"features": (features, 1)})
        latents = self.encoder(features).detach().unflatten(0, alive.shape)
        free = 1 if hasattr(self.decoder, "receivers") else 2
        inputs = {
            "latents": (latents, free),
            "alive": (alive, free),
            "positions": (batch["receivers"], free),
        }
        write_network(folder / "decoder.onnx", self.decoder, inputs)
        ranges = QuantizerRanges(
            bits=_SHIPPED_BITS, low=self.low.tolist(), high=(self.high + 1e-6).tolist()
        )
        write_manifest(
            folder,
            MonitorManifest(features=self._features, quantizer=ranges, decoder="coordinates"),
        )


def matched_loss(existence: Tensor, places: Tensor, exists: Tensor, true_places: Tensor) -> Tensor:
    """Existence and location loss, under each scene's best matching of slots to the padded truth."""
    slots = existence.shape[1]
    padding = slots - exists.shape[1]
    exists, true_places = (
        F.pad(exists, (0, padding))[:, None],
        F.pad(true_places, (0, 0, 0, padding)),
    )
    doubt = F.softplus(existence)[..., None] - existence[..., None] * exists
    guess, truth = torch.broadcast_tensors(places[:, :, None], true_places[:, None])
    miss = F.smooth_l1_loss(guess, truth, reduction="none", beta=0.2).sum(3)
    cost = doubt + _LOCATION_WEIGHT * exists * miss
    orders = torch.tensor(list(permutations(range(slots))), device=cost.device)
    return cost[:, torch.arange(slots, device=cost.device), orders].sum(2).amin(1).mean()
