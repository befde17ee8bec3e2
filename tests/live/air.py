"""What the test radios play: an emitter that hops in each interval, so that wrong times show."""

import json
import subprocess
import sys

import numpy as np

from semsense.doctor.delivery import Delivery

RATE, CENTER_HZ, INTERVAL_S, HOPS = 250e3, 446e6, 0.1, 7
PLACE = (800.0, 1150.0)
POSITIONS = [(200, 200), (1800, 200), (1800, 1800), (200, 1800)]
POSITIONS += [(1000, 100), (1900, 1000), (1000, 1900), (100, 1000)]
WIDTH_HZ, SNR_AT_1KM_DB = 10e3, 24
NOISE = 0.02  # of full scale
RADIOS = [
    *(("rtlsdr", rate) for rate in (250e3, 1.024e6, 2.048e6, 2.4e6)),
    *(("hackrf", rate) for rate in (2e6, 10e6)),
]
# Where the user may, this puts a command ahead of the host's other work.
FIRST = "nice", "-n", "-10"


def frequency(interval):
    return CENTER_HZ + RATE * (0.11 * (interval % HOPS) - 0.38)


def heard(position, rate, seed):
    """One round of the hops at a place: noise, and a band of noise that is the emitter."""
    rng, samples = np.random.default_rng(seed), round(rate * INTERVAL_S)
    snr = 10 ** (SNR_AT_1KM_DB / 10) * (np.hypot(*np.subtract(position, PLACE)) / 1000) ** -3
    bins_hz, hops = CENTER_HZ + np.fft.fftfreq(samples, 1 / rate), []
    for hop in range(HOPS):
        levels = np.sqrt(1 + snr * (abs(bins_hz - frequency(hop)) < WIDTH_HZ / 2))
        spectrum = levels * rng.standard_normal(2 * samples).view(complex)
        hops.append(NOISE / np.sqrt(2) * np.fft.ifft(spectrum, norm="ortho").astype(np.complex64))
    return np.concatenate(hops).astype(np.complex64)


def plug(folder, name, serial, driver="rtlsdr", product="RTL2838UHIDIR", drift_ppm=0):
    """Attaches a dongle that hears `name`.cf32; hardware/test-radio/bus.hpp says how."""
    (folder / f"{name}.{driver}").write_text(f"{serial}\n{product}\n{drift_ppm}\n")
    return f"soapy:driver={driver},serial={serial}"


def write_air(folder, receivers, driver="semtest", rate=RATE):
    """Writes a file for each receiver, and gives the settings of a site whose radios play them."""
    tables = []
    for number, (x_m, y_m) in enumerate(POSITIONS[:receivers], 1):
        name = f"rx{number}"
        heard((x_m, y_m), rate, number).tofile(folder / f"{name}.cf32")
        source = f"soapy:driver=semtest,file={folder}/{name}.cf32,faults={folder}/{name}.faults"
        if driver != "semtest":
            source = plug(folder, name, f"{number:0{32 if driver == 'hackrf' else 8}}", driver)
        tables.append({"name": name, "x_m": x_m, "y_m": y_m, "source": source})
    return {
        "interval_s": INTERVAL_S,
        "area": {"x_m": [0, 2000], "y_m": [0, 2000]},
        "band": {"center_hz": CENTER_HZ, "sample_rate": rate},
        "radio": {"gain_db": 20} if driver == "semtest" else {},
        "receiver": tables,
    }


def delivery(site, seconds):
    """What `doctor` measures of the first receiver."""
    command = [*FIRST, sys.executable, "-m", "semsense.cli.probe", site, "rx1", str(seconds)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=seconds + 300)
    assert done.returncode == 0, done.stderr
    return Delivery(**json.loads(done.stdout.splitlines()[-1]))


def timing_error_s(iq, start_s, rate):
    """How much later than `start_s` these samples were really on the air, from where the hops fall."""
    step = round(rate * 0.001)
    spectra = abs(np.fft.fft(iq[: len(iq) // step * step].reshape(-1, step))) ** 2
    bins_hz = CENTER_HZ + np.fft.fftfreq(step, 1 / rate)
    powers = np.stack(
        [spectra[:, abs(bins_hz - frequency(h)) < WIDTH_HZ / 2].sum(1) for h in range(HOPS)], 1
    )
    rows, errors_s = np.arange(len(powers)), np.arange(-350, 350) / 1000

    def fit(error_s):
        intervals = (start_s + error_s + (rows + 0.5) * step / rate) // INTERVAL_S
        return powers[rows, intervals.astype(int) % HOPS].sum()

    return max(errors_s, key=fit)


def mistimed(lines):
    """The lines with an emitter that another interval had on the air, at a like power."""
    wrong = []
    for line in lines:
        for emitter in line["emitters"] or ():
            levels = [snr for snr in emitter["snr_db"] if snr is not None]
            if abs(emitter["freq_hz"] - frequency(line["interval"])) > 0.06 * RATE:
                right = [
                    e
                    for e in line["emitters"]
                    if abs(e["freq_hz"] - frequency(line["interval"])) < 0.06 * RATE
                ]
                loudest = max(
                    (snr for e in right for snr in e["snr_db"] if snr is not None), default=-99
                )
                # A timing error of a few milliseconds lets a little of the neighbour in.
                if levels and max(levels) > loudest - 9:
                    wrong.append(line)
    return wrong
