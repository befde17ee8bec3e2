"""GNU Radio blocks that count and locate emitters. See docs/blocks.md."""

from gnuradio.semsense._block import run
from gnuradio.semsense.amc import amc
from gnuradio.semsense.channel_map import channel_map
from gnuradio.semsense.emitter_map import emitter_map
from gnuradio.semsense.encoder import encoder
from gnuradio.semsense.fusion import fusion
from gnuradio.semsense.link import link
from gnuradio.semsense.network_simulator import network_simulator
from gnuradio.semsense.occupancy import occupancy
from gnuradio.semsense.publisher import publisher
from gnuradio.semsense.radio_source import radio_source
from gnuradio.semsense.receiver import receiver
from gnuradio.semsense.replay_source import replay_source
from gnuradio.semsense.site import site
from gnuradio.semsense.site_flowgraph import site_flowgraph
from gnuradio.semsense.site_source import site_source
from gnuradio.semsense.spectrum_access import spectrum_access
from gnuradio.semsense.stft import stft
from gnuradio.semsense.subscriber import subscriber
from gnuradio.semsense.synthetic_source import synthetic_source

__all__ = [
    "amc",
    "channel_map",
    "emitter_map",
    "encoder",
    "fusion",
    "link",
    "network_simulator",
    "occupancy",
    "publisher",
    "radio_source",
    "receiver",
    "replay_source",
    "run",
    "site",
    "site_flowgraph",
    "site_source",
    "spectrum_access",
    "stft",
    "subscriber",
    "synthetic_source",
]
