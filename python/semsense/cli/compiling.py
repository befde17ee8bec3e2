"""Says why a first run is slow."""

import logging

from numba.core import event

log = logging.getLogger(__name__)


class _Notice(event.Listener):
    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            log.info("compiling kernels; this happens once, and takes up to a minute")

    def on_end(self, _: event.Event) -> None:
        pass


def announce_compiling() -> None:
    event.register("numba:compile", _Notice())
