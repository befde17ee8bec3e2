"""Holds any modem's samples to its grants."""

import numpy as np
import pmt
from gnuradio.semsense._gated import PATIENCE_S, Gated, Parts, Patience

from semsense.access.controller import read_queues
from semsense.access.secondary.windows import Window
from semsense.errors import SemsenseError
from semsense.plan import AccessPlan


class grant_gate(Gated):
    """Takes IQ around 0 Hz at the plan's rate. It waits for a grant, and is moved to that channel.

    With a `length_tag`, only whole packets are sent. Without, the stream is cut where a grant ends,
    and goes on in the next. With a `node`, only that node's part of each slot is used.
    """

    def __init__(
        self,
        plan: AccessPlan,
        user: int = 0,
        service: str = "embb",
        length_tag: str = "",
        node: int | None = None,
        output: str = "stream",
        patience_s: float = PATIENCE_S,
    ) -> None:
        if user not in range(plan.users):
            raise SemsenseError(f"the plan's users are 0 to {plan.users - 1}, and not {user}")
        read_queues([(service, 0)], 1)
        self._user, self._service, self._length_tag = user, service, length_tag
        self._waited: int | None = (
            None  # slots, by the samples at the input; None if there are none
        )
        self._input = Patience(0 if plan.live else patience_s)
        super().__init__(plan, node, output, patience_s)

    def begin(self) -> None:
        super().begin()
        self._report(None)

    def watch(self, iq: np.ndarray) -> None:
        if len(iq) and self._waited is None:
            self._report(0)

    def fill(self, slot: int, windows: list[Window], iq: np.ndarray) -> Parts | None:
        window = next((window for window in windows if window.user == self._user), None)
        if window is None:
            self._report((self._waited or 0) + 1 if len(iq) else None)
            return []
        room = window.end - window.start
        count = self._whole_packets(iq[:room]) if self._length_tag else min(len(iq), room)
        if count >= (1 if self._length_tag else room):
            self._input.renew()
        elif not self._input.over():  # a replay has time to wait for the modem
            return None
        taken = iq[:count].copy()  # once consumed, the block upstream may write over them
        self.consume(0, count)
        self._report(0 if len(iq) > count else None)
        return [(window, taken)]

    def _whole_packets(self, iq: np.ndarray) -> int:
        """How many of these samples they take."""
        tags = self.get_tags_in_window(0, 0, len(iq), pmt.intern(self._length_tag))
        lengths = {tag.offset - self.nitems_read(0): pmt.to_long(tag.value) for tag in tags}
        count = 0
        while count < len(iq):
            length = lengths.get(count, 0)
            if length < 1:
                raise SemsenseError(
                    f"the gate found no '{self._length_tag}' tag where a packet should start; "
                    "after a filter that interpolates, use Tagged Stream Multiply Length"
                )
            if length > self.windows.samples:
                raise SemsenseError(
                    f"a packet of {length} samples can never be sent: a grant holds {self.windows.samples}"
                )
            if count + length > len(iq):
                break
            count += length
        return count

    def _report(self, waited: int | None) -> None:
        self._waited = waited
        packet = {} if waited is None else {"service": self._service, "delay_slots": waited}
        self.post("queues", [{"user": self._user, **packet}])
