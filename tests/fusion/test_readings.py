"""What each receiver's signal says of an emitter's power."""

import numpy as np
import pytest

from semsense.fusion.candidates import STATE
from semsense.fusion.found import FOUND
from semsense.fusion.ledger import SIGNAL
from semsense.fusion.readings import read
from semsense.locating.likelihood import Readings


@pytest.mark.parametrize(
    ("off_hz", "tone_absent", "voice_absent", "is_level"),
    [(1200, 0, 0, False), (0, 0, 0.3, False), (0, 0, 0, True), (1200, 0.3, 0.3, True)],
)
def test_a_spur_inside_a_voice_is_only_a_limit(off_hz, tone_absent, voice_absent, is_level):
    rows, signals, states = np.zeros(1, FOUND), np.zeros(3, SIGNAL), np.zeros(3, STATE)
    rows["freq_hz"], rows["width_hz"], states["reports"] = 450e6, 3e3, 50
    signals["receiver"], signals["power_db"] = range(3), (70, 60, 48)
    signals["tuned_hz"], signals["widest_hz"] = 450e6 + np.r_[0, 0, off_hz], (5e3, 5e3, 1e3)
    signals["absent"] = voice_absent, voice_absent, tone_absent
    readings = read(rows, np.zeros(1, int), np.zeros(3, int), signals, states, np.zeros(3))[1]
    assert Readings(*readings).plain.tolist() == [[True, True, is_level]]
