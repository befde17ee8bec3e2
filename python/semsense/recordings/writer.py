"""Writes a SigMF pair, which is whole after every call."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import sigmf

from semsense.files import replace_text
from semsense.recordings.recording import iso_time
from semsense.recordings.sigmf_files import DATA, META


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
        self.samples = 0

    def add(self, iq: np.ndarray, start_s: Fraction | None = None) -> None:
        """With `start_s`, UTC, these samples begin a new capture."""
        with self._data.open("ab" if self.samples else "wb") as file:
            file.write(iq.data)
        if start_s is not None:
            self._meta.add_capture(
                self.samples,
                {"core:frequency": self.center_hz, "core:datetime": iso_time(start_s)},
            )
            replace_text(self._meta_path, self._meta.dumps() + "\n")
        self.samples += len(iq)
