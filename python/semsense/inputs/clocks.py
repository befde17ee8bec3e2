"""What a site has to tell time by, and so which of its receivers cut clips."""

from semsense.inputs.sources import open_model, open_source
from semsense.recordings import Recording
from semsense.site import Site
from semsense.site.station import Station


def references(site: Site) -> list[Station]:
    """The site file's stations that have one place. A licence list's places are too rough."""
    return [s for s in site.stations if (s.x_m, s.lat) != (None, None) and not s.range_m]


def has_gnss(site: Site, name: str) -> bool:
    receiver = site.receivers[site.number(name)]
    feed = open_source(site, name).feed if receiver.recorded else None
    return receiver.gnss or (isinstance(feed, Recording) and feed.stamps is not None)


def may_clip(site: Site) -> bool:
    """As far as a fusion node can tell, which may not have the receivers' recordings."""
    timed = site.clips.evidence or references(site) or any(r.gnss for r in site.receivers)
    stamped = any(r.recorded and (r.source or "").lower().endswith(".wav") for r in site.receivers)
    return bool(site.clips.budget() and (timed or stamped))


def cuts_clips(site: Site, name: str) -> bool:
    return bool(
        site.clips.budget(site.receivers[site.number(name)].datagrams)
        and open_model(site).manifest.detects
        and (site.clips.evidence or references(site) or has_gnss(site, name))
    )
