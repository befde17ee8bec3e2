"""Policies by name."""

from collections.abc import Callable
from pathlib import Path

from semsense.access import rules
from semsense.access.policy import Policy
from semsense.access.published import PolicyManifest, PublishedPolicy
from semsense.access.small_tacan import SmallTacan
from semsense.errors import SemsenseError
from semsense.models import Model, shipped
from semsense.plugins import load_class

DEFAULT = "tacan"
RULES: dict[str, Callable[[int, int], Policy]] = {
    **rules.SIMPLE,
    "greedy": rules.Greedy,
    "current-slot": rules.CurrentSlot,
    "random": rules.Random,
    "fixed": rules.Fixed,
}


def make_policy(name: str, channels: int, users: int) -> Policy:
    """`name` is a shipped policy, a model's folder, or a user's own `module:Class`."""
    if name in RULES:
        return RULES[name](channels, users)
    if name in shipped("access") or Path(name).is_dir():
        model = Model(name, PolicyManifest)
        return (SmallTacan if model.manifest.inputs == "statistics" else PublishedPolicy)(
            channels, users, model
        )
    if ":" in name:
        return load_class(name)(channels, users)
    raise SemsenseError(
        f"no policy '{name}': give {', '.join([*shipped('access'), *RULES])}, a folder, or module:Class"
    )
