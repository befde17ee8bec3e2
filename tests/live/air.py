"""What the test radios play: an emitter that hops in each interval, so that wrong times show."""

import numpy as np

from semsense.simulate import field, town
from semsense.simulate.site import field_site

RATE, SAMPLES, HOPS = 250e3, 25_000, 7
PLACE = (800.0, 1150.0)


def frequency(interval):
    return field.CENTER_HZ + RATE * (0.11 * (interval % HOPS) - 0.38)


def write_air(folder, receivers):
    """Writes a file for each receiver, and gives the settings of a site that plays them."""
    positions = town.RECEIVERS[:receivers]
    scenes = []
    for hop in range(HOPS):
        offset = (frequency(hop) - field.CENTER_HZ) / RATE
        emitter = field.FieldEmitter.keyed(PLACE, offset, 0.04, 22, waveform="QPSK", station=1)
        scenes.append(field.FieldScene(3, hop, samples=SAMPLES, shadowing_db=1, emitters=[emitter]))
    for r, position in enumerate(positions):
        np.concatenate([s.heard(r, position) for s in scenes]).tofile(folder / f"rx{r + 1}.cf32")
    source = f"soapy:driver=semtest,file={folder}/{{name}}.cf32,faults={folder}/{{name}}.faults"
    band = {"center_hz": field.CENTER_HZ, "sample_rate": RATE}
    return field_site(positions, source) | {"band": band, "radio": {"gain_db": 20}}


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
