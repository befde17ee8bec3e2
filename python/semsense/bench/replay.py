"""`semsense run` on four recordings, beside a program of the stock chain. Both times include starting."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tomlkit

from semsense.bench import Measure
from semsense.bench.processes import SEMSENSE
from semsense.simulate.files import write_site
from semsense.simulate.scenes import SAMPLES

_RECEIVERS, _SCENES = 4, 250
# Each with the size of its largest value, and its zero.
_FORMATS = {"cf32": (np.float32, 1, 0), "cs16": (np.int16, 3e4, 0), "cu8": (np.uint8, 120, 127.5)}
_STOCK = """
import sys
from gnuradio import blocks, fft, gr
top = gr.top_block()
for path in sys.argv[2:]:
    if sys.argv[1] == "cf32":
        source = [blocks.file_source(8, path)]
    elif sys.argv[1] == "cs16":
        source = [blocks.file_source(2, path), blocks.interleaved_short_to_complex()]
    else:
        source = [blocks.file_source(1, path), blocks.interleaved_char_to_complex()]
    top.connect(
        *source, blocks.stream_to_vector(8, 256), fft.fft_vcc(256, True, fft.window.hann(256), True, 1),
        blocks.complex_to_mag_squared(256), blocks.integrate_ff(156, 256), blocks.null_sink(1024),
    )
top.run()
"""


def measure(scale: float) -> list[Measure]:
    scenes, rows = min(_SCENES, max(1, round(_SCENES * scale))), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_site(folder, 1, _RECEIVERS, scenes)
        for kind, repeats in (("cf32", 2), ("cf32", 20), ("cs16", 20), ("cu8", 20)):
            repeats = max(1, round(repeats * min(scale, 1) ** 0.5 * max(scale, 1)))
            paths = _convert(folder, kind, repeats)
            run = [
                *SEMSENSE,
                "run",
                str(folder / "long.toml"),
                "--out",
                str(folder / "out"),
                "--overwrite",
            ]
            stock = [sys.executable, "-c", _STOCK, kind, *map(str, paths)]
            (ours_s, wall_s), (stock_s, _) = map(
                min, zip(*[(_timed(run), _timed(stock)) for _ in range(2)], strict=True)
            )
            total, work = (
                repeats * scenes * _RECEIVERS * 0.04,
                f"`run`, 4 {kind} files of {repeats * scenes} intervals",
            )
            rows.append(
                Measure(work, total / ours_s, "MS/CPU-s", "stock FFT chain", total / stock_s)
            )
            for path in paths:
                path.unlink()
        rows.append(
            Measure(
                "the last, cores in use",
                ours_s / wall_s,
                "cores",
                "this host",
                float(os.cpu_count() or 1),
            )
        )
    return rows


def _convert(folder: Path, kind: str, repeats: int) -> list[Path]:
    settings, paths = tomlkit.parse((folder / "site.toml").read_text()).unwrap(), []
    dtype, peak, zero = _FORMATS[kind]
    for receiver in settings["receiver"]:
        values = np.fromfile(folder / f"{receiver['name']}.sigmf-data", np.float32)
        values = values.reshape(-1, 2 * SAMPLES)  # each scene at a gain that suits it
        values = values * (peak / np.abs(values).max(1, keepdims=True)) + zero
        values = values.round() if np.issubdtype(dtype, np.integer) else values
        receiver["source"] = f"{receiver['name']}.{kind}"
        paths.append(folder / receiver["source"])
        with paths[-1].open("wb") as file:
            file.writelines([values.astype(dtype).tobytes()] * repeats)
    (folder / "long.toml").write_text(tomlkit.dumps(settings))
    return paths


def _timed(command: list[str]) -> tuple[float, float]:
    """CPU time, with that of its own children, and wall time."""
    before, started = os.times(), time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4]), time.monotonic() - started
