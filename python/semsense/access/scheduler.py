"""Live decisions: channel states in, timed grants out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from semsense.access.controller import BadInput, Controller, Packet, read_queues
from semsense.sensing.occupancy import ChannelState

_LONGEST_GAP = 128  # missed slots that are replayed as not sensed; no pattern is longer
_CLOCK_SLACK_S = 1.0
_PRIORITIES = {"urllc": 300, "embb": 200, "mmtc": 100}


@dataclass(frozen=True)
class Grant:
    """Times are UTC, in seconds since 1970. The user may transmit from `start_s` to `expiry_s`."""

    user: int
    channel: int
    freq_hz: float
    service: str
    sensed_s: float
    start_s: float
    expiry_s: float

    def flow_rule(self) -> dict[str, Any]:
        """In the manner of OpenFlow, as the TACAN paper's controller gives them."""
        return {
            "priority": _PRIORITIES[self.service],
            "match": {"user": self.user, "service": self.service},
            "actions": [{"type": "set_channel", "channel": self.channel, "freq_hz": self.freq_hz}],
            "start_s": self.start_s,
            "expiry_s": self.expiry_s,
        }


@dataclass(frozen=True)
class Decision:
    slot: int  # the one that the grants are for
    grants: list[Grant]


class Scheduler:
    """Users stay silent for the first `sense_s` of each slot, so that a returning primary is heard.

    With no such quiet part, a user's own channel is unknown for as long as it holds it.
    """

    def __init__(
        self,
        controller: Controller,
        freqs_hz: np.ndarray,
        slot_s: float,
        sense_s: float | None,
        live: bool = False,
    ) -> None:
        if not 0 < (sense_s or slot_s) <= slot_s:
            raise BadInput("the slot must be above 0, and sensing must fit in it")
        self._controller, self._freqs_hz, self.slot_s = controller, freqs_hz.tolist(), slot_s
        self._sense_s = sense_s or slot_s
        self._quiet_s = self._sense_s if self._sense_s < slot_s else 0.0
        if live and not self._quiet_s and controller.latency == 1:
            raise BadInput(
                "every grant would be late: sense for less than the whole slot, or allow 2 slots of latency"
            )
        self._held: dict[int, list[int]] = {}  # by slot, the channels that users transmit on
        self._last: int | None = None
        self.queues: list[Packet | None] = [("embb", 0)] * controller.users
        self.told = False  # of the queues; until then, every user counts as having a packet
        self.late = 0  # grants that were dropped
        self.untimely = 0  # states that were ignored: out of order, or from the future

    def set_queues(self, message: Any) -> None:
        """{"queues": [...]} for all users, or {"user": 0, "service": "urllc", "delay_slots": 2} for one."""
        queues = [packet if self.told else None for packet in self.queues]
        match message:
            case {"queues": [*everyone]}:
                queues = everyone
            case {"user": int(user)} if 0 <= user < len(queues):
                service = message.get("service")
                queues[user] = (service, message.get("delay_slots", 0)) if service else None
            case _:
                raise BadInput(
                    f"a queue message needs 'queues', or a 'user' below {len(queues)}; it was {message!r}"
                )
        read_queues(queues, len(self.queues))
        self.queues, self.told = queues, True

    def decide(self, state: ChannelState, now_s: float | None = None) -> Decision:
        """`now_s` is the host's time when live; a grant that would have started by then is dropped."""
        controller = self._controller
        target = state.slot + controller.latency
        # A long way back is a new start, as after a step in the clock.
        repeated = self._last is not None and 0 <= self._last - state.slot < _LONGEST_GAP
        if repeated or (now_s is not None and state.slot * self.slot_s > now_s + _CLOCK_SLACK_S):
            self.untimely += 1
            return Decision(target, [])
        if self._last is not None:
            for _ in range(min(state.slot - self._last - 1, _LONGEST_GAP)):
                controller.step([None] * controller.channels, [None] * controller.users)
        self._last = state.slot
        busy = state.listed()
        for channel in self._held.get(state.slot, ()):
            busy[channel] = None
        self._held = {slot: held for slot, held in self._held.items() if slot > state.slot}

        queues = self.queues
        times = (
            round(state.slot * self.slot_s + self._sense_s, 6),
            round(target * self.slot_s + self._quiet_s, 6),
            round((target + 1) * self.slot_s, 6),
        )
        grants = [
            Grant(user, channel, self._freqs_hz[channel], packet[0].lower(), *times)
            for user, (channel, packet) in enumerate(
                zip(controller.step(busy, queues, state.entropy), queues, strict=True)
            )
            if channel is not None and packet
        ]
        if now_s is not None and now_s > times[1]:
            self.late += len(grants)
            grants = []
        if not self._quiet_s:
            self._held[target] = [grant.channel for grant in grants]
        return Decision(target, grants)
