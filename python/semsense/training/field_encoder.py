"""The `field` encoder: proposes the signals in one receiver's sliced spectrum, at three scales."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense.receiver.features import sliced_db
from semsense.training.export import write_network
from semsense.training.field_spectra import SIZE, SLICES, Bank
from semsense.training.signal_code import likeness
from semsense.training.signal_encoder import Residual
from semsense.training.task import Task

PAD = 4 / SIZE  # narrow bands this far apart are still alike
_NEAR = 8  # pooled values around a cell that its level is read from
_VIEWS = 2  # receivers of one scene, whose marks must agree
_TO_DB = 10 / math.log(10)


class Scale(NamedTuple):
    cell: int  # bins
    widths: tuple[float, float]  # in bins, of the signals that it answers for
    channels: int


_SCALES = (Scale(4, (0, 18), 32), Scale(16, (12, 72), 64), Scale(64, (48, 2 * SIZE), 96))


class Conv(nn.Conv1d):
    """Trains with the channels innermost, which is faster on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        x = x.unsqueeze(2).contiguous(memory_format=torch.channels_last)
        layout = (1, self.stride[0]), (0, int(self.padding[0])), (1, self.dilation[0])
        return F.conv2d(x, self.weight.unsqueeze(2), self.bias, *layout).squeeze(2)


def _stretched(x: Tensor) -> Tensor:
    return F.interpolate(x.unsqueeze(2), scale_factor=(1.0, 4.0)).squeeze(2)


class Head(nn.Module):
    """Two proposals from each cell, so that two signals may share a centre."""

    centers: Tensor
    near: Tensor

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.scale, cells = scale, torch.arange(SIZE // scale.cell)
        self.out = Conv(scale.channels, 2 * (6 + 2 * _NEAR), 1)
        centers = ((cells + 0.5) * scale.cell - 0.5) / SIZE - 0.5
        self.register_buffer("centers", centers, persistent=False)
        near = (2 * cells + torch.arange(_NEAR)[:, None] - 3).clamp(0, 2 * len(cells) - 1)
        self.register_buffer("near", near, persistent=False)

    def forward(self, cells: Tensor, powers: Tensor) -> Tensor:
        """[batch, 2, 6, cells]. `powers` is [batch, 2, SIZE]: the mean slice and the quietest."""
        out = self.out(F.relu(cells)).unflatten(1, (2, -1))
        levels_db = _TO_DB * F.avg_pool1d(powers, self.scale.cell // 2).log()
        # Reading the level off the spectrum keeps it exact over a range of 100 dB.
        near_db = levels_db[:, :, self.near].flatten(1, 2)[:, None]
        center, width, level, sure, marks, weights = out.split([1, 1, 1, 1, 2, 2 * _NEAR], 2)
        read_db = (weights.softmax(2) * near_db).sum(2, keepdim=True)
        log_width = (width / 2 + math.log(2 * self.scale.cell / SIZE)).clamp(max=0)
        snr_db = read_db + 3 * level + _TO_DB * log_width.detach()
        center = self.centers + center * (self.scale.cell / SIZE / 2)
        return torch.cat([center, log_width, snr_db, torch.sigmoid(marks), 2 * sure - 4], 2)


class SignalFinder(nn.Module):
    """[batch, 9, 1024] dB to [batch, proposals, 6].

    A proposal is a centre, the log of a width, an SNR, two marks and the logit of a confidence.
    Marks are learned so that receivers agree on one emitter, and differ on two in one channel.
    """

    place: Tensor

    def __init__(self, brief: bool = False) -> None:
        """With `brief` floats of 16 bits, training is faster on a processor that has them."""
        super().__init__()
        self.brief = brief
        a, b, c = (scale.channels for scale in _SCALES)
        self.fine = nn.Sequential(Conv(SLICES + 8, a, 6, 4, 1), Residual(a, 1, Conv))
        self.middle = nn.Sequential(Conv(a, b, 4, 4), Residual(b, 1, Conv), Residual(b, 2, Conv))
        self.coarse = nn.Sequential(Conv(b, c, 4, 4), Residual(c, 1, Conv), Residual(c, 2, Conv))
        self.whole = nn.Sequential(nn.Linear(2 * c, c), nn.ReLU(), nn.Linear(c, c))
        self.coarse_again = Residual(c, 1, Conv)
        self.to_middle, self.to_fine = Conv(c, b, 1), Conv(b, a, 1)
        self.middle_again = nn.Sequential(Residual(b, 1, Conv), Residual(b, 2, Conv))
        self.fine_again = nn.Sequential(Residual(a, 1, Conv), Residual(a, 2, Conv))
        self.heads = nn.ModuleList(Head(scale) for scale in _SCALES)
        across = (torch.arange(SIZE) - SIZE // 2).abs() / (SIZE // 2)
        self.register_buffer("place", torch.stack([across**4 * 2, 2 / (1 + 200 * across)]), False)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([out.transpose(2, 3).flatten(1, 2) for out in self.propose(features)], 1)

    def propose(self, features: Tensor) -> list[Tensor]:
        mean, slices = features[:, :1], features[:, 1:]
        quietest = slices.amin(1, keepdim=True)
        mirror = mean.flip(2).roll(1, 2)
        inputs = [
            mean / 20 - 0.5,
            mean.clamp(-3, 12) / 4 - 1.5,
            2 * F.softsign((mean - mean.roll(1, 2)) / 2),
            (mean - quietest) / 12,
            (mirror - mean).clamp(min=0) / 20,
            2 * F.softsign((mirror - mean - mirror.roll(1, 2) + mean.roll(1, 2)) / 2),
            2 * F.softsign((slices - mean) / 3),
            self.place.expand(features.shape[0], -1, -1),
        ]
        with torch.autocast(features.device.type, torch.bfloat16, self.training and self.brief):
            cells = self._cells(torch.cat(inputs, 1))
        powers = torch.exp(torch.cat([mean, quietest], 1) / _TO_DB)
        return [head(x.float(), powers) for head, x in zip(self.heads, cells, strict=True)]

    def _cells(self, inputs: Tensor) -> tuple[Tensor, ...]:
        fine = self.fine(inputs)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        whole = self.whole(torch.cat([coarse.mean(2), coarse.amax(2)], 1))
        coarse = self.coarse_again(coarse + whole[..., None])
        middle = self.middle_again(middle + _stretched(self.to_middle(coarse)))
        fine = self.fine_again(fine + _stretched(self.to_fine(middle)))
        return fine, middle, coarse


class FieldEncoder(Task):
    def __init__(self, seed: int, bank: int, varied: float, bfloat16: bool = False) -> None:
        super().__init__()
        self.finder = SignalFinder(bfloat16)
        self._seed, self._size, self._varied = seed, bank, varied

    def prepare(self, cache: Path) -> None:
        self._bank = Bank(self._seed, self._size, cache)

    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> list[dict[str, np.ndarray]]:
        scenes = self._bank.draw(rng, max(1, size // _VIEWS), _VIEWS, self._varied)
        center = scenes.center[:, None] + scenes.tuning[..., None]
        log_width = np.broadcast_to(np.log(scenes.width)[:, None], center.shape)
        batch = {
            "truth": np.stack([center, log_width, scenes.snr_db], -1),
            "visible": scenes.visible,
            "features": scenes.slices,
        }
        batch = {name: values.reshape(-1, *values.shape[2:]) for name, values in batch.items()}
        return [batch | {"features": sliced_db(batch["features"])}]

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        truth, visible = batch["truth"], batch["visible"]
        proposed = self.finder.propose(batch["features"])
        parts = [
            _match(out, head, truth, visible)
            for out, head in zip(proposed, self.finder.heads, strict=True)
        ]
        doubt, band, level, marks = (
            torch.stack(terms).sum(0) / len(truth) for terms in zip(*parts, strict=True)
        )
        return {
            "doubt": doubt,
            "band": band,
            "level": level,
            "marks": 2 * _agreement(marks, truth[..., 1]),
        }

    def export(self, folder: Path) -> None:
        features = self.example(16)["features"]
        write_network(folder / "encoder.onnx", self.finder, {"features": (features, 1)})


def _match(out: Tensor, head: Any, truth: Tensor, visible: Tensor) -> tuple[Tensor, ...]:
    """Three losses, and [batch, emitters, 3] sums of each emitter's marks and of their weight.

    Each cell answers for the two visible signals of its scale that are nearest to it.
    """
    low, high = head.scale.widths
    bins = truth[..., 1].exp() * SIZE
    distance = (truth[:, None, :, 0] - head.centers[:, None]).abs() * (SIZE / head.scale.cell)
    distance = distance.masked_fill(~(visible & (bins > low) & (bins < high))[:, None], 9)
    row, cell = (distance.amin(2) < 0.85).nonzero(as_tuple=True)
    distance, which = distance[row, cell].topk(2, largest=False)
    # The first proposal takes the stronger signal.
    strength = truth[row[:, None], which, 2].masked_fill(distance >= 0.85, -999)
    order = strength.argsort(1, descending=True)
    which, claimed = which.gather(1, order), (distance.gather(1, order) < 0.85).float()
    guess, true = out[row, :, :, cell], truth[row[:, None], which]
    width = true[..., 1].exp()
    band = (guess[..., 0] - true[..., 0]).abs() * 2 / (width + PAD / 2) + (
        guess[..., 1] - true[..., 1]
    ).abs()
    quality = likeness(guess[..., 0], guess[..., 1].exp(), true[..., 0], width, PAD).detach()
    quality = (quality * 1.25).clamp(max=1) * claimed
    weighted = (
        torch.cat([guess[..., 3:5], torch.ones_like(guess[..., :1])], -1) * (quality**2)[..., None]
    )
    marks = truth.new_zeros(truth.shape).index_put((row[:, None], which), weighted, accumulate=True)
    return (
        F.softplus(out[:, :, 5]).sum() - (guess[..., 5] * quality).sum(),
        0.5 * (torch.log1p(band * 8) * claimed).sum(),
        0.4 * (torch.log1p((guess[..., 2] - true[..., 2]).abs()) * claimed).sum(),
        marks,
    )


def _agreement(marks: Tensor, log_width: Tensor) -> Tensor:
    """How badly one receiver's quantized marks pick out the other's, among signals of like width."""
    first, second = marks[0::_VIEWS].flatten(0, 1), marks[1::_VIEWS].flatten(0, 1)
    both = torch.minimum(first[:, 2], second[:, 2]) > 0.2 / len(marks)
    a, b = (m[both, :2] / m[both, 2:] * 7 + torch.rand_like(m[both, :2]) for m in (first, second))
    log_width = log_width[0::_VIEWS].flatten()[both]
    logits = (
        -2.5 * torch.log1p(((a[:, None] - b) ** 2).sum(-1))
        - (log_width[:, None] - log_width) ** 2 / 0.18
    )
    return (logits.logsumexp(1) - logits.diagonal()).sum() / max(len(a), 1)
