"""Training of `compact`: separate at each receiver, then across receivers, through the link."""

from pathlib import Path

import numpy as np
from torch import Tensor

from semsense.models import Features, Model, MonitorManifest, QuantizerRanges
from semsense.receiver.features import levels_db
from semsense.training import signal_code, spectra
from semsense.training.export import read_weights, write_manifest, write_network
from semsense.training.link import draw_erasures, quantize
from semsense.training.power_decoder import PowerDecoder
from semsense.training.signal_encoder import BINS, SignalEncoder
from semsense.training.task import Task

_SECOND_CYCLE = 0.7  # where the learning rate rises again, and unfiltered OFDM joins the scenes


class Compact(Task):
    def __init__(
        self,
        seed: int,
        bank: int,
        receivers: list[int],
        erasure: float,
        varied: float,
        unfiltered: float,
        redesigned: float = 0.0,
        start: str | None = None,
    ) -> None:
        """`start` names a model of this kind to fine-tune, in one cycle that has every waveform."""
        super().__init__()
        self.encoder = SignalEncoder()
        self.decoder = PowerDecoder()
        self._also_reads = None
        if start:
            earlier = Model(start, MonitorManifest)
            read_weights(earlier, "encoder", self.encoder)
            read_weights(earlier, "decoder", self.decoder)
            self._also_reads = [*(earlier.manifest.also_reads or []), earlier.digest.hex()]
        self._banks = [  # one for each cycle
            spectra.Bank(np.random.default_rng([seed, i]), bank, i * unfiltered, redesigned)
            for i in ((1,) if start else (0, 1))
        ]
        self._receivers, self._erasure, self._varied = receivers, erasure, varied

    def schedule(self, done: float) -> float:
        if len(self._banks) == 1:
            return super().schedule(done)
        if done < _SECOND_CYCLE:
            return super().schedule(done / _SECOND_CYCLE)
        return super().schedule((done - _SECOND_CYCLE) / (1 - _SECOND_CYCLE)) / 3

    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> list[dict[str, np.ndarray]]:
        receivers = int(rng.choice(self._receivers))
        count = max(1, size // receivers)  # `size` counts spectra, so that steps take equal time
        bank = self._banks[0 if done < _SECOND_CYCLE else -1]
        batch = vars(bank.draw(rng, count, receivers, self._varied)).copy()
        batch["features"] = levels_db(batch.pop("spectra").reshape(-1, spectra.SIZE), BINS)
        batch["alive"] = draw_erasures(rng, count, receivers, self._erasure)
        return [batch]

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        alive, level_db = batch["alive"], batch["level_db"]
        center, width = batch["center"], batch["width"]
        receivers = alive.shape[1]
        proposed = self.encoder.propose(batch["features"])
        signals = self.encoder.loss(
            proposed,
            center.repeat_interleave(receivers, 0),
            width.repeat_interleave(receivers, 0),
            level_db.flatten(0, 1),
            batch["share"].flatten(0, 1),
        )
        latents = quantize(self.encoder.select(proposed), signal_code.BITS)
        found = self.decoder(latents.unflatten(0, (-1, receivers)), alive)
        right = (found.existence > 0).sum(1) == batch["exists"].sum(1)
        losses = self.decoder.loss(found, alive, batch["exists"], center, width, level_db)
        return {"signals": signals, **losses, "count_right": right.float().mean()}

    def export(self, folder: Path) -> None:
        latents, bits = signal_code.LATENTS, signal_code.BITS
        batch = self.example(240)
        features, alive = batch["features"], batch["alive"]
        write_network(folder / "encoder.onnx", self.encoder, {"features": (features, 1)})
        reports = {
            "latents": (self.encoder(features).unflatten(0, alive.shape), 2),
            "alive": (alive, 2),
        }
        write_network(folder / "decoder.onnx", self.decoder, reports)
        manifest = MonitorManifest(
            features=Features(kind="levels", size=spectra.SIZE, hop=spectra.HOP, bins=BINS),
            quantizer=QuantizerRanges(bits=bits, low=[0] * latents, high=[1] * latents),
            decoder="powers",
            also_reads=self._also_reads,
        )
        write_manifest(folder, manifest)
