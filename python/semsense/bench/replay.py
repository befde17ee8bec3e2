"""`semsense run` on a town's recordings, beside a program of the stock chain alone on the same files.

Ours includes fusion and history. Both times include starting.
"""

import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tomlkit

from semsense.bench import Measure, alternate
from semsense.bench.live import STOCK
from semsense.bench.processes import SEMSENSE
from semsense.simulate import demo_town
from semsense.simulate.site import SimulatedSite, site_for
from semsense.site import Site

_RECEIVERS, _SCENE_S, _LONG_S = 4, 2, 24  # the long recordings repeat the short ones
_STOCK_PROGRAM = """
import sys
from gnuradio import blocks, fft, gr
top = gr.top_block()
for path in sys.argv[1:]:
    top.connect(
        blocks.file_source(1, path), blocks.interleaved_char_to_complex(),
        blocks.stream_to_vector(8, 1024), fft.fft_vcc(1024, True, fft.window.hann(1024), True, 1),
        blocks.complex_to_mag_squared(1024), blocks.integrate_ff(234, 1024), blocks.null_sink(4096),
    )
top.run()
"""


def measure(scale: float) -> list[Measure]:
    settings, rows = site_for("town", 1, _RECEIVERS, "{name}.cs8"), []
    town = SimulatedSite(Site.model_validate(settings), 1)
    intervals = range(round(_SCENE_S / demo_town.INTERVAL_S))
    heard = [np.concatenate([town.heard(r, i) for i in intervals]) for r in range(_RECEIVERS)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "site.toml").write_text(tomlkit.dumps(settings))
        paths = [folder / receiver["source"] for receiver in settings["receiver"]]
        for repeats in (max(round(scale * _LONG_S / _SCENE_S), 1), 1):
            for path, iq in zip(paths, heard, strict=True):
                values = (128 * iq.view(np.float32)).round().clip(-128, 127).astype(np.int8)
                path.write_bytes(values.tobytes() * repeats)
            stock = partial(_cpu_s, sys.executable, "-c", _STOCK_PROGRAM, *paths)
            ours_s, stock_s = np.array(alternate(partial(_run, folder), stock))
            millions = repeats * sum(map(len, heard)) / 1e6
            work = f"`run` with history, {_RECEIVERS} files of {repeats * _SCENE_S} s at 2.4 MS/s"
            rows.append(Measure.of(work, millions / ours_s, "MS/CPU-s", STOCK, millions / stock_s))
    return rows


def _run(folder: Path) -> float:
    with tempfile.TemporaryDirectory() as out:
        results = "--out", Path(out, "out.jsonl"), "--history", Path(out, "history.sqlite")
        return _cpu_s(*SEMSENSE, "run", folder / "site.toml", *results)


def _cpu_s(*command: str | Path) -> float:
    """With that of its own children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
