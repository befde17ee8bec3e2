"""The source that a site file names for a receiver."""

from pathlib import Path
from typing import Any

from gnuradio import semsense

from semsense.errors import SemsenseError
from semsense.inputs import open_source
from semsense.site import Site
from semsense.site.receiver import Synthetic


def site_source(site: str | Path | Site, name: str) -> Any:
    """A `radio_source`, `synthetic_source` or `replay_source`."""
    site = Site.load(site)
    if site.receivers[site.number(name)].driver:
        return semsense.radio_source(site, name)
    feed = open_source(site, name).feed
    if feed is None:
        raise SemsenseError(f"receiver '{name}' has no source in the site file")
    if isinstance(feed, Synthetic):
        return semsense.synthetic_source(
            site, name, feed.seed, feed.intervals, feed.first, feed.scenes
        )
    return semsense.replay_source(feed)
