"""One band's decisions, slot by slot, with the guarantees that hold for every policy."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from semsense.access.catalog import DEFAULT, make_policy
from semsense.access.policy import NONE, SERVICES, Observation
from semsense.errors import SemsenseError
from semsense.plan import MOST_CHANNELS

MOST_USERS = 256
Packet = tuple[str, float]
_STATES = {True: 1, False: 0, None: NONE}
_SERVICES = {name: index for index, name in enumerate(SERVICES)}


class BadInput(SemsenseError, ValueError):
    """An argument that the controller cannot take. Its memory is unchanged."""


class Controller:
    """Grants channels to users that have a packet.

    Whatever the policy, no channel is granted twice, and none that is busy, not sensed or in
    `exclude`. A user changes channel only to cut its chance of failure by more than `switch_cost`.
    Grants are for the slot `latency` after the one that was sensed.
    """

    def __init__(
        self,
        channels: int,
        users: int,
        policy: str | Path = DEFAULT,
        exclude: Iterable[int] = (),
        switch_cost: float = 0.0,
        latency: int = 1,
    ) -> None:
        if channels not in range(1, MOST_CHANNELS + 1) or users not in range(1, MOST_USERS + 1):
            raise BadInput(
                f"give 1 to {MOST_CHANNELS} channels and 1 to {MOST_USERS} users, not {channels} and {users}"
            )
        if not (0 <= switch_cost <= 1 and latency >= 1):
            raise BadInput("switch_cost must be from 0 to 1, and latency 1 or more")
        self._usable = np.ones((1, channels), bool)
        for channel in exclude:
            if not 0 <= channel < channels:
                raise BadInput(
                    f"cannot exclude channel {channel}: channels are 0 to {channels - 1}"
                )
            self._usable[0, channel] = False
        self.channels, self.users = channels, users
        self._switch_cost, self.latency = float(switch_cost), latency
        self._no_entropy = np.full((1, channels), np.nan, np.float32)
        self._tuned = np.full((1, users), NONE)
        self.set_policy(policy)

    def set_policy(self, policy: str | Path) -> None:
        """It starts with no memory of the band. Another thread may be in `step`."""
        made = make_policy(str(policy or DEFAULT), self.channels, self.users)
        if self._switch_cost and not getattr(made, "knows_switch_cost", True):
            raise BadInput(f"policy '{policy}' knows no switching cost")
        made.reset(1)
        self._policy = made

    def rehearse(self) -> None:
        """Loads the policy's kernels, so that its first grants are not late. It forgets the band."""
        for _ in range(2):  # the second scores the first's choice
            self.step([False] * self.channels, [("embb", 0)] * self.users)
        self.reset()

    def reset(self) -> None:
        """Forget the band."""
        self._policy.reset(1)
        self._tuned = np.full((1, self.users), NONE)

    def step(
        self,
        busy: Sequence[bool | None] | np.ndarray,
        queues: Sequence[Packet | None],
        entropy: Sequence[float | None] | np.ndarray | None = None,
    ) -> list[int | None]:
        """A channel or None for each user.

        `busy` has True, False or None (not sensed) for each channel, from the slot that just ended.
        `queues` has None or the head packet's (service, delay_slots) for each user.
        """
        states = self._states(busy)
        service, delay = read_queues(queues, self.users)
        allowed = self._usable & (states == 0)
        seen = Observation(
            states,
            self._entropy(entropy),
            allowed,
            service,
            delay,
            self.latency,
            self._switch_cost,
            self._tuned,
        )
        free, asked = allowed[0].tolist(), np.asarray(self._policy.step(seen))
        if asked.shape != service.shape or asked.dtype.kind != "i":
            raise SemsenseError(
                f"the policy must give integers of shape {service.shape}, not {asked.dtype} of {asked.shape}"
            )
        grants: list[int | None] = [None] * self.users
        for user, channel in enumerate(asked[0].tolist()):
            if queues[user] is not None and 0 <= channel < self.channels and free[channel]:
                grants[user] = self._tuned[0, user] = channel
                free[channel] = False
        return grants

    def _states(self, busy: Sequence[bool | None] | np.ndarray) -> np.ndarray:
        if len(busy) != self.channels:
            raise BadInput(f"busy has {len(busy)} entries for {self.channels} channels")
        try:
            return np.array(
                [
                    [
                        _STATES[state]
                        for state in (busy.tolist() if isinstance(busy, np.ndarray) else busy)
                    ]
                ],
                np.int8,
            )
        except (KeyError, TypeError):
            raise BadInput(
                "each entry of busy must be True, False or None, as ChannelState.listed() gives"
            ) from None

    def _entropy(self, entropy: Any) -> np.ndarray:
        if entropy is None:
            return self._no_entropy
        try:
            values = np.array([entropy], np.float32)
        except (ValueError, TypeError):
            values = np.empty(0, np.float32)
        if values.shape != self._no_entropy.shape or (np.abs(values - 0.5) > 0.501).any():
            raise BadInput(f"entropy needs {self.channels} entries, each None or from 0 to 1")
        return values


def read_queues(queues: Sequence[Packet | None], users: int) -> tuple[np.ndarray, np.ndarray]:
    """Services and delays, each [1, users]."""
    if len(queues) != users:
        raise BadInput(f"queues has {len(queues)} entries for {users} users")
    services, delays = [NONE] * users, [0] * users
    for user, packet in enumerate(queues):
        if packet is not None:
            try:
                service, delay = packet
                services[user] = _SERVICES[service.lower()]
                if not 0 <= delay < math.inf:
                    raise ValueError
                delays[user] = int(min(delay, 2**40))
            except (KeyError, ValueError, TypeError, AttributeError):
                raise BadInput(
                    f"queue {user} is {packet!r}; give None, or (service, delay_slots) "
                    f"with a service of {', '.join(SERVICES)}"
                ) from None
    return np.array([services]), np.array([delays])
