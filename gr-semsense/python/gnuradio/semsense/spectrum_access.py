"""Channel states and queues to grants."""

import logging
import time
from collections.abc import Sequence
from typing import Any

from gnuradio.semsense._block import Block
from gnuradio.semsense._channels import CHANNELS, read_state_message, swamped
from gnuradio.semsense._granting import Granting

from semsense.access import Controller
from semsense.access.scheduler import Scheduler
from semsense.errors import SemsenseError
from semsense.plan import AccessPlan, ChannelPlan

log = logging.getLogger("semsense.blocks")
_BACKLOG = 2000  # slots; a message queue has no bound of its own


class spectrum_access(Block):
    """Decides on each message from `occupancy` or `amc`, whose plan, slot and sensing it must share.

    Until the first message on `queues`, every user counts as having an eMBB packet.
    """

    def __init__(
        self,
        center_hz: float,
        channels: int | Sequence[float],
        width_hz: float | Sequence[float],
        slot_s: float,
        sense_s: float,
        users: int = 1,
        policy: str = "tacan",
        exclude: Sequence[int] = (),
        switch_cost: float = 0.0,
        latency_slots: int = 1,
        live: bool | None = None,
    ) -> None:
        if live is None:
            raise SemsenseError(
                "pass live=True for a radio or live=False for a replay, as to the occupancy block"
            )
        plan = ChannelPlan.make(channels, width_hz).apart()
        controller = Controller(len(plan), users, policy, exclude, switch_cost, latency_slots)
        controller.rehearse()
        self._controller, self._said = controller, False
        self.scheduler = Scheduler(controller, center_hz + plan.offsets_hz, slot_s, sense_s, live)
        self._live = live
        super().__init__()
        self._granting = Granting(self, self.scheduler, live)
        self.listen("channels", self._decide)

    @classmethod
    def from_plan(
        cls, plan: AccessPlan, policy: str = "tacan", switch_cost: float = 0.0
    ) -> "spectrum_access":
        return cls(
            *(plan.center_hz, plan.channels, plan.width_hz, plan.slot_s, plan.sense_s, plan.users),
            *(policy, plan.excluded, switch_cost, plan.latency_slots, plan.live),
        )

    def set_policy(self, policy: str) -> None:
        """The new one knows nothing of the band yet. A bad name leaves the old one at work."""
        try:
            self._controller.set_policy(policy)
        except SemsenseError as error:
            log.error("%s; the policy is unchanged", error)

    def _decide(self, message: Any) -> None:
        # GNU Radio keeps no order between ports, and the queues must be the latest.
        self.drain("queues")
        if not (self.scheduler.told or self._said):
            log.warning("no message has come on 'queues', so every user counts as having a packet")
            self._said = True
        state = read_state_message(message)
        if self.nmsgs(CHANNELS) <= _BACKLOG:
            swamped.discard(self)
        elif self._live:
            self.scheduler.late += sum(packet is not None for packet in self.scheduler.queues)
            return
        else:
            swamped.add(self)
        self._granting.announce(
            state.slot, self.scheduler.decide(state, time.time() if self._live else None)
        )

    def finish(self) -> None:
        self.drain("channels")
        swamped.discard(self)
        self._granting.close()
