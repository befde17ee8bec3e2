"""The source that a site file names for a receiver."""

from pathlib import Path

from gnuradio.semsense.replay_source import replay_source
from gnuradio.semsense.synthetic_source import synthetic_source

from semsense.errors import SemsenseError
from semsense.receiver.sources import Synthetic, open_source
from semsense.site import Site


def site_source(site: str | Path | Site, name: str) -> replay_source | synthetic_source:
    site = Site.load(site)
    feed = open_source(site, name).feed
    if feed is None:
        raise SemsenseError(f"receiver '{name}' has no source in the site file")
    if isinstance(feed, Synthetic):
        return synthetic_source(site, name, feed.seed, feed.intervals, feed.first)
    return replay_source(feed)
