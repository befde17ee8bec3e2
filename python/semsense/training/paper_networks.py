"""The monitoring paper's encoder and decoders, and a light encoder to compare decoders with.

An encoder has `features`, which names its input, and gives [batch, 16] latents. A decoder takes
latents [batch, receivers, 16], alive [batch, receivers] and positions [batch, receivers, 2] in
0 to 1, and gives existence logits [batch, slots] and places [batch, slots, 2] in 0 to 1.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense.models import Features
from semsense.training.signal_encoder import Residual

LATENTS, SLOTS, RECEIVERS = 16, 3, 4


class _Residual2d(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int]) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        self.skip = nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.body(x) + self.skip(x))


class ResidualEncoder(nn.Module):
    """A residual network on the real and imaginary parts of the STFT."""

    features = Features(kind="stft", size=256, hop=160, frames=249)

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(2, 16, (8, 4), (8, 4), (4, 0)),
            nn.ReLU(),
            _Residual2d(16, 24, (4, 1)),
            _Residual2d(24, 48, (2, 2)),
            _Residual2d(48, 64, (2, 2)),
        )
        self.head = nn.Sequential(nn.Linear(64 * 16, 128), nn.ReLU(), nn.Linear(128, LATENTS))

    def forward(self, planes: Tensor) -> Tensor:
        # Powers span 70 dB, so magnitudes are compressed; phases stay as they are.
        squared = planes[:, :1] ** 2 + planes[:, 1:] ** 2 + 1e-6
        planes = planes * (torch.log1p(squared) * torch.rsqrt(squared) / 4)
        return self.head(self.body(planes).mean(2).flatten(1))


class LightEncoder(nn.Module):
    """A one-dimensional residual network on the mean spectrum: a latent for each sub-band."""

    features = Features(kind="levels", size=256, hop=160, bins=128)

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv1d(1, 32, 16, stride=8, padding=4),
            nn.ReLU(),
            Residual(32, 1),
            Residual(32, 2),
            nn.Conv1d(32, 1, 1),
        )

    def forward(self, levels_db: Tensor) -> Tensor:
        x = levels_db[:, None] / 20
        return (F.avg_pool1d(x, 8) + self.body(x))[:, 0]


def _mlp(*sizes: int) -> nn.Sequential:
    layers = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def _slots(out: Tensor) -> tuple[Tensor, Tensor]:
    out = out.unflatten(1, (SLOTS, 3))
    return out[..., 0], 0.5 + out[..., 1:] / 2


class SetDecoder(nn.Module):
    """Attention pooling over the surviving reports, each tagged with its position."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = _mlp(LATENTS + 2, 192, 192, 192)
        self.attend = _mlp(192, 64, 1)
        self.head = _mlp(193, 224, 224, 3 * SLOTS)

    def forward(self, latents: Tensor, alive: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        reports = self.embed(torch.cat([latents * alive[..., None], 4 * positions - 2], 2))
        weights = (self.attend(reports) - 1e3 * (1 - alive[..., None])).softmax(1)
        survivors = alive.sum(1, keepdim=True) / RECEIVERS
        return _slots(self.head(torch.cat([(weights * reports).sum(1), survivors], 1)))


class FixedOrderDecoder(nn.Module):
    """The reports side by side, with zeros for the erased. It serves four receivers only."""

    receivers = RECEIVERS

    def __init__(self) -> None:
        super().__init__()
        self.head = _mlp(RECEIVERS * (LATENTS + 3), 224, 224, 224, 3 * SLOTS)

    def forward(self, latents: Tensor, alive: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        reports = torch.cat([latents * alive[..., None], 4 * positions - 2, alive[..., None]], 2)
        return _slots(self.head(reports.flatten(1)))
