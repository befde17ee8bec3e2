"""The TACAN paper's two networks, at its sizes.

Both take one user's view: occupancy and entropy [batch, channels, 8], the head packet [batch, 4]
and the user, one-hot [batch, users]. Both give a logit for each channel, and the state's value.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense.access.policy import HISTORY

CHANNELS, USERS = 20, 4


class AttentionBlock(nn.Module):
    """A pre-norm Transformer block that also gives its attention weights."""

    def __init__(self, width: int, heads: int, expansion: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        hidden = expansion * width
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        query, key, value = (
            self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        weights = (query @ key.transpose(2, 3) * query.shape[3] ** -0.5).softmax(3)
        tokens = tokens + self.merge((weights @ value).transpose(1, 2).flatten(2))
        return tokens + self.feed(tokens), weights


class Tacan(nn.Module):
    """Also gives logits of next-slot occupancy, and the QoS token's attention to each channel."""

    def __init__(self, width: int = 128, depth: int = 2) -> None:
        super().__init__()
        self.channel = nn.Sequential(
            nn.Linear(2 * HISTORY + 1, width), nn.LayerNorm(width), nn.GELU()
        )
        self.qos = nn.Sequential(nn.Linear(4 + USERS, width), nn.LayerNorm(width), nn.GELU())
        self.positions = nn.Parameter(0.02 * torch.randn(CHANNELS + 1, width))
        self.blocks = nn.ModuleList(AttentionBlock(width, 4) for _ in range(depth))
        self.norm = nn.LayerNorm(width)
        self.policy = nn.Linear(width, 1)
        self.greedy = nn.Parameter(torch.ones(()))
        self.value = nn.Sequential(
            nn.Linear(2 * width, 256), nn.GELU(), nn.Linear(256, 64), nn.GELU(), nn.Linear(64, 1)
        )
        self.occupancy = nn.Linear(width, 1)

    def forward(
        self, busy: Tensor, entropy: Tensor, packet: Tensor, user: Tensor
    ) -> tuple[Tensor, ...]:
        channels = self.channel(torch.cat([busy, entropy, busy.mean(2, keepdim=True)], 2))
        tokens = (
            torch.cat([self.qos(torch.cat([packet, user], 1))[:, None], channels], 1)
            + self.positions
        )
        for block in self.blocks:
            tokens, weights = block(tokens)
        tokens = self.norm(tokens)
        qos, channels = tokens[:, 0], tokens[:, 1:]
        logits = self.policy(channels)[..., 0] - self.greedy * busy.sum(2)
        value = self.value(torch.cat([qos, channels.mean(1)], 1))[:, 0]
        return logits, value, self.occupancy(channels)[..., 0], weights[:, :, 0, 1:].mean(1)


class Mlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(2 * HISTORY * CHANNELS + 4 + USERS, 256)
        self.second = nn.Linear(256, 256)
        self.heads = nn.Linear(256, CHANNELS + 1)

    def forward(
        self, busy: Tensor, entropy: Tensor, packet: Tensor, user: Tensor
    ) -> tuple[Tensor, ...]:
        flat = torch.cat([busy.flatten(1), entropy.flatten(1), packet, user], 1)
        out = self.heads(F.gelu(self.second(F.gelu(self.first(flat)))))
        return out[:, :-1], out[:, -1]
