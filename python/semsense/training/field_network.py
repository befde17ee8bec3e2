"""The `field` encoder: a U-Net along frequency, which proposes signals at five scales and a floor.

Its tensors are pictures one row high, since ONNX Runtime has fast convolutions only for pictures.
"""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense.receiver.proposals import FLOOR_STRIDE, STRIDES
from semsense.values import SLICES

_WIDTHS = (24, 40, 56, 64, 64)  # channels at each level
_SPARE = 2  # planes of zeros: those convolutions take channels in eights
_PLANES = 14 + SLICES + _SPARE
_FREQUENCY = 3  # the axis


def _conv(
    inputs: int, outputs: int, taps: int = 1, stride: int = 1, dilation: int = 1
) -> nn.Conv2d:
    padding = (dilation * (taps - 1) + 1 - stride) // 2
    return nn.Conv2d(inputs, outputs, (1, taps), (1, stride), (0, padding), (1, dilation))


def _stretched(x: Tensor, times: int) -> Tensor:
    return F.interpolate(x, scale_factor=(1.0, float(times)))


class Block(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.look = _conv(width, width, 3, dilation=dilation)
        self.mix = _conv(width, width, 3)
        nn.init.zeros_(self.mix.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(F.relu(self.look(x)))


class FieldNetwork(nn.Module):
    """Takes `padded_db` and `framing_input`. Gives [batch, cells, 4] proposals, and the floor in dB."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_conv(_PLANES, _WIDTHS[0], 4, 2), nn.ReLU(), Block(_WIDTHS[0], 2))
        self.down = nn.ModuleList(
            nn.Sequential(_conv(a, b, 4, 4), Block(b), Block(b, 3)) for a, b in pairwise(_WIDTHS)
        )
        self.whole = _conv(2 * _WIDTHS[-1], _WIDTHS[-1])
        self.narrow = nn.ModuleList(_conv(b, a) for a, b in pairwise(_WIDTHS))
        self.up = nn.ModuleList(Block(width, 2) for width in _WIDTHS)
        self.heads = nn.ModuleList(_conv(width, 4) for width in _WIDTHS)
        self.floor = _conv(_WIDTHS[1], 4)

    def forward(self, levels_db: Tensor, framing: Tensor) -> tuple[Tensor, Tensor]:
        bins = levels_db.shape[2]
        from_dc = (torch.arange(bins, device=levels_db.device) - bins // 2).float()
        planes, guesses_db = _planes(levels_db[:, :, None], framing, from_dc.abs())
        levels = [self.stem(planes)]
        for down in self.down:
            levels.append(down(levels[-1]))
        x = levels[-1]
        summary = x.mean(_FREQUENCY, keepdim=True), x.amax(_FREQUENCY, keepdim=True)
        x = x + self.whole(torch.cat(summary, 1))
        heads, floor_db = list[Tensor](), x
        for level in reversed(range(len(STRIDES))):
            if level < len(self.narrow):
                x = levels[level] + _stretched(self.narrow[level](x), 4)
            x = self.up[level](x)
            active = F.relu(x)
            heads.insert(0, self.heads[level](active))
            if STRIDES[level] == FLOOR_STRIDE:
                out = self.floor(active)
                floor_db = ((2 * out[:, 1:]).softmax(1) * guesses_db).sum(1) + 3 * out[:, 0]
        scales, offsets = _columns(from_dc)
        proposals = torch.cat(heads, _FREQUENCY)[:, :, 0] * scales + offsets
        return proposals.transpose(1, 2), floor_db[:, 0]


def _columns(from_dc: Tensor) -> tuple[Tensor, Tensor]:
    """The [4, cells] scales and offsets that make proposals of the heads' outputs."""
    strides = torch.cat([torch.full_like(from_dc[::stride], stride) for stride in STRIDES])
    centers = torch.cat([from_dc[::stride] for stride in STRIDES]) + (strides - 1) / 2
    one = torch.ones_like(strides)
    scales = 2 * one, strides, one, 3 * one
    offsets = -5 * one, centers, (3 * strides).log(), 0 * one
    return torch.stack(scales), torch.stack(offsets)


def _opened(levels_db: Tensor, reach: int) -> Tensor:
    """What is left when every peak narrower than twice `reach` is shaved off."""
    window = (1, 2 * reach + 1), 1, (0, reach)
    return F.max_pool2d(-F.max_pool2d(-levels_db, *window), *window)


def _planes(levels_db: Tensor, framing: Tensor, bins: Tensor) -> tuple[Tensor, Tensor]:
    """What the network sees, none of which depends on the gain; and three guesses at the floor."""
    most_db = levels_db.amax(1, keepdim=True)
    below_db = levels_db - most_db
    mean_db = most_db + torch.exp(below_db * (math.log(10) / 10)).mean(1, keepdim=True).log() * (
        10 / math.log(10)
    )
    cells_db = F.avg_pool2d(mean_db, (1, FLOOR_STRIDE))
    near_db = _opened(cells_db, 5)
    far_db = _stretched(_opened(-F.max_pool2d(-cells_db, (1, 8)), 6), 8)
    usual_db = far_db.mean(_FREQUENCY, keepdim=True)
    over_near, over_far = (mean_db - _stretched(g, FLOOR_STRIDE) for g in (near_db, far_db))
    mirror_db = mean_db.flip(_FREQUENCY)
    size, frames, bin_hz = framing[:, :, None, None].split(1, 1)
    one = torch.ones_like(mean_db)
    planes = [
        (mean_db - usual_db) / 20,
        over_near / 15,
        torch.tanh(over_near / 3),
        torch.tanh(over_far / 6),
        (most_db - mean_db) / 3,
        torch.tanh((mirror_db - mean_db) / 30) * 2,
        (mean_db - mean_db.amax(_FREQUENCY, keepdim=True)) / 40 + 0.5,
        (2 * bins / size).clamp(max=1),
        (2 * bins > size).to(one.dtype),
        one * 4 / (4 + bins),
        one * 10 / frames.sqrt() - 1,
        one * (bin_hz / 1000).log() / 2,
        one * (size / 1000).log() / 2,
        F.pad(mean_db[..., 1:] - mean_db[..., :-1], (1, 0)) / 4,
        (levels_db - mean_db).clamp(min=-15) / 5,
        *[0 * one] * _SPARE,
    ]
    return torch.cat(planes, 1), torch.cat([cells_db, near_db, far_db], 1)
