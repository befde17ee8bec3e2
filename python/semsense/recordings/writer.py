"""Writes a SigMF pair, which can be read after every call, and is whole after `close`."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import sigmf

from semsense.files import replace_text
from semsense.recordings.sigmf_files import DATA, META
from semsense.values import moment_of

_FEW, _UNSAVED = 50, 0.02  # captures; and the share of more that may wait to be saved


class SigmfWriter:
    def __init__(
        self,
        stem: Path,
        sample_rate: float | None,
        center_hz: float | None,
        described: dict[str, Any],
    ) -> None:
        self._data, self._meta_path = (
            stem.with_name(stem.name + suffix) for suffix in (DATA, META)
        )
        own = {
            "core:datatype": "cf32_le",
            "core:sample_rate": sample_rate,
            "core:recorder": "gr-semsense",
        }
        self._meta, self.center_hz = sigmf.SigMFFile(global_info=own | described), center_hz
        self.samples = self._saved = 0

    def add(self, iq: np.ndarray, start_s: Fraction | None = None) -> None:
        """With `start_s`, UTC, these samples begin a new capture."""
        with self._data.open("ab" if self.samples else "wb") as file:
            file.write(iq.data)
        if start_s is not None:
            capture = {"core:frequency": self.center_hz, "core:datetime": moment_of(start_s)}
            captures = self._meta.get_captures()
            captures.append({"core:sample_start": self.samples} | capture)
            # A sweep has ten captures a second, and each saving writes them all.
            if len(captures) < _FEW or len(captures) > (1 + _UNSAVED) * self._saved:
                self.close()
        self.samples += len(iq)

    def close(self) -> None:
        if len(captures := self._meta.get_captures()) > self._saved:
            replace_text(self._meta_path, self._meta.dumps() + "\n")
            self._saved = len(captures)
