"""A whole decision, beside one pass of the published-size network in torch."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from semsense.access import Controller
from semsense.access.traffic import paper
from semsense.bench import Measure, cpu_seconds


def measure(scale: float) -> list[Measure]:
    slots = max(20, round(1500 * scale))

    def deciding(channels: int, users: int) -> Callable[[], Callable[[], object]]:
        traffic = paper(np.random.default_rng(0), 1, channels, slots)
        assert traffic.entropy is not None
        seen = list(
            zip(
                (traffic.busy[0, :slots] == 1).tolist(),
                traffic.entropy[0, :slots].tolist(),
                strict=True,
            )
        )
        controller, queues = Controller(channels, users), [("embb", 1)] * users
        return lambda: lambda: [controller.step(busy, queues, entropy) for busy, entropy in seen]

    # Without torch there is no baseline to time.
    baseline = [lambda: _published(slots)] if find_spec("torch") else []
    usual, large, *theirs = (
        slots / s for s in cpu_seconds(deciding(20, 4), deciding(256, 32), *baseline)
    )
    against = ("published network in torch", theirs[0]) if theirs else (None, None)
    return [
        Measure("decisions, 20 channels and 4 users", usual, "a CPU-s", *against),
        Measure("decisions, 256 channels and 32 users", large, "a CPU-s"),
    ]


def _published(slots: int) -> Callable[[], None]:
    import torch

    from semsense.training.published_policies import Tacan

    torch.set_num_threads(1)
    network, views = (
        Tacan().eval(),
        (torch.rand(4, 20, 8), torch.rand(4, 20, 8), torch.rand(4, 4), torch.eye(4)),
    )

    @torch.inference_mode()
    def decide() -> None:
        for _ in range(slots):
            network(*views)

    return decide
