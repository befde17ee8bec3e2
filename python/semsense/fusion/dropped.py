"""The count of frames that could not be used."""

import logging
from collections import Counter

log = logging.getLogger(__name__)


class Dropped(Counter[str]):
    """By reason. The first of each reason is also told."""

    def add(self, reason: str, frames: int = 1) -> None:
        if not self[reason]:
            log.warning("dropped a frame: %s (more like it are only counted)", reason)
        self[reason] += frames
