"""The `compact` encoder: finds the three clearest signals in one receiver's spectrum."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense.training.signal_code import SIGNALS, Signals, likeness, to_latents

BINS = 128
CELLS = 32  # each cell of the band proposes two signals, so that two may share a centre
_NEAR = 8  # bins around a cell that its level is read from
_VISIBLE_SHARE = 0.12  # a signal with less of every bin is hidden from this receiver


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.wide = nn.Conv1d(width, width, 3, padding=dilation, dilation=dilation)
        self.mix = nn.Conv1d(width, width, 1)
        nn.init.zeros_(self.mix.weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(F.relu(self.wide(x)))


class SignalEncoder(nn.Module):
    """[batch, 128] levels in dB to [batch, 16] latents in 0 to 1."""

    cell_center: Tensor
    near: Tensor

    def __init__(self, width: int = 40) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv1d(5, 32, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv1d(32, width, 4, stride=2, padding=1),
            *(Residual(width, dilation) for dilation in (1, 2, 4, 1)),
        )
        self.head = nn.Linear(width, 2 * (4 + _NEAR))
        cells = torch.arange(CELLS).repeat_interleave(2)
        # Bin 128 of 256 is centred on 0 Hz, so cells sit half a bin low.
        self.register_buffer("cell_center", (cells + 0.5) / CELLS - 0.5 - 1 / 512, persistent=False)
        near = (cells[:, None] * 4 + torch.arange(_NEAR) - 2).clamp(0, BINS - 1)
        self.register_buffer("near", near, persistent=False)

    def forward(self, levels_db: Tensor) -> Tensor:
        return self.select(self.propose(levels_db))

    def propose(self, levels_db: Tensor) -> Signals:
        """[batch, 64] candidates, with confidence as a logit."""
        slope = F.pad(levels_db[:, 1:] - levels_db[:, :-1], (0, 1))
        at_dc = (torch.arange(BINS, device=slope.device) - 63.5).abs() < 1
        inputs = [
            levels_db / 20,
            levels_db.clamp(max=8) / 4,
            (levels_db - levels_db.amax(1, keepdim=True)) / 20,
            2 * slope / (slope.abs() + 2),
            at_dc.float().expand_as(slope),
        ]
        cells = self.body(torch.stack(inputs, 1)).transpose(1, 2)
        out = self.head(cells).reshape(-1, 2 * CELLS, 4 + _NEAR)
        # Reading the level off the spectrum keeps it exact over a range of 80 dB.
        read_db = (out[..., 4:].softmax(-1) * levels_db[:, self.near]).sum(-1)
        return Signals(
            center=self.cell_center + out[..., 0] / CELLS,
            width=0.008 + 0.8 * torch.sigmoid(out[..., 1] - 2),
            level_db=read_db + 3 * out[..., 2],
            confidence=3 * out[..., 3] - 3,
        )

    @torch.no_grad()
    def select(self, candidates: Signals) -> Tensor:
        """The latents of the three most certain candidates that differ from one another."""
        table = torch.stack(candidates[:3], -1)
        score = torch.sigmoid(candidates.confidence)
        chosen = []
        for _ in range(SIGNALS):
            confidence, index = score.max(1, keepdim=True)
            best = table.gather(1, index[..., None].expand(-1, -1, 3))
            chosen.append(torch.cat([best, confidence[..., None]], -1))
            alike = likeness(candidates.center, candidates.width, best[..., 0], best[..., 1])
            apart = (candidates.level_db - best[..., 2]).abs().clamp(max=4) / 20
            score = score * ((0.78 + apart - alike) * 8).clamp(0, 1)
        return to_latents(Signals(*torch.cat(chosen, 1).unbind(-1)))

    def loss(
        self, found: Signals, center: Tensor, width: Tensor, level_db: Tensor, share: Tensor
    ) -> Tensor:
        """Each cell answers for the two visible signals nearest to it. Truth is [batch, emitters]."""
        distance = (center[:, None] - self.cell_center[::2, None]).abs() * CELLS
        distance = distance.masked_fill((share < _VISIBLE_SHARE)[:, None], 99)
        distance, which = distance.topk(2, largest=False)
        # [batch, cell, candidate, truth]
        c, w, db = (
            t.gather(1, which.flatten(1)).view(-1, CELLS, 1, 2) for t in (center, width, level_db)
        )
        claimed = (distance < 1)[:, :, None]
        guess = Signals(*(t.view(-1, CELLS, 2, 1) for t in found))
        edges = (guess.center - c).abs() * 2 + (guess.width - w).abs()
        miss = torch.log1p(edges / (0.01 + 0.1 * w)) + 0.5 * torch.log1p(
            (guess.level_db - db).abs()
        )
        quality = likeness(guess.center, guess.width, c, w).detach() * claimed
        doubt = F.softplus(guess.confidence) - guess.confidence * quality
        cost = doubt + miss * claimed
        straight, crossed = cost[..., 0, 0] + cost[..., 1, 1], cost[..., 0, 1] + cost[..., 1, 0]
        return torch.minimum(straight, crossed).sum(1).mean()
