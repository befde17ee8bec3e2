"""The reporting link, as training sees it."""

import numpy as np
from torch import Tensor


def quantize(latents: Tensor, bits: int) -> Tensor:
    """Rounds latents in 0 to 1 as the live quantizer does; gradients pass straight through."""
    top = 2**bits - 1
    clipped = latents.clamp(0, 1)
    return clipped + ((clipped * top).round() / top - clipped).detach()


def draw_erasures(rng: np.random.Generator, size: int, receivers: int, most: float) -> np.ndarray:
    """1 where a report arrives. Each scene's erasure rate is uniform from 0 to `most`."""
    return (rng.random((size, receivers)) >= rng.uniform(0, most, (size, 1))).astype(np.float32)
