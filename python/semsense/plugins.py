"""Classes named as `module:Class`."""

import importlib
import sys
from pathlib import Path
from typing import Any

from semsense.errors import SemsenseError


def load_class(name: str) -> Any:
    """The module may be installed, or lie in the working directory."""
    module, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise SemsenseError(f"cannot load '{name}' as module:Class: {error}") from None
