"""GNU Radio blocks that count and locate emitters. See docs/blocks.md."""

import importlib
import sys
from types import ModuleType
from typing import Any

from gnuradio.semsense._block import run

# Each block is in the module of its name.
__all__ = [
    "access_plan",
    "amc",
    "channel_map",
    "emitter_map",
    "encoder",
    "fusion",
    "grant_gate",
    "link",
    "link_meter",
    "network_simulator",
    "occupancy",
    "packet_receiver",
    "packet_transmitter",
    "publisher",
    "radio_source",
    "receiver",
    "replay_source",
    "run",
    "simulated_air",
    "site",
    "site_flowgraph",
    "site_source",
    "spectrum_access",
    "stft",
    "subscriber",
    "synthetic_source",
]


def __getattr__(name: str) -> Any:
    """Imports a block when it is first used, so that a receiver does not load the fusion node."""
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{name}"), name)


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing a block's module would give the block's name to the module.
        hides = name in __all__ and isinstance(value, ModuleType)
        super().__setattr__(name, getattr(value, name) if hides else value)


sys.modules[__name__].__class__ = _Package
