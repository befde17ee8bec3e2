"""The source that a site file names for a receiver."""

from pathlib import Path

from gnuradio.semsense.radio_source import radio_source
from gnuradio.semsense.replay_source import replay_source
from gnuradio.semsense.synthetic_source import synthetic_source

from semsense.errors import SemsenseError
from semsense.inputs import open_source
from semsense.site import Site
from semsense.site.receiver import Synthetic


def site_source(
    site: str | Path | Site, name: str
) -> radio_source | replay_source | synthetic_source:
    site = Site.load(site)
    if site.receivers[site.number(name)].driver:
        return radio_source(site, name)
    feed = open_source(site, name).feed
    if feed is None:
        raise SemsenseError(f"receiver '{name}' has no source in the site file")
    if isinstance(feed, Synthetic):
        return synthetic_source(site, name, feed.seed, feed.intervals, feed.first, feed.scenes)
    return replay_source(feed)
