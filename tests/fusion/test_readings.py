"""What each receiver's signal says of an emitter's power."""

import numpy as np
import pytest

from semsense.fusion.candidates import STATE
from semsense.fusion.found import FOUND
from semsense.fusion.ledger import SIGNAL, Ledger
from semsense.fusion.readings import read
from semsense.locating.likelihood import Readings
from semsense.values import ALWAYS, DETECTION, Report, Span


@pytest.mark.parametrize(
    ("off_hz", "tone_absent", "voice_absent", "is_level"),
    [(1200, 0, 0, False), (0, 0, 0.3, False), (0, 0, 0, True), (1200, 0.3, 0.3, True)],
)
def test_a_spur_inside_a_voice_is_only_a_limit(off_hz, tone_absent, voice_absent, is_level):
    rows, signals, states = np.zeros(1, FOUND), np.zeros(3, SIGNAL), np.zeros(3, STATE)
    rows["freq_hz"], rows["width_hz"], states["reports"] = 450e6, 3e3, 50
    signals["receiver"], signals["power_db"] = range(3), (70, 60, 48)
    signals["tuned_hz"], signals["widest_hz"] = 450e6 + np.r_[0, 0, off_hz], (5e3, 5e3, 1e3)
    signals["least_db"] = signals["power_db"]
    signals["absent"] = voice_absent, voice_absent, tone_absent
    readings = read(rows, np.zeros(1, int), np.zeros(3, int), signals, states, np.zeros(3))[1]
    assert Readings(*readings).plain.tolist() == [[True, True, is_level]]


@pytest.mark.parametrize(
    ("rise_db", "width_hz", "is_level"), [(15, 5e3, False), (0, 5e3, True), (15, 1e3, True)]
)
def test_a_tone_that_stays_while_a_voice_rises_elsewhere_is_a_spur(rise_db, width_hz, is_level):
    """The emitter never keys off, and ends as a bare carrier, as a voice is in its pauses."""
    ledgers, rows, states = [Ledger(r) for r in range(4)], np.zeros(1, FOUND), np.zeros(4, STATE)
    rows["freq_hz"], rows["width_hz"], states["reports"] = 450e6, 1e3, 6

    def heard(r, interval, width_hz, power_db):
        found = np.array([(450e6, width_hz, power_db, 0.97, ALWAYS, -np.inf)], DETECTION)
        return ledgers[r].take(interval, Report(Span.around(450e6, 250e3), found, 1, 0))

    for interval, more_db in enumerate(np.linspace(0, rise_db, 6)):
        now_hz = width_hz if interval < 3 else 1e3
        voices = [heard(r, interval, now_hz, 60 + more_db) for r in range(3)]
        signals = np.concatenate([*voices, heard(3, interval, 1e3, 48)])
    signals["tuned_hz"] = signals["freq_hz"]
    readings = read(rows, np.zeros(1, int), np.zeros(4, int), signals, states, np.zeros(4))[1]
    assert Readings(*readings).plain.tolist() == [[True, True, True, is_level]]
