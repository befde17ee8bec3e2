"""The public names, in a Python in which GNU Radio cannot be imported."""

import sys

import support

PROGRAM = """
import sys

sys.modules.update(gnuradio=None, pmt=None, SoapySDR=None)  # importing one now raises

import numpy as np
import semsense

places = {"north": (0, 900), "east": (800, -450), "west": (-800, -450)}
site = semsense.Site(
    band={"center_hz": 446e6, "sample_rate": 2.4e6},
    receiver=[{"name": name, "x_m": x, "y_m": y} for name, (x, y) in places.items()],
)
rng, time_s = np.random.default_rng(0), np.arange(1_200_000) / 2.4e6
fm = np.exp(2j * np.pi * 250e3 * time_s + 3j * np.sin(2 * np.pi * 700 * time_s))
iq = {
    name: 0.01 * (level * fm + rng.normal(size=2 * len(fm)).view(complex))
    for name, level in zip(places, (8, 1, 1))
}

results = list(semsense.replay(site, iq=iq))
(emitter,), (track,) = results[-1].emitters, results[-1].tracks
assert abs(emitter.freq_hz - 446.25e6) < 3e3 and emitter.y_m > 0 and emitter.track == track.id
assert results[-1].to_dict()["emitters"][0]["track"] == track.id

reports = [report for name in places for report in semsense.Receiver(site, name).push(iq[name])]
assert all(isinstance(report, bytes) for report in reports)
assert semsense.Fusion(site).push(reports) == results

signals = semsense.find_signals(iq["north"], sample_rate=2.4e6, center_hz=446e6)
assert any(abs(signal.freq_hz - 446.25e6) < 3e3 for signal in signals)
print(semsense.__version__)
"""


def test_the_library_needs_no_gnuradio_and_writes_no_file(tmp_path):
    done = support.run(sys.executable, "-c", PROGRAM, cwd=tmp_path)
    assert done.returncode == 0 and done.stdout.strip(), done.stderr
    assert not list(tmp_path.iterdir())
