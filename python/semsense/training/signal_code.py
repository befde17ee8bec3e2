"""How the `compact` model spends its 16 latents of 4 bits: on three signals.

Each signal has five: its centre (two digits), its width, and its level (two digits; zero for no
signal). The last latent holds the encoder's confidence in the second and third signals.
"""

from typing import NamedTuple

import torch
from torch import Tensor

SIGNALS = 3
LATENTS, BITS = 16, 4
_TOP = 2**BITS - 1
_LOWEST_DB, _STEP_DB = -9.0, 0.375
_PAD = 0.015  # of the sample rate
_DOUBTFUL = 0.2  # below this confidence a signal is not sent
_CONFIDENCE_STEP = (1 - _DOUBTFUL) / 4
# As fractions of the sample rate. Densest over the reference scenes' 0.025 to 0.2.
_WIDTHS = (8, 18, 27, 37, 49, 63, 79, 97, 117, 139, 163, 190, 225, 290, 400, 560)


class Signals(NamedTuple):
    """Frequencies are fractions of the sample rate. All have one shape."""

    center: Tensor
    width: Tensor
    level_db: Tensor
    confidence: Tensor


def to_latents(signals: Signals) -> Tensor:
    """[..., 3] signals, most certain first, to [..., 16] latents in 0 to 1."""
    center = ((signals.center + 0.5) * 256).round().clamp(0, 255)
    level = ((signals.level_db - _LOWEST_DB) / _STEP_DB).round().clamp(1, 255)
    widths = center.new_tensor(_WIDTHS) / 1000
    width = (signals.width[..., None] > (widths[1:] + widths[:-1]) / 2).float().sum(-1)
    digits = torch.stack([*_digits(center, 16), width, *_digits(level, 16)], -1)
    digits = digits * (signals.confidence > _DOUBTFUL)[..., None]
    sure = ((signals.confidence - _DOUBTFUL) / _CONFIDENCE_STEP).floor().clamp(0, 3)
    return torch.cat([digits.flatten(-2), 4 * sure[..., 1:2] + sure[..., 2:3]], -1) / _TOP


def from_latents(latents: Tensor) -> Signals:
    codes = (latents * _TOP).round()
    digits = codes[..., :-1].unflatten(-1, (SIGNALS, 5))
    level = 16 * digits[..., 3] + digits[..., 4]
    second, third = _digits(codes[..., -1], 4)
    sure = torch.stack([torch.full_like(second, 3), second, third], -1)
    return Signals(
        center=(16 * digits[..., 0] + digits[..., 1]) / 256 - 0.5,
        width=(latents.new_tensor(_WIDTHS) / 1000)[digits[..., 2].long()],
        level_db=_LOWEST_DB + _STEP_DB * level,
        confidence=(_DOUBTFUL + (sure + 0.5) * _CONFIDENCE_STEP) * (level > 0),
    )


def shared_width(center: Tensor, width: Tensor, center2: Tensor, width2: Tensor) -> Tensor:
    reach = (width + width2) / 2 - (center - center2).abs()
    return torch.minimum(reach, torch.minimum(width, width2)).clamp(min=0)


def likeness(center: Tensor, width: Tensor, center2: Tensor, width2: Tensor) -> Tensor:
    """Intersection over union of two bands, padded so that narrow bands may be a bin apart."""
    width, width2 = width + _PAD, width2 + _PAD
    shared = shared_width(center, width, center2, width2)
    return shared / (width + width2 - shared)


def _digits(value: Tensor, base: int) -> tuple[Tensor, Tensor]:
    high = (value / base).floor()
    return high, value - base * high
