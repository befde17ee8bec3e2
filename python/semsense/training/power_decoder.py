"""The `compact` set decoder: from any set of reports to each emitter's power at each receiver.

It never sees a position, so one model serves every site. Its cost is linear in the receivers.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense.locating.prior import TAIL_DEGREES
from semsense.training.signal_code import SIGNALS, Signals, from_latents, likeness, shared_width

CANDIDATES = 6


class Separated(NamedTuple):
    existence: Tensor  # [batch, candidates], a logit
    center: Tensor  # [batch, candidates]
    width: Tensor  # [batch, candidates]
    snr_db: Tensor  # [batch, candidates, receivers], over the whole band's noise
    below_db: Tensor  # the scale of the error where the truth is lower; large if it is masked
    above_db: Tensor  # and where it is higher


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class Exchange(nn.Module):
    """One round between a candidate's receivers, and between candidates."""

    def __init__(self, width: int, pair_features: int) -> None:
        super().__init__()
        self.pool = mlp(2 * width + 1, width, width)
        self.other = nn.Linear(width, 32)
        self.own = nn.Linear(width, 32)
        self.pair = nn.Linear(pair_features, 32)
        self.rivals = mlp(32, width, width)
        self.local = nn.Linear(width, width)
        self.update = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, heard: Tensor, alive: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        count = alive.sum(2).clamp(min=1)
        mean = (heard * alive).sum(2) / count
        most = (heard + 30 * (alive - 1)).max(2).values
        state = self.pool(torch.cat([mean, most, (2 / count).expand(-1, CANDIDATES, 1)], -1))
        message = self.own(state)[:, :, None] + self.other(state)[:, None] + self.pair(pairs)
        state = state + self.rivals(message.max(2).values)
        heard = heard + self.update(F.relu(self.local(heard) + state[:, :, None]))
        return self.norm(heard), state


class PowerDecoder(nn.Module):
    """Takes latents [batch, receivers, 16] and alive [batch, receivers], 0 where erased."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.match = nn.Sequential(nn.Linear(10, 32), nn.ReLU())
        self.attend = nn.Linear(32, 1)
        self.embed = mlp(2 * 32 + 3, width, width)
        self.rounds = nn.ModuleList(Exchange(width, 12) for _ in range(2))
        self.emitter = mlp(width, width, 3)
        self.power = mlp(width, 32, 3)

    def forward(self, latents: Tensor, alive: Tensor) -> Separated:
        signals = from_latents(latents)
        signals = signals._replace(confidence=signals.confidence * alive[..., None])
        center, width, fresh = _seeds(signals)

        # [batch, candidate, receiver, signal]
        sent = Signals(*(t[:, None] for t in signals))
        seed_center, seed_width = center[..., None, None], width[..., None, None]
        present = (sent.confidence > 0).float()
        relation = _relate(seed_center, seed_width, sent.center, sent.width) * present[..., None]
        alike, covered = relation[..., 0], relation[..., 1]
        masker_db = (sent.level_db * (covered * 3).clamp(max=1)).amax(-1)
        own = [
            sent.confidence,
            sent.level_db / 20,
            (sent.level_db - masker_db[..., None]) / 20,
            seed_width * 5,
        ]
        matched = self.match(
            torch.cat([relation, torch.stack(torch.broadcast_tensors(*own), -1)], -1)
        )
        weight = (self.attend(matched)[..., 0] * 3 + 12 * alike).softmax(-1)
        level_db = (weight * sent.level_db).sum(-1)
        support = (alike * sent.confidence).amax(-1)
        levels = torch.stack([level_db / 20, (level_db - masker_db) / 10, support], -1)
        heard = self.embed(
            torch.cat([(weight[..., None] * matched).sum(-2), matched.mean(-2), levels], -1)
        )

        pairs = _pairs(center, width, fresh, level_db.detach(), support)
        for exchange in self.rounds:
            heard, state = exchange(heard, alive[:, None, :, None], pairs)
        emitter, power = self.emitter(state), self.power(heard)
        center = center + 0.1 * width * emitter[..., 1]
        width = width * torch.exp(0.2 * emitter[..., 2].clamp(-8, 8))
        return Separated(
            existence=torch.where(fresh > 0, 2 * emitter[..., 0], -20.0),
            center=center,
            width=width,
            snr_db=level_db + 4 * power[..., 0] + 10 * torch.log10(width.detach())[..., None],
            below_db=0.15 + 3 * F.softplus(2 * power[..., 1]),
            above_db=0.15 + 3 * F.softplus(2 * power[..., 2]),
        )

    def loss(
        self,
        found: Separated,
        alive: Tensor,
        exists: Tensor,
        center: Tensor,
        width: Tensor,
        level_db: Tensor,
    ) -> dict[str, Tensor]:
        """Truth is [batch, emitters], and `level_db` [batch, receivers, emitters]."""
        alike = likeness(
            found.center[:, None], found.width[:, None], center[..., None], width[..., None]
        )
        fit = alike + 0.3 * torch.sigmoid(found.existence)[:, None]
        usable = exists[..., None] & (alike > 0.15) & (found.existence > -20)[:, None]
        assigned = assign(fit.detach() * usable)  # [batch, emitter, candidate]
        real = assigned.sum(1)
        true_center, true_width = ((assigned * t[..., None]).sum(1) for t in (center, width))
        edges = (found.center - true_center).abs() * 2 + (found.width - true_width).abs()
        # The width's error is common to all receivers, where it passes for transmit power.
        found_db = found.snr_db - 10 * torch.log10(found.width.detach())[..., None]
        error_db = (level_db @ assigned).transpose(1, 2) - found_db
        surprise = power_surprise(found, error_db)
        counted = real[..., None] * alive[:, None]
        return {
            "existence": 12 * F.binary_cross_entropy_with_logits(found.existence, real),
            "band": (real * edges / (0.02 + true_width)).sum(1).mean(),
            "power": (surprise * counted).sum() / counted.sum().clamp(min=1),
        }


def power_surprise(found: Separated, error_db: Tensor) -> Tensor:
    """The negative log-likelihood that the locator assumes, of the truth lying `error_db` higher."""
    scale_db = torch.where(error_db < 0, found.below_db, found.above_db)
    surprise = (TAIL_DEGREES + 1) / 2 * torch.log1p((error_db / scale_db) ** 2 / TAIL_DEGREES)
    return surprise + torch.log(found.below_db + found.above_db)


def _seeds(signals: Signals) -> tuple[Tensor, Tensor, Tensor]:
    """Candidate bands, each unlike those before it, and how much confidence was left for each."""
    center, width, level_db, confidence = (t.flatten(1) for t in signals)
    # The small terms break ties by content, so that the order of the reports does not matter.
    score = confidence * (1 + level_db / 1000 + center / 8000 + width / 50000)
    receiver = torch.arange(score.shape[1], device=score.device) // SIGNALS
    picks = []
    for _ in range(CANDIDATES):
        left, index = score.max(1, keepdim=True)
        c, w = center.gather(1, index), width.gather(1, index)
        picks.append(torch.stack([c, w, left], -1))
        # Two signals in one report are distinct, however alike their bands.
        limit = torch.where(receiver == index // SIGNALS, 0.999, 0.95)
        score = score * ((limit - likeness(center, width, c, w)) * 2.5).clamp(0, 1)
    center, width, left = torch.cat(picks, 1).unbind(-1)
    return center, width, left


def _relate(center: Tensor, width: Tensor, center2: Tensor, width2: Tensor) -> Tensor:
    """Six features of a second band, as seen from a first."""
    shared = shared_width(center, width, center2, width2)
    low = (center2 - width2 / 2 - center + width / 2) / (0.01 + 0.1 * width)
    high = (center2 + width2 / 2 - center - width / 2) / (0.01 + 0.1 * width)
    alike = likeness(center, width, center2, width2)
    near = torch.exp(-2 * torch.minimum(low.abs(), high.abs()))
    return torch.stack(
        [alike, shared / width, shared / width2, F.softsign(low), F.softsign(high), near], -1
    )


def _pairs(
    center: Tensor, width: Tensor, fresh: Tensor, level_db: Tensor, support: Tensor
) -> Tensor:
    """[batch, candidate, other, 12]. Two parts of one emitter differ by the same dB everywhere."""
    weight = (support[:, :, None] * support[:, None]) ** 4
    gap_db = level_db[:, :, None] - level_db[:, None]
    total = weight.sum(-1) + 1e-3
    mean_db = (weight * gap_db).sum(-1) / total
    spread_db = (weight * (gap_db - mean_db[..., None]).abs()).sum(-1) / total
    order = torch.arange(CANDIDATES, device=center.device)
    earlier = (order[:, None] - order).sign().float()
    more = [
        torch.exp(-spread_db),
        F.softsign(mean_db / 3),
        F.softsign(total),
        earlier,
        fresh[:, None],
        fresh[..., None],
    ]
    relation = _relate(center[..., None], width[..., None], center[:, None], width[:, None])
    return torch.cat([relation, torch.stack(torch.broadcast_tensors(*more), -1)], -1)


def assign(fit: Tensor) -> Tensor:
    """A one-to-one matching of [batch, rows, columns], best pairs first. Zero never matches."""
    assigned = torch.zeros_like(fit)
    for _ in range(fit.shape[1]):
        best, index = fit.flatten(1).max(1)
        pair = (F.one_hot(index, fit[0].numel()) * (best > 0)[:, None]).view_as(fit)
        assigned += pair
        fit = fit * (1 - pair.sum(1, keepdim=True)) * (1 - pair.sum(2, keepdim=True))
    return assigned
