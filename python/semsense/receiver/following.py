"""Whether a receiver follows the sweep that its fusion node announces."""

import logging

from semsense.site import Site
from semsense.site.link import is_loopback, split_address
from semsense.sweep import Timeline

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, site: Site, name: str, timeline: Timeline, address: str = "") -> None:
        self._name, self._timeline, self._band = name, timeline, site.band
        keyed = site.receivers[site.number(name)].datagrams or site.link.needs_keys(address)
        self._trusted = keyed or is_loopback(split_address(address or site.link.address)[0])
        self._last = b""

    def hear(self, told: bytes) -> None:
        if told == self._last:
            return
        self._last = told
        try:
            first, sweep = self._timeline.stated.unpack(told)
            if sweep == self._timeline.latest[1]:
                return
            if not self._trusted:
                raise ValueError("the link has no keys")
            self._band.check_allowed(sweep.ranges)
        except ValueError as error:
            log.warning(
                "receiver '%s' does not follow the fusion node's sweep: %s", self._name, error
            )
            return
        self._timeline.change(first, sweep)
