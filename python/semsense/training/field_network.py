"""The `field` encoder: a U-Net along frequency, which proposes signals at five scales and a floor."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense.receiver.proposals import FLOOR_STRIDE, STRIDES
from semsense.values import SLICES

_WIDTHS = (24, 40, 56, 64, 64)  # channels at each level
_PLANES = 14 + SLICES


class Block(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.look = nn.Conv1d(width, width, 3, padding=dilation, dilation=dilation)
        self.mix = nn.Conv1d(width, width, 3, padding=1)
        nn.init.zeros_(self.mix.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(F.relu(self.look(x)))


class FieldNetwork(nn.Module):
    """Takes `padded_db` and `framing_input`. Gives [batch, cells, 4] proposals, and the floor in dB."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv1d(_PLANES, _WIDTHS[0], 4, 2, 1), nn.ReLU(), Block(_WIDTHS[0], 2)
        )
        self.down = nn.ModuleList(
            nn.Sequential(nn.Conv1d(a, b, 4, 4), Block(b), Block(b, 3))
            for a, b in pairwise(_WIDTHS)
        )
        self.whole = nn.Conv1d(2 * _WIDTHS[-1], _WIDTHS[-1], 1)
        self.narrow = nn.ModuleList(nn.Conv1d(b, a, 1) for a, b in pairwise(_WIDTHS))
        self.up = nn.ModuleList(Block(width, 2) for width in _WIDTHS)
        self.heads = nn.ModuleList(nn.Conv1d(width, 4, 1) for width in _WIDTHS)
        self.floor = nn.Conv1d(_WIDTHS[1], 4, 1)

    def forward(self, levels_db: Tensor, framing: Tensor) -> tuple[Tensor, Tensor]:
        bins = levels_db.shape[2]
        from_dc = (torch.arange(bins, device=levels_db.device) - bins // 2).float()
        planes, guesses_db = _planes(levels_db, framing, from_dc.abs())
        levels = [self.stem(planes)]
        for down in self.down:
            levels.append(down(levels[-1]))
        x = levels[-1]
        x = x + self.whole(torch.cat([x.mean(2, keepdim=True), x.amax(2, keepdim=True)], 1))
        proposals, floor_db = list[Tensor](), x
        for level in reversed(range(len(STRIDES))):
            if level < len(self.narrow):
                x = levels[level] + F.interpolate(self.narrow[level](x), scale_factor=4.0)
            x, stride = self.up[level](x), STRIDES[level]
            out = self.heads[level](F.relu(x))
            cells = from_dc[::stride] + (stride - 1) / 2
            columns = (
                2 * out[:, 0] - 5,
                cells + stride * out[:, 1],
                out[:, 2] + math.log(3 * stride),
                3 * out[:, 3],
            )
            proposals.insert(0, torch.stack(columns, 2))
            if stride == FLOOR_STRIDE:
                out = self.floor(F.relu(x))
                floor_db = ((2 * out[:, 1:]).softmax(1) * guesses_db).sum(1) + 3 * out[:, 0]
        return torch.cat(proposals, 1), floor_db


def _opened(levels_db: Tensor, reach: int) -> Tensor:
    """What is left when every peak narrower than twice `reach` is shaved off."""
    lowest = F.max_pool1d(-levels_db, 2 * reach + 1, 1, reach)
    return F.max_pool1d(-lowest, 2 * reach + 1, 1, reach)


def _planes(levels_db: Tensor, framing: Tensor, bins: Tensor) -> tuple[Tensor, Tensor]:
    """What the network sees, none of which depends on the gain; and three guesses at the floor."""
    most_db = levels_db.amax(1, keepdim=True)
    below_db = levels_db - most_db
    mean_db = most_db + torch.exp(below_db * (math.log(10) / 10)).mean(1, keepdim=True).log() * (
        10 / math.log(10)
    )
    cells_db = F.avg_pool1d(mean_db, FLOOR_STRIDE)
    near_db = _opened(cells_db, 5)
    far_db = F.interpolate(_opened(-F.max_pool1d(-cells_db, 8), 6), scale_factor=8.0)
    usual_db = far_db.mean(2, keepdim=True)
    over_near, over_far = (
        mean_db - F.interpolate(g, scale_factor=float(FLOOR_STRIDE)) for g in (near_db, far_db)
    )
    mirror_db = mean_db.flip(2)
    size, frames, bin_hz = framing[:, :, None].split(1, 1)
    one = torch.ones_like(mean_db)
    planes = [
        (mean_db - usual_db) / 20,
        over_near / 15,
        torch.tanh(over_near / 3),
        torch.tanh(over_far / 6),
        (most_db - mean_db) / 3,
        torch.tanh((mirror_db - mean_db) / 30) * 2,
        (mean_db - mean_db.amax(2, keepdim=True)) / 40 + 0.5,
        (2 * bins / size).clamp(max=1),
        (2 * bins > size).to(one.dtype),
        one * 4 / (4 + bins),
        one * 10 / frames.sqrt() - 1,
        one * (bin_hz / 1000).log() / 2,
        one * (size / 1000).log() / 2,
        F.pad(mean_db[..., 1:] - mean_db[..., :-1], (1, 0)) / 4,
        (levels_db - mean_db).clamp(min=-15) / 5,
    ]
    return torch.cat(planes, 1), torch.cat([cells_db, near_db, far_db], 1)
