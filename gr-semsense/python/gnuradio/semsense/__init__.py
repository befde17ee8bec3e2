"""GNU Radio blocks that count and locate emitters. See docs/blocks.md."""

import importlib
import sys
from types import ModuleType
from typing import Any

from gnuradio.semsense._block import run
from gnuradio.semsense.access_plan import access_plan
from gnuradio.semsense.amc import amc
from gnuradio.semsense.channel_map import channel_map
from gnuradio.semsense.emitter_map import emitter_map
from gnuradio.semsense.encoder import encoder
from gnuradio.semsense.fusion import fusion
from gnuradio.semsense.grant_gate import grant_gate
from gnuradio.semsense.link import link
from gnuradio.semsense.link_meter import link_meter
from gnuradio.semsense.network_simulator import network_simulator
from gnuradio.semsense.occupancy import occupancy
from gnuradio.semsense.packet_receiver import packet_receiver
from gnuradio.semsense.packet_transmitter import packet_transmitter
from gnuradio.semsense.publisher import publisher
from gnuradio.semsense.radio_source import radio_source
from gnuradio.semsense.receiver import receiver
from gnuradio.semsense.replay_source import replay_source
from gnuradio.semsense.simulated_air import simulated_air
from gnuradio.semsense.site import site
from gnuradio.semsense.site_flowgraph import site_flowgraph
from gnuradio.semsense.site_source import site_source
from gnuradio.semsense.spectrum_access import spectrum_access
from gnuradio.semsense.stft import stft
from gnuradio.semsense.subscriber import subscriber
from gnuradio.semsense.synthetic_source import synthetic_source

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
