"""The paper's network as IQ, with the secondary users' own transmissions in it."""

import numpy as np

from semsense.access.controller import Packet
from semsense.access.policy import NONE, SERVICES
from semsense.access.simulation import Outcome, Simulation
from semsense.access.traffic import modulation_shares
from semsense.simulate.band import SimulatedBand

PRIMARY_SNR_DB, OWN_SNR_DB = 10.0, 50.0
# In the order of `modulation_shares`.
MODULATIONS = ("OOK", "BPSK", "QPSK", "8PSK", "16QAM", "64QAM", "2FSK", "4FSK", "OFDM", "4ASK")


class RadioNetwork:
    """One episode. Users transmit after the first `quiet` samples of a slot."""

    def __init__(
        self, rng: np.random.Generator, simulation: Simulation, band: SimulatedBand, quiet: int
    ) -> None:
        assert simulation.traffic.device_class is not None
        self.simulation, self._band, self._quiet = simulation, band, quiet
        self._classes = simulation.traffic.device_class[0]
        # Each class of device on a channel keeps one modulation.
        channels = self._classes.shape[1]
        self._modulations = np.array(
            [rng.choice(MODULATIONS, channels, p=shares) for shares in modulation_shares()]
        )
        self.outcomes: list[Outcome] = []
        self.grants: list[list[int]] = []

    def queues(self) -> list[Packet | None]:
        seen = self.simulation.observe()
        packets = zip(seen.service[0].tolist(), seen.delay[0].tolist(), strict=True)
        return [
            None if service == NONE else (SERVICES[service], delay) for service, delay in packets
        ]

    def first_slot(self) -> np.ndarray:
        return self._primaries(0)

    def next_slot(self, channels: dict[int, int]) -> np.ndarray:
        """The IQ of a slot in which these users transmit on these channels."""
        iq = self._primaries(self.simulation.slot)
        for channel in channels.values():
            iq[self._quiet :] += self._band.signal(channel, "QPSK", OWN_SNR_DB)[self._quiet :]
        self.grants.append([channels.get(user, NONE) for user in range(self.simulation.users)])
        self.outcomes.append(self.simulation.step(np.array(self.grants[-1:])))
        return iq

    def _primaries(self, slot: int) -> np.ndarray:
        iq = self._band.noise()
        for kind, channel in zip(
            *np.nonzero(self._classes[slot] >> np.arange(3)[:, None] & 1), strict=True
        ):
            iq += self._band.signal(channel, self._modulations[kind, channel], PRIMARY_SNR_DB)
        return iq
