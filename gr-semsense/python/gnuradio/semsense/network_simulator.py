"""The TACAN paper's network as a radio source that reacts to grants."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pmt
from gnuradio.semsense._block import DONE, Block, Streams
from gnuradio.semsense._streams import IQ

from semsense.access.simulation import Simulation
from semsense.access.traffic import paper
from semsense.errors import SemsenseError
from semsense.evaluation.access_scores import Played
from semsense.plan import AccessPlan, ChannelPlan
from semsense.simulate.band import SimulatedBand
from semsense.simulate.radio_network import RadioNetwork

_PATIENCE_S = 120


class network_simulator(Block):
    """Plays a slot, posts the users' `queues`, and waits for the `grants` of the next.

    After the last slot it prints the users' success, which is also kept in `played`.
    """

    def __init__(
        self,
        sample_rate: float,
        channels: int | Sequence[float],
        width_hz: float | Sequence[float],
        slot_s: float,
        sense_s: float,
        users: int = 4,
        slots: int = 200,
        seed: int = 0,
    ) -> None:
        rng, samples = np.random.default_rng(seed), round(slot_s * sample_rate)
        plan = ChannelPlan.make(channels, width_hz)
        band = SimulatedBand(rng, plan, sample_rate, samples)
        simulation = Simulation(paper(rng, 1, len(plan), slots), users, rng)
        self._network = RadioNetwork(rng, simulation, band, round(sense_s * sample_rate) % samples)
        self._grants: dict[int, dict[int, int]] = {}
        self._left, self._since_s = np.empty(0, IQ), 0.0
        self.played: Played | None = None
        super().__init__(outputs=[IQ])
        self.message_port_register_out(pmt.intern("queues"))
        self.listen("grants", self._take)

    @classmethod
    def from_plan(cls, plan: AccessPlan, slots: int = 200, seed: int = 0) -> "network_simulator":
        return cls(
            *(plan.sample_rate, plan.channels, plan.width_hz, plan.slot_s, plan.sense_s),
            *(plan.users, slots, seed),
        )

    def process(self, inputs: Streams, outputs: Streams) -> int:
        simulation = self._network.simulation
        if not len(self._left):
            if simulation.over:
                self.played = Played.of(self._network.outcomes, simulation.offered)
                print(f"Packet-present success: {self.played.success():.1%}", flush=True)
                return DONE
            if self._since_s and simulation.slot not in self._grants:
                return self._wait(simulation.slot)
            first = not self._since_s
            self._left = (
                self._network.first_slot()
                if first
                else self._network.next_slot(self._grants.pop(simulation.slot))
            )
            self._since_s = time.monotonic()
            self.post("queues", [{"queues": self._network.queues()}])
        count = min(len(self._left), len(outputs[0]))
        outputs[0][:count], self._left = self._left[:count], self._left[count:]
        return count

    def _take(self, message: Any) -> None:
        self._grants[message["slot"]] = {
            grant["user"]: grant["channel"] for grant in message["grants"]
        }

    def _wait(self, slot: int) -> int:
        if time.monotonic() - self._since_s > _PATIENCE_S:
            raise SemsenseError(
                f"no grants came for slot {slot}; wire them from a spectrum-access block "
                "with a latency of 1 that is not live"
            )
        time.sleep(0.0005)
        return 0
