"""Field scenes drawn straight as sliced spectra, a hundred times faster than as IQ.

Emitters come from a bank of real waveforms, measured by the receiver's own STFT. Every range is
wider than the field scenes', so that the model also serves other bands and other receivers.
"""

from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
import scipy
from tqdm import trange

from semsense import dsp
from semsense.receiver.stft import SlicedSpectrum
from semsense.simulate import field, impairments
from semsense.simulate.messages import log_uniform
from semsense.simulate.modulations import modulate
from semsense.simulate.scenes import path_gain_db
from semsense.training.spectra import bin_noise, occupied_band

SIZE, HOP, SLICES = 1024, 768, 8
EMITTERS = 12
# Intervals of these lengths, each with its share of the bank and of the scenes.
_LENGTHS, _SHARES = np.array([field.SAMPLES, 40_000, 13_000]), np.array([0.82, 0.12, 0.06])
_FREQ = (np.arange(SIZE, dtype=np.float32) - SIZE // 2) / SIZE
_NARROWEST = 2 / SIZE


@dataclass(frozen=True)
class Scenes:
    """Frequencies are fractions of the sample rate."""

    slices: np.ndarray  # [scenes, receivers, SLICES, SIZE]
    exists: np.ndarray  # [scenes, emitters]
    center: np.ndarray  # [scenes, emitters]
    width: np.ndarray  # [scenes, emitters]
    tuning: np.ndarray  # [scenes, receivers]
    snr_db: np.ndarray  # [scenes, receivers, emitters], over the whole band's noise
    mean_db: np.ndarray  # the same, but for the receiver's noise figure and the echo
    visible: np.ndarray  # [scenes, receivers, emitters]


class Bank:
    """Sliced spectra of unit power, in rows ordered by kind and then by bandwidth."""

    def __init__(self, seed: int, size: int, cache: Path | None = None) -> None:
        # A kind is a length, and whether the waveform is the field scenes' or a wilder one.
        counts = np.ceil(np.outer(_SHARES, [0.6, 0.4]).ravel() * size).astype(int)
        self._ends, self._counts = counts.cumsum(), counts
        path = cache and cache / f"bank-{seed}-{size}.npy"
        if path and path.exists():
            self._rows = np.load(path)
        else:
            self._rows = self._measure(np.random.default_rng([seed, size]))
            if path:
                np.save(path, self._rows)
        bands = [occupied_band(row) for row in self._rows.mean(1)]
        self._center, self._width = np.array(bands, np.float32).T
        self._width = np.maximum(self._width, _NARROWEST)
        self._noise = bin_noise(np.random.default_rng(seed), (4096, SIZE))

    def draw(
        self, rng: np.random.Generator, count: int, receivers: int, varied: float, masts: float = 0
    ) -> Scenes:
        """Field scenes, but for a `varied` share with other signals, powers and receivers.

        In the share `masts`, the first two emitters are at one place, and on nearby channels.
        """
        each, heard = (count, EMITTERS), (count, receivers, EMITTERS)
        odd = rng.random(count) < varied
        length = np.where(odd, rng.choice(3, count, p=[0.6, 0.25, 0.15]), 0)
        emitters = np.where(
            odd,
            rng.choice([0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 10, 12], count),
            rng.integers(9, size=count),
        )
        exists = np.arange(EMITTERS) < emitters[:, None]
        wild = rng.random(each) < np.where(odd, rng.random(count) * 1.3, 0)[:, None]
        rank, place = rng.random(each), rng.uniform(-1, 1, each)
        mast = np.flatnonzero(rng.random(count) < masts) if masts else np.zeros(0, int)
        rank[mast, :2] *= rank[mast, :1] ** 1.5  # mostly narrow
        # Sharing is more common than in the field scenes, as it is the hardest to learn.
        for e in range(1, EMITTERS):
            rows, other = np.nonzero(rng.random(count) < 1.3 * field.SHARING)[0], rng.integers(e)
            place[rows, e] = place[rows, other]
            same = rows[~odd[rows] | (rng.random(len(rows)) < 0.6)]
            rank[same, e] = (rank[same, other] + rng.normal(0, 0.003, len(same))).clip(0, 0.9999)
            wild[same, e] = wild[same, other]
        kind = 2 * length[:, None] + wild
        pick = self._ends[kind] - self._counts[kind] + (rank * self._counts[kind]).astype(int)
        nominal = _bandwidth(rank, wild)
        offset = place * np.maximum(np.where(odd, 0.495, field.REACH)[:, None] - nominal / 2, 0)
        for e in range(1, EMITTERS):
            shared = place[:, e, None] == place[:, :e]
            first = np.take_along_axis(offset, shared.argmax(1)[:, None], 1)[:, 0]
            offset[:, e] = np.where(
                shared.any(1) & (np.abs(first) + nominal[:, e] / 2 < 0.5), first, offset[:, e]
            )
            # Neighbouring channels of one raster.
            beside = odd & (rng.random(count) < 0.15)
            step = (nominal[:, e] + nominal[:, e - 1]) / 2 * rng.choice([-2, -1.1, 1.1, 2], count)
            moved = offset[:, e - 1] + step
            offset[:, e] = np.where(
                beside & (np.abs(moved) + nominal[:, e] / 2 < 0.5), moved, offset[:, e]
            )
        step = nominal[mast, :2].mean(1) * np.exp(rng.uniform(0.1, 1.8, len(mast)))
        moved = offset[mast, 0] + step * rng.choice([-1, 1], len(mast))
        offset[mast, 1] = np.where(
            np.abs(moved) + nominal[mast, 1] / 2 < 0.5, moved, offset[mast, 1]
        )

        places, positions = rng.random((*each, 2)), rng.random((count, receivers, 2))
        distance_m = field.SIDE_M * np.linalg.norm(positions[:, :, None] - places[:, None], axis=3)
        scene = (count, 1, 1)
        snr_db = (rng.uniform(*field.IN_BAND_SNR_DB, each) + 10 * np.log10(nominal))[:, None]
        snr_db = snr_db + path_gain_db(
            distance_m, np.where(odd, rng.uniform(2, 4, count), 3).reshape(scene)
        )
        snr_db += np.where(odd, rng.uniform(0, 9, count), 4).reshape(scene) * rng.standard_normal(
            heard
        )
        snr_db += odd.reshape(scene) * (
            rng.uniform(-20, 15, scene) + rng.normal(0, 5, (count, 1, EMITTERS))
        )
        # Their powers then go together, as those of one emitter's parts do.
        apart_db = rng.uniform(0, 7, (len(mast), 1)) * rng.standard_normal((len(mast), receivers))
        snr_db[mast, :, 1] = snr_db[mast, :, 0] + apart_db + rng.uniform(-5, 48, (len(mast), 1))
        figure_db = rng.uniform(-1.5, 1.5, (count, receivers, 1))
        snr_db = np.minimum(snr_db + figure_db - 3 * (rng.random(each) < 0.5)[:, None], 65)

        reach = np.where(odd, np.exp(rng.uniform(-1.5, 1.6, count)), 1)[:, None] * field.TUNING
        tuning = rng.uniform(-1, 1, (count, receivers)) * reach
        echo = rng.uniform(0, 1, heard) * np.where(
            odd, rng.uniform(-0.3, 0.85, count).clip(0), 0.5
        ).reshape(scene)
        delay = rng.integers(1, 13, heard) * np.where(
            odd, np.exp(rng.uniform(-1, 1.5, count)), 1
        ).reshape(scene)
        flip = rng.random(each) < 0.5
        frames = (_LENGTHS[length] - SIZE) / HOP / SLICES
        frames *= np.where(
            odd & (length == 0) & (rng.random(count) < 0.3), np.exp(rng.uniform(-1, 3, count)), 1
        )

        slices = np.empty((count, receivers, SLICES, SIZE), np.float32)
        gains_db, visible = np.zeros(heard, np.float32), np.zeros(heard, bool)
        for s in range(count):
            n = emitters[s]
            waves = np.roll(self._rows[pick[s, :n]], rng.integers(SLICES), 1)
            waves[flip[s, :n]] = np.roll(waves[flip[s, :n], ::-1, ::-1], 1, 2)
            base, image, droop = _flaws(rng, receivers, odd[s])
            shifts = (offset[s, :n] + tuning[s, :, None]) * SIZE
            paths = np.stack(
                [
                    10 ** (snr_db[s, :, :n] / 10),
                    shifts,
                    echo[s, :, :n],
                    delay[s, :, :n],
                    rng.random((receivers, n)),
                ],
                -1,
            )
            late = rng.uniform(0, 0.3, receivers) * (odd[s] and rng.random() < 0.5)  # clock offsets
            noise = self._noise[rng.integers(len(self._noise), size=(receivers, SLICES))]
            _mix(
                waves,
                paths,
                late,
                base,
                image,
                droop,
                noise,
                frames[s],
                slices[s],
                gains_db[s],
                visible[s],
            )
        center = offset + np.where(flip, -1, 1) * self._center[pick]
        return Scenes(
            slices=slices,
            exists=exists,
            center=center.astype(np.float32),
            width=self._width[pick],
            tuning=tuning.astype(np.float32),
            snr_db=(snr_db + gains_db).astype(np.float32),
            mean_db=(snr_db - figure_db).astype(np.float32),
            visible=visible,
        )

    def _measure(self, rng: np.random.Generator) -> np.ndarray:
        rows = np.empty((self._ends[-1], SLICES, SIZE), np.float32)
        spectra = [SlicedSpectrum(SIZE, HOP, SLICES, samples) for samples in _LENGTHS]
        for row in trange(len(rows), desc="waveforms", disable=None, leave=False):
            kind = int(np.searchsorted(self._ends, row, "right"))
            length, wild = divmod(kind, 2)
            rank = 1 - (self._ends[kind] - row - 0.5) / self._counts[kind]
            bandwidth, samples = float(_bandwidth(rank, wild)), int(_LENGTHS[length])
            iq = (
                _wild(rng, samples, bandwidth)
                if wild
                else modulate(rng, rng.choice(field.WAVEFORMS), samples, bandwidth)
            )
            iq = field.in_bursts(
                rng, iq, rng.uniform(0.03 if wild else 0.1, 1) if rng.random() < 0.5 else 1
            )
            spectra[length].add(dsp.shift(dsp.unit_power(iq), rng.uniform(-0.2, 0.2) / SIZE))
            rows[row] = spectra[length].take() + np.float32(1e-12)
            rows[row] /= rows[row].mean()
        return rows


def _bandwidth(rank: np.ndarray | float, wild: np.ndarray | int) -> np.ndarray:
    """Log-uniform as `rank` runs from 0 to 1."""
    low, high = (
        np.where(wild, 0.002, field.BANDWIDTHS[0]),
        np.where(wild, 0.95, field.BANDWIDTHS[1]),
    )
    return low * (high / low) ** rank


def _wild(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    """With a real transmitter's flaws, and often a pedestal of its noise and spurs."""
    names = (*field.WAVEFORMS, "OFDM", "2FSK", "OOK", "FM", *["carrier"] * 4 * (bandwidth < 0.008))
    name = str(rng.choice(names))
    # A short message that repeats has a spectrum of lines.
    length = (
        samples
        if rng.random() < 0.7
        else int(np.clip(log_uniform(rng, 30, 3000) / bandwidth, 2000, samples))
    )
    iq = modulate(rng, name, length, bandwidth)
    if rng.random() < 0.6:
        iq = impairments.transmit(rng, iq, bandwidth, name)
    iq = dsp.unit_power(np.resize(iq, samples))
    if rng.random() < 0.6:
        span = min(bandwidth * log_uniform(rng, 1.05, 12), 1)
        middle = rng.uniform(-0.4, 0.4) * (span - bandwidth) * (rng.random() < 0.6)
        if rng.random() < 0.7:
            iq += (
                np.float32(log_uniform(rng, 0.005, 0.2) * (span / bandwidth) ** 0.25)
                * dsp.noise(rng, samples)
                / span**0.5
                / 2
            )
        if rng.random() < 0.4:
            iq += dsp.shift(np.full(samples, log_uniform(rng, 0.01, 0.25), np.complex64), middle)
            iq += np.float32(log_uniform(rng, 0.003, 0.06)) * dsp.shift(iq.conj(), 2 * middle)
        away = np.abs(scipy.fft.fftfreq(samples) - middle).astype(np.float32) * (2 / span)
        iq = scipy.fft.ifft(
            scipy.fft.fft(iq)
            / np.sqrt(1 + away.clip(0, 2) ** np.float32(log_uniform(rng, 20, 100)))
        )
    return iq


def _flaws(rng: np.random.Generator, receivers: int, odd: bool) -> tuple[np.ndarray, ...]:
    """Each receiver's noise with its DC spike and spurs, the power of its image, and its passband."""
    each = (receivers, 1)
    spurs = rng.uniform(-0.5, 0.5, (receivers, 5))
    spur_db = np.where(
        rng.random(spurs.shape) < (0.35 if odd else 0.25),
        rng.uniform(-32, -8 + 10 * odd, spurs.shape),
        -99,
    )
    spurs[:, 0], spur_db[:, 0] = 0, rng.uniform(-15, 10, receivers)
    if odd:
        spur_db[:, 0] = rng.uniform(-50, 25, receivers)
        if rng.random() < 0.3:  # receivers of one make share a spur
            spurs[:, 1], spur_db[:, 1] = (
                spurs[0, 1],
                rng.uniform(-28, -8) + rng.normal(0, 1.5, receivers),
            )
    base = np.ones((receivers, SIZE), np.float32)
    _add_tones(base, spurs * SIZE, 10 ** (spur_db / 10))
    image_db, droop_db = np.full(receivers, -40.0), 6 * np.abs(2 * _FREQ) ** np.full(each, 4)
    if odd:
        image_db = rng.uniform(-75, -25, receivers)
        droop_db = rng.uniform(-4, 14, each).clip(0) * np.abs(2 * _FREQ) ** np.exp(
            rng.uniform(0.7, 3, each)
        )
        droop_db += rng.normal(0, 1, each) * _FREQ + rng.normal(0, 0.15, each) * np.cos(
            rng.uniform(8, 30) * _FREQ
        )
        if rng.random() < 0.2:  # a decimating filter
            droop_db += rng.uniform(0, 30) * ((np.abs(2 * _FREQ) - 0.8).clip(0) / 0.2) ** 3
        if rng.random() < 0.3:  # flicker noise
            base += 10 ** rng.uniform(-1, 1.5, each) / (
                1 + (_FREQ * SIZE / rng.uniform(0.5, 5)) ** 2
            )
    return base, 10 ** (image_db / 10), (10 ** (-droop_db / 10)).astype(np.float32)


@numba.njit(cache=True, fastmath=True)
def _add_tones(spectra: np.ndarray, bins: np.ndarray, powers: np.ndarray) -> None:
    """As a Hann window shows them."""
    for r in range(len(spectra)):
        for tone in range(bins.shape[1]):
            for k in range(int(bins[r, tone]) - 12, int(bins[r, tone]) + 13):
                away = k - bins[r, tone] + 1e-4
                lobe = np.sin(np.pi * away) / (np.pi * away * (1 - away**2))
                spectra[r, (k + SIZE // 2) % SIZE] += powers[r, tone] * SIZE / 1.5 * lobe**2


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _mix(
    waves: np.ndarray,
    paths: np.ndarray,
    late: np.ndarray,
    base: np.ndarray,
    image: np.ndarray,
    droop: np.ndarray,
    noise: np.ndarray,
    frames: float,
    out: np.ndarray,
    gains_db: np.ndarray,
    visible: np.ndarray,
) -> None:
    """One scene. `paths` is [receivers, emitters] of power, shift in bins, echo, delay and phase."""
    one = np.float32(1)
    parts = np.empty((len(waves), SLICES, SIZE), np.float32)
    ripple, row = np.empty(SIZE, np.float32), np.empty(2 * SIZE + 1, np.float32)
    for r in range(len(out)):
        total, own = np.zeros((SLICES, SIZE), np.float32), np.zeros((SLICES, SIZE), np.float32)
        lag = np.float32(late[r])
        for e in range(len(waves)):
            power, shift, echo, delay, phase = paths[r, e]
            turn, step = np.exp(2j * np.pi * phase), np.exp(2j * np.pi * delay / SIZE)
            for k in range(SIZE):
                ripple[k] = power * (1 + 2 * echo * turn.real / (1 + echo**2))
                turn *= step
            whole = int(np.floor(shift))
            part = np.float32(shift - whole)
            for t in range(SLICES):
                now, then, target = waves[e, t], waves[e, t - 1], parts[e, t]
                for k in range(SIZE):
                    row[k] = now[k] + lag * (then[k] - now[k])
                row[SIZE : 2 * SIZE] = row[:SIZE]
                row[-1] = row[0]
                moved = row[(-whole - 1) % SIZE :]
                for k in range(SIZE):
                    target[k] = ripple[k] * (part * moved[k] + (one - part) * moved[k + 1])
                    total[t, k] += target[k]
                    own[t, k] += target[k] * target[k]
            gains_db[r, e] = 10 * np.log10(parts[e].mean() / power)
        for t in range(SLICES):
            mirror = total[t].copy()
            for k in range(SIZE):
                total[t, k] += base[r, k] + np.float32(image[r]) * mirror[-k]
            for k in range(SIZE):
                # Each emitter's own fluctuation is in the bank; the cross terms are near gamma.
                level = total[t, k] = one / total[t, k]
                spread = max(one - own[t, k] * level * level, np.float32(0)) / np.float32(
                    9 * frames
                )
                spread *= one - (base[r, k] - one) * level
                root = max(one - spread + noise[r, t, k] * np.sqrt(spread), np.float32(0.1))
                out[r, t, k] = root * root * root * droop[r, k] / level
        for e in range(len(waves)):
            most = squares = np.float32(0)
            shares, inverse = parts[e].ravel(), total.ravel()
            for k in range(SLICES * SIZE):
                share = shares[k] * inverse[k]
                most, squares = max(most, share), squares + share * share
            visible[r, e] = most > 0.15 and squares * frames > 50
