"""The default model on real recordings, under default settings."""

import csv

import numpy as np
import pytest

import semsense
import support
from semsense.geo import Origin


def heard(name, **settings):
    source = str(support.shared(f"bands/{name}"))
    site = semsense.Site(receiver=[{"name": "a", "x_m": 0, "y_m": 0, "source": source}], **settings)
    results = list(semsense.replay(site))
    return results, semsense.transmissions(site, results)


def test_one_voice_is_one_track_and_one_transmission():
    results, transmissions = heard("one-voice_144.47M_280k.cu8")

    def besides_the_steady_line(listed):
        return [own for own in listed if abs(own.freq_hz - 144.355e6) > 3e3]

    (over,) = besides_the_steady_line(transmissions)
    assert over.freq_hz == pytest.approx(144.5e6, abs=1500)
    assert over.start[17:21] == "00.9" and over.duration_s == pytest.approx(3.6, abs=0.15)
    assert len(besides_the_steady_line(results[-1].tracks)) == 1
    counts = [len(besides_the_steady_line(r.emitters)) for r in results]
    assert counts[9:45] == [1] * 36 and not any(counts[:9] + counts[46:])


@pytest.mark.parametrize("name", ["noise-only_2048k.cu8", "dc-hump_1860M_1920k.cu8"])
@pytest.mark.parametrize("interval_s", [0.02, 0.1, 0.25])
def test_noise_and_a_radios_hump_are_no_emitter(name, interval_s):
    results, _ = heard(name, interval_s=interval_s)
    assert results and all(r.emitters == () for r in results)


def test_each_rooftop_is_one_emitter_within_its_radius():
    folder = support.shared("rooftops")
    lines = support.json_lines(support.semsense("run", folder / "site.toml").stdout)
    assert [len(line["emitters"]) for line in lines] == [1] * 7
    held = 0
    with (folder / "transmitters.csv").open() as file:
        for line, true in zip(lines, csv.DictReader(file), strict=True):
            (emitter,) = line["emitters"]
            origin = Origin(lat=float(true["lat"]), lon=float(true["lon"]))
            away_m = origin.metres(np.array([(emitter["lat"], emitter["lon"])]), ["it"])
            held += np.linalg.norm(away_m) <= emitter["radius_m"]
    assert held >= 6
