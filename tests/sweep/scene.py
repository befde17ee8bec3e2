"""Bands of noise at fixed frequencies, as four receivers hear them at any tuning."""

from typing import NamedTuple

import numpy as np

import semsense

RATE, RANGES = 250e3, [[145.0e6, 145.4e6], [433.0e6, 433.2e6]]
PLACES = np.array([(200, 200), (1800, 200), (1800, 1800), (200, 1800)], float)
NOISE = 0.02


class Sender(NamedTuple):
    freq_hz: float
    place: tuple = (800, 1150)
    on_s: tuple = (0, 1e18)
    width_hz: float = 9e3
    snr_db: float = 24  # at 1 km


def heard(r, center_hz, senders, rng, samples=25_000, rate=RATE, ppm=0):
    bins_hz, density = center_hz + np.fft.fftfreq(samples, 1 / rate), np.ones(samples)
    for own in senders:
        snr = 10 ** (own.snr_db / 10) * (np.hypot(*(PLACES[r] - own.place)) / 1e3) ** -3
        density += snr * (abs(bins_hz - own.freq_hz * (1 - ppm * 1e-6)) < own.width_hz / 2)
    spectrum = np.sqrt(density / 2) * rng.standard_normal(2 * samples).view(complex)
    return (NOISE * np.fft.ifft(spectrum, norm="ortho")).astype(np.complex64)


def settings(band=(), **more):
    return {
        "band": {"sweep_hz": RANGES, "sample_rate": RATE, **dict(band)},
        "area": {"x_m": [0, 2000], "y_m": [0, 2000]},
        "receiver": [
            {"name": f"rx{r}", "x_m": x, "y_m": y} for r, (x, y) in enumerate(PLACES.tolist())
        ],
    } | more


def swept(site, senders, intervals, ppm=(0, 0, 0, 0), spur_hz=None):
    """Each receiver's samples. The first fifth of each interval is still of the step before."""
    iq, rng = {}, np.random.default_rng(1)
    for r, name in enumerate(site.names):
        pieces = []
        for k in range(intervals):
            on = [own for own in senders if own.on_s[0] <= (k + 0.5) / 10 < own.on_s[1]]
            now, before = (
                heard(r, site.sweep.at(at).center_hz, on, rng, ppm=ppm[r]) for at in (k, k - 1)
            )
            pieces += [before[:5000], now[5000:]]
        iq[name] = np.concatenate(pieces)
        if spur_hz:
            iq[name] += 0.03 * np.exp(2j * np.pi * spur_hz / RATE * np.arange(len(iq[name])))
    return iq


def results(senders, intervals=45, site=None, **flaws):
    site = site or semsense.Site(**settings())
    return site, list(semsense.replay(site, swept(site, senders, intervals, **flaws)))
