"""Who is really behind each connection, when hosts list the receivers in different orders.

A frame carries its receiver's place in the sender's own site file, and only a status carries the
name. Once two hosts use one number, nothing but the connection tells their frames apart.
"""

import logging
from collections import Counter
from collections.abc import Hashable, Sequence

from semsense.report import frame
from semsense.report.control import Status, name_tag
from semsense.report.frame import BadFrame, Kind
from semsense.site.link import MOST_RECEIVERS

log = logging.getLogger(__name__)
_MOST_SENDERS = 4 * MOST_RECEIVERS


class Senders:
    """Gives each frame the number that its receiver has in this host's site file."""

    def __init__(self, names: Sequence[str], dropped: Counter[str]) -> None:
        self._names, self._dropped = names, dropped
        self._tags = [name_tag(name) for name in names]
        self._numbers: dict[tuple[Hashable, int], int | None] = {}  # None: not of this site
        self._held: dict[tuple[Hashable, int], bytes] = {}
        self._heard: set[int] = set()
        self._named: set[int] = set()

    def sort(self, connection: Hashable, data: bytes, proven: int | None = None) -> list[bytes]:
        """The frames to pass on. `proven` is the receiver whose key the connection has shown."""
        claimed = frame.claimed_receiver(data)
        sender, kind = (connection, claimed), data[0] & 7 if data else None
        if max(len(self._numbers), len(self._held)) > _MOST_SENDERS:
            self._numbers, self._held = {}, {}  # each is learnt again from its next status
        if kind == Kind.HEALTH and sender not in self._numbers:
            self._held[sender] = data  # a status follows it at once
            return []
        frames = [self._held.pop(sender), data] if sender in self._held else [data]
        try:
            if kind == Kind.STATUS:
                tag = Status.unpack(frame.decode(data).payload).name
                self._numbers[sender] = self._identify(claimed, tag, proven)
            number = self._numbers.get(sender, claimed)
            if number is None or proven not in (None, number):
                self._dropped["unknown receiver" if number is None else "wrong key"] += len(frames)
                return []
            if number != claimed:
                return [frame.encode(*frame.decode(f)._replace(receiver=number)) for f in frames]
        except BadFrame as reason:
            self._dropped[str(reason)] += 1
            return []
        return frames

    def _identify(self, claimed: int, tag: int, proven: int | None) -> int | None:
        if self._tags[claimed : claimed + 1] == [tag]:
            self._heard.add(claimed)
            return claimed
        alike = [r for r, known in enumerate(self._tags) if known == tag and proven in (None, r)]
        if len(alike) == 1:
            if alike[0] not in self._named:
                log.warning(
                    "receiver '%s' is number %d in its own site file and %d in this one; "
                    "it is known by its name, but copy one site file to every host",
                    self._names[alike[0]],
                    claimed + 1,
                    alike[0] + 1,
                )
            self._heard.add(alike[0])
            self._named.add(alike[0])
            return alike[0]
        # A stranger is left to the gate, which says what is wrong, unless that would cost a receiver.
        return None if claimed in self._heard and proven is None else claimed
