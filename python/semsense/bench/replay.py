"""A replay of four recordings with fusion and output: its speed, and its memory at two lengths."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from gnuradio import blocks, gr, semsense

from semsense.bench import Measure, cpu_seconds
from semsense.bench.receiver import stock_chain
from semsense.simulate import scenes
from semsense.simulate.files import write_site

_RECEIVERS = 4
# A child's ru_maxrss starts from its parent's, so the child reads its own peak.
_PEAK = """
from semsense.cli import main
code = main()
print(open("/proc/self/status").read())
raise SystemExit(code)
"""


def measure(scale: float) -> list[Measure]:
    short = max(1, round(100 * scale))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_site(folder, 1, _RECEIVERS, short)
        site, out = folder / "site.toml", folder / "out.jsonl"
        recordings = sorted(folder.glob("*.sigmf-data"))
        _peak_mb(site, out)  # the first run ever also compiles
        short_mb = _peak_mb(site, out)
        for path in recordings:
            content = path.read_bytes()
            with path.open("ab") as file:
                file.writelines([content] * 9)
        long_mb = _peak_mb(site, out)

        def ours() -> Callable[[], None]:
            flowgraph = semsense.site_flowgraph(site, semsense.fusion(site, out, overwrite=True))
            return lambda: semsense.run(flowgraph)

        def stock() -> Callable[[], None]:
            flowgraph = gr.top_block()
            for path in recordings:
                flowgraph.connect(
                    blocks.file_source(gr.sizeof_gr_complex, str(path)), *stock_chain()
                )
            return flowgraph.run

        ours_s, stock_s = cpu_seconds(ours, stock)
    total = 10 * short * _RECEIVERS * scenes.SAMPLES / 1e6
    return [
        Measure(
            "replay of 4 files, with fusion and output",
            total / ours_s,
            "MS/CPU-s",
            "stock FFT chain",
            total / stock_s,
        ),
        Measure(
            f"`semsense run`, peak memory at {10 * short} intervals",
            long_mb,
            "MB",
            f"at {short} intervals",
            short_mb,
        ),
    ]


def _peak_mb(site: Path, out: Path) -> float:
    command = [sys.executable, "-c", _PEAK, "run", str(site), "--out", str(out), "--overwrite"]
    status = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
