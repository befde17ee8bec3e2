import numpy as np
import pytest

from semsense import dsp
from semsense.errors import SemsenseError
from semsense.evaluation.occupancy import CASES, trial
from semsense.plan import ChannelPlan
from semsense.sensing.occupancy import BUSY, IDLE, UNKNOWN, OccupancyDetector
from semsense.simulate.band import SimulatedBand

PLAN = ChannelPlan.make(8, 100e3)


def states(detector, slots):
    return [state for iq in slots for _, state in detector.push(iq.astype(np.complex64))]


def band_and_detector(plan=PLAN, samples=8000, **options):
    band = SimulatedBand(np.random.default_rng(0), plan, 1e6, samples)
    return band, OccupancyDetector(plan, 1e6, samples / 1e6, **options)


@pytest.mark.parametrize("case", [CASES[i] for i in (1, 2, 4, 5, 6)], ids=lambda case: case.name)
def test_detection_and_false_alarms_on_a_cheap_receiver(case):
    truth, said = trial(np.random.default_rng(1), case, 300, false_alarm=0.01)
    assert 0.003 < np.mean(said[~truth] == BUSY) < 0.02
    assert (said[truth] == BUSY).sum() >= 0.9 * truth.sum()


def test_a_signal_40_db_strong_marks_no_other_channel():
    truth, said = trial(np.random.default_rng(1), CASES[7], 100)
    assert np.mean(said[~truth] == IDLE) > 0.99


@pytest.mark.parametrize("false_alarm", [0.1, 0.01])
@pytest.mark.parametrize(
    ("plan", "samples"),
    [
        (ChannelPlan.make([-310e3, 20e3, 200e3], [50e3, 200e3, 12.5e3]), 2000),
        (ChannelPlan.make(1, 800e3), 1000),
        (ChannelPlan.make(64, 12.5e3), 1000),
    ],
)
def test_any_plan_keeps_the_set_false_alarm_rate(plan, samples, false_alarm):
    band, detector = band_and_detector(plan, samples, false_alarm=false_alarm)
    said = np.array(
        [
            s.busy
            for s in states(
                detector, (band.noise() for _ in range(200 + 3000 // min(len(plan), 4)))
            )
        ]
    )
    assert false_alarm / 2 < np.mean(said[200:] == BUSY) < 2 * false_alarm


def test_snr_is_measured_and_a_signal_that_was_on_at_the_start_is_released():
    band, detector = band_and_detector()
    found = states(
        detector, (band.noise() + (slot < 50) * band.signal(2, "QPSK", 12) for slot in range(100))
    )
    assert np.median([s.snr_db[2] for s in found[:50]]) == pytest.approx(12.5, abs=1)
    assert [s.busy[2] for s in found[:52]] == [BUSY] * 50 + [IDLE] * 2


def test_one_low_slot_and_a_rippled_floor_raise_no_lasting_alarm():
    rng, freq = np.random.default_rng(0), np.fft.fftfreq(8000)
    ripple, dip = (
        10 ** (0.25 / 20 * np.sin(40 * freq)),
        np.where(np.abs(freq - 0.25) < 0.02, 0.7, 1),
    )
    slots = (
        np.fft.ifft(dsp.noise(rng, 8000) * ripple * (dip if slot == 150 else 1))
        for slot in range(400)
    )
    assert np.mean([s.busy == BUSY for s in states(band_and_detector()[1], slots)[160:]]) < 0.004


def test_an_image_is_not_busy_and_a_weak_neighbour_is():
    band, detector = band_and_detector()
    slots = (
        band.noise() + band.signal(1, "QPSK", 45) + band.signal(2, "QPSK", 3) for _ in range(30)
    )
    for state in states(detector, (iq + 0.01 * iq.conj() for iq in slots))[10:]:
        assert (state.busy[[1, 2, 6]] == [BUSY, BUSY, UNKNOWN]).all()


def test_a_band_filling_burst_is_never_idle():
    band, detector = band_and_detector()
    rng = np.random.default_rng(1)
    found = states(
        detector,
        (band.noise() + (slot in (60, 61)) * 5 * dsp.noise(rng, 8000) for slot in range(80)),
    )
    assert IDLE not in found[60].busy and IDLE not in found[61].busy
    assert np.mean([s.busy == IDLE for s in found[68:]]) > 0.95


def test_what_is_not_heard_is_unknown():
    band, detector = band_and_detector(ChannelPlan.make([0, 400e3, 900e3], 100e3), passband=0.8)
    first, dead, broken = states(detector, [band.noise(), np.zeros(8000), np.full(8000, np.nan)])
    assert first.listed() == [False, None, None]
    assert dead.listed() == broken.listed() == [None] * 3


@pytest.mark.parametrize("alive", [0, 100])
def test_a_slot_that_sticks_is_never_idle_and_does_no_lasting_harm(alive):
    band, detector = band_and_detector()
    slots = [band.noise() + band.signal(2, "QPSK", 10) for _ in range(80)]
    slots[50][alive:] = 3
    found = states(detector, slots)
    assert IDLE not in found[50].busy
    assert np.mean([s.busy == (np.arange(8) == 2) for s in found[60:]]) > 0.98


def test_only_the_quiet_part_is_sensed_however_the_stream_is_cut():
    band, detector = band_and_detector(sense_s=0.002)
    own = np.arange(8000) >= 2000
    iq = np.concatenate([band.noise() + own * band.signal(5, "QPSK", 50) for _ in range(20)])
    found = states(detector, np.array_split(iq, 37))
    assert [s.slot for s in found] == list(range(20))
    assert sum(s.busy[5] == BUSY for s in found) <= 1


def test_too_short_a_slot_says_what_would_do():
    with pytest.raises(SemsenseError, match=r"sense for 0\.00048 s"):
        OccupancyDetector(ChannelPlan.make(4, 12.5e3), 2.4e6, 1e-4)
