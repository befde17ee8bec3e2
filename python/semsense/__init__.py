"""Count and locate radio emitters from reports of a few bytes."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semsense.errors import SemsenseError as SemsenseError
    from semsense.library.fusion import Fusion as Fusion
    from semsense.library.fusion import transmissions as transmissions
    from semsense.library.replay import replay as replay
    from semsense.library.signals import find_signals as find_signals
    from semsense.receiver.receiver import Receiver as Receiver
    from semsense.scan.scanner import Signal as Signal
    from semsense.site import Site as Site
    from semsense.values import Emitter as Emitter
    from semsense.values import Result as Result
    from semsense.values import Track as Track
    from semsense.values import Transmission as Transmission

__version__ = "0.2.0"

# Each is imported when it is first used, which keeps `semsense --help` quick.
_HOMES = {
    "Emitter": "values",
    "Fusion": "library.fusion",
    "Receiver": "receiver.receiver",
    "Result": "values",
    "SemsenseError": "errors",
    "Signal": "scan.scanner",
    "Site": "site",
    "Track": "values",
    "Transmission": "values",
    "find_signals": "library.signals",
    "replay": "library.replay",
    "transmissions": "library.fusion",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'semsense' has no attribute '{name}'")
    return getattr(importlib.import_module(f"semsense.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
