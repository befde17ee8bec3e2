"""Training of the `field` decoder, on the reports that a trained encoder gives.

It never sees a position, so one model serves every site. Its cost is linear in the receivers.
"""

import shutil
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import trange

from semsense.fusion import candidates
from semsense.models import SHIPPED, Features, MonitorManifest, Network
from semsense.receiver import signals
from semsense.receiver.features import sliced_db
from semsense.receiver.quantizer import Quantizer
from semsense.training import field_spectra
from semsense.training.export import write_manifest, write_network
from semsense.training.field_encoder import PAD
from semsense.training.link import draw_erasures
from semsense.training.power_decoder import Separated, assign, mlp, power_surprise
from semsense.training.signal_code import likeness
from semsense.training.task import Task

_POOLS = {8: 0.9, 20: 0.06, 64: 0.04}  # by receivers in a scene, the share of all reports
_CHUNK = 4000  # reports in each file of the cache
_CANDIDATES = 24


class Round(nn.Module):
    """One exchange between a candidate's receivers, and between candidates."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pool = mlp(2 * width + 2, 2 * width, 2 * width)
        self.other = nn.Linear(2 * width, 24)
        self.own = nn.Linear(2 * width, 24)
        self.pair = nn.Linear(candidates.PAIRED, 24)
        self.think = mlp(2 * width + 24, 2 * width, 2 * width)
        self.down = nn.Linear(2 * width, width)
        self.local = nn.Linear(width, width)
        self.update = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, heard: Tensor, state: Tensor, alive: Tensor, used: Tensor, pairs: Tensor
    ) -> tuple[Tensor, Tensor]:
        count = alive.sum(1).clamp(min=1)[:, None, None]
        mean = (alive[:, None, None] @ heard)[:, :, 0] / count
        most = (heard + 30 * (alive[:, None, :, None] - 1)).max(2).values
        sizes = torch.cat([2 / count, count.clamp(max=64).log() / 2], -1).expand(
            -1, used.shape[1], -1
        )
        state = state + self.pool(torch.cat([mean, most, sizes], -1))
        other = self.other(state) + 30 * (used[..., None] - 1)
        message = (other[:, None] + self.pair(pairs)).max(2).values + self.own(state)
        state = state + self.think(torch.cat([state, F.relu(message)], -1))
        heard = heard + self.update(F.relu(self.local(heard) + self.down(state)[:, :, None]))
        return self.norm(heard), state


class FieldDecoder(nn.Module):
    """Takes `candidates.Candidates`, and alive [batch, receivers], 0 where erased."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.embed = mlp(candidates.HEARD, 64, width)
        self.rounds = nn.ModuleList(Round(width) for _ in range(3))
        self.emitter = mlp(2 * width, width, 3)
        self.power = mlp(width, 32, 3 + candidates.LEVELS)

    def forward(
        self,
        used: Tensor,
        bands: Tensor,
        heard: Tensor,
        levels_db: Tensor,
        pairs: Tensor,
        alive: Tensor,
    ) -> Separated:
        heard, state = self.embed(heard), used.new_zeros(())
        for exchange in self.rounds:
            heard, state = exchange(heard, state, alive, used, pairs)
        emitter, power = self.emitter(state), self.power(heard)
        center, width = bands.unbind(-1)
        return Separated(
            existence=torch.where(used > 0, 2 * emitter[..., 0], -20.0),
            center=center + 0.1 * width * emitter[..., 1],
            width=width * torch.exp(0.2 * emitter[..., 2].clamp(-8, 8)),
            snr_db=((2 * power[..., 3:]).softmax(-1) * levels_db).sum(-1) + 4 * power[..., 0],
            below_db=0.3 + 3 * F.softplus(2 * power[..., 1]),
            above_db=0.3 + 3 * F.softplus(2 * power[..., 2]),
        )


class Field(Task):
    def __init__(
        self,
        seed: int,
        bank: int,
        varied: float,
        masts: float,
        reports: int,
        erasure: float,
        encoder: str = "",
    ) -> None:
        """`encoder` is a folder that FieldEncoder wrote; by default the shipped model's."""
        super().__init__()
        self.decoder = FieldDecoder()
        self._encoder = (Path(encoder) if encoder else SHIPPED / "field") / "encoder.onnx"
        self._seed, self._size, self._varied = seed, bank, varied
        self._masts, self._reports, self._erasure = masts, reports, erasure

    def prepare(self, cache: Path) -> None:
        """Encodes every scene once: a decoder needs many more steps than an encoder could feed."""
        bank = field_spectra.Bank(self._seed, self._size, cache)
        network = Network(self._encoder.read_bytes())
        self._pools = {}
        for receivers, share in _POOLS.items():
            chunks = []
            for chunk in trange(
                -int(-share * self._reports // _CHUNK), desc="reports", disable=None, leave=False
            ):
                path = cache / f"reports-{receivers}-{chunk}.npz"
                if not path.exists():
                    rng = np.random.default_rng([self._seed, receivers, chunk])
                    drawn = self._encode(bank, network, rng, receivers)
                    np.savez(path.with_suffix(".part.npz"), **drawn)
                    path.with_suffix(".part.npz").replace(path)
                chunks.append(dict(np.load(path)))
            self._pools[receivers] = {k: np.concatenate([c[k] for c in chunks]) for k in chunks[0]}

    def _encode(
        self, bank: field_spectra.Bank, network: Network, rng: np.random.Generator, receivers: int
    ) -> dict[str, np.ndarray]:
        quantizer, parts, count = Quantizer(signals.RANGES), [], max(32 // receivers, 1)
        for _ in range(min(_CHUNK, self._reports) // (count * receivers) + 1):
            drawn = vars(bank.draw(rng, count, receivers, self._varied, self._masts)).copy()
            features = sliced_db(np.concatenate(drawn.pop("slices")))
            latents = signals.choose(network(features=features)[0], features)
            drawn["latents"] = quantizer.latents(quantizer.codes(latents)).reshape(
                count, receivers, -1
            )
            parts.append(drawn)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> list[dict[str, np.ndarray]]:
        receivers = int(rng.choice(list(_POOLS), p=list(_POOLS.values())))
        pool = self._pools[receivers]
        kept = rng.permutation(receivers)[
            : rng.choice([2, 3, 4, 5, 6]) if rng.random() < 0.2 else None
        ]
        rows = rng.integers(len(pool["exists"]), size=max(1, size // max(len(kept), 6)))
        # Scenes of like size go together, since a batch is padded to its most candidates.
        rows = rows[np.argsort((pool["latents"][rows][..., signals.SURE]).sum(1))]
        alive = draw_erasures(rng, len(rows), len(kept), self._erasure) > 0
        alive |= rng.random((len(rows), 1)) < 0.5
        alive[:, 0] |= ~alive.any(1)
        batch = {name: pool[name][rows] for name in ("exists", "center", "width")}
        batch |= {name: pool[name][rows][:, kept] for name in ("latents", "mean_db", "visible")}
        batch["alive"] = alive.astype(np.float32)
        parts: dict[str, np.ndarray] = {}
        for part, some in enumerate(np.array_split(np.arange(len(rows)), min(3, len(rows)))):
            found = candidates.gather(batch["latents"][some], alive[some], most=_CANDIDATES)
            own = found._asdict() | {name: values[some] for name, values in batch.items()}
            parts |= {f"{part} {name}": values for name, values in own.items()}
        return [parts]

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        parts = [self._losses(part) for part in _parts(batch)]
        return {name: torch.stack([part[name] for part in parts]).mean() for name in parts[0]}

    def _losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        alive, exists = batch["alive"], batch["exists"]
        found = self.decoder(*(batch[name] for name in candidates.Candidates._fields), alive)
        center, width, true_db = batch["center"], batch["width"], batch["mean_db"]
        bands = batch["bands"][:, None]
        alike = likeness(bands[..., 0], bands[..., 1], center[..., None], width[..., None], PAD)
        # Emitters on one channel are told apart by their powers, where the candidate was heard.
        weight = (batch["heard"][..., 0] ** 4 * alive[:, None])[:, None]
        gap_db = batch["levels_db"][:, None, :, :, 0] - true_db.transpose(1, 2)[:, :, None]
        agrees = (weight / (1 + (gap_db / 3) ** 2)).sum(-1) / (weight.sum(-1) + 0.3)
        fit = alike + agrees + 0.5 * torch.sigmoid(found.existence.detach())[:, None]
        usable = (
            exists[..., None]
            & (alike > 0.1)
            & (alike + agrees > 0.45)
            & (batch["used"] > 0)[:, None]
        )
        assigned = assign(fit * usable)  # [batch, emitter, candidate]
        real = assigned.sum(1)
        true_center, true_width = ((assigned * t[..., None]).sum(1) for t in (center, width))
        edges = (found.center - true_center).abs() * 2 + (found.width - true_width).abs()
        surprise = power_surprise(found, (true_db @ assigned).transpose(1, 2) - found.snr_db)
        # A ghost in an empty band costs an operator more than one among real emitters.
        quiet = 1 + 3 * ~exists.any(1, keepdim=True)
        doubt = F.binary_cross_entropy_with_logits(found.existence, real, reduction="none")
        return {
            "existence": (doubt * quiet).sum(1).mean(),
            "band": 0.2 * (real * edges / (PAD + true_width)).sum(1).mean(),
            "power": 0.5 * (surprise * real[..., None] * alive[:, None]).sum() / alive.sum(),
            "count_right": ((found.existence > 0).sum(1) == exists.sum(1)).float().mean(),
            "reachable": (real.sum(1) == exists.sum(1)).float().mean(),
        }

    def export(self, folder: Path) -> None:
        batch = _parts(self.example(960))[-1]
        free = {"used": 2, "bands": 2, "heard": 3, "levels_db": 3, "pairs": 3, "alive": 2}
        write_network(
            folder / "decoder.onnx", self.decoder, {k: (batch[k], n) for k, n in free.items()}
        )
        shutil.copyfile(self._encoder, folder / "encoder.onnx")
        features = Features(
            kind="slices",
            size=field_spectra.SIZE,
            hop=field_spectra.HOP,
            slices=field_spectra.SLICES,
        )
        write_manifest(
            folder, MonitorManifest(features=features, quantizer=signals.RANGES, decoder="signals")
        )


def _parts(batch: dict[str, Tensor]) -> list[dict[str, Tensor]]:
    parts: dict[str, dict[str, Tensor]] = {}
    for key, values in batch.items():
        part, name = key.split()
        parts.setdefault(part, {})[name] = values
    return list(parts.values())
