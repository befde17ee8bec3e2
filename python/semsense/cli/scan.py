"""`semsense scan`."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from semsense.cli import options

if TYPE_CHECKING:
    import numpy as np

    from semsense.recordings import Recording
    from semsense.scan.scanner import Signal


log = logging.getLogger(__name__)
_LAYOUTS = click.Choice(["cf32", "cs16", "cs8", "cu8"], case_sensitive=False)


@options.command("capture.cu8 --rate 2.4M --freq 433.92M")
@options.path("file")
@click.option("--format", "layout", type=_LAYOUTS, help="of raw samples")
@click.option("--rate", type=options.hertz, metavar="R", help="samples a second, as in 2.4M")
@click.option("--freq", type=options.hertz, metavar="HZ", help="the centre frequency")
@options.file("--annotations", metavar="F.sigmf-meta", help="write SigMF annotations to a new file")
@options.file("--plot", metavar="F.png", help="draw an annotated spectrogram")
@click.option("--model", default="amc", help="a classifier's folder")
@options.as_json
@options.overwrite
def scan(
    file: Path,
    layout: str | None,
    rate: float | None,
    freq: float | None,
    annotations: Path | None,
    plot: Path | None,
    model: str,
    as_json: bool,
    overwrite: bool,
) -> None:
    """List the signals in a recording.

    FILE is SigMF, IQ WAV, .sdriq or raw samples; - is a pipe.
    """
    from tqdm import tqdm

    from semsense.files import check_target
    from semsense.recordings import open_recording
    from semsense.scan import scanner
    from semsense.scan.annotations import Annotated, check_name
    from semsense.scan.picture import Picture
    from semsense.units import LEAST_HZ

    if rate == 0:
        raise click.ClickException("--rate must be above 0")
    if 0 < (rate or 0) < 100 or 0 < (freq or 0) < LEAST_HZ:
        log.warning("--rate and --freq are in Hz; for megahertz write 2.4M")
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
        raise click.ClickException("--plot takes a file that ends in .png, .svg, .pdf or .jpg")
    if annotations:
        check_name(file, annotations)
    for target in filter(None, (annotations, plot)):
        check_target(target, overwrite)
    recording = open_recording(file, layout, rate, freq)
    annotated = Annotated(file, recording, annotations) if annotations else None
    picture = Picture(recording) if plot else None
    with tqdm(
        total=recording.samples, unit="S", unit_scale=True, leave=False, disable=None, delay=1
    ) as bar:

        def watch(first: int, powers: np.ndarray, hop: int) -> None:
            bar.update(len(powers) * hop)
            if picture:
                picture.add(first, powers, hop)

        signals, problems = scanner.scan(recording, model, watch)
    if as_json:
        whole = {
            "sample_rate": recording.sample_rate,
            "center_hz": recording.captures[0].center_hz,
            "start": _start(recording),
            "samples": recording.samples,
            "warnings": problems,
            "signals": [vars(signal) for signal in signals],
        }
        print(json.dumps(whole, indent=1))
    else:
        print(_table(recording, signals))
    if annotated:
        annotated.write(signals, overwrite)
    if picture and plot:
        picture.save(plot, signals)


def _start(recording: Recording) -> str | None:
    """With no fraction if only the second is known, and no Z if the zone is not."""
    from semsense.values import moment_of

    start_s, known = recording.captures[0].start_s, recording.start
    if start_s is None:
        return None
    text = moment_of(start_s).removesuffix("Z")
    text = text.partition(".")[0] if known and known.whole_seconds else text
    return text + "Z" * (not known or known.utc)


def _table(recording: Recording, signals: list[Signal]) -> str:
    from semsense.evaluation.findings import Table

    rate, tuned = recording.sample_rate, recording.captures[0].center_hz is not None
    count = f"{len(signals)} signal{'s' * (len(signals) != 1)}"
    title = f"{recording.samples / rate:.6g} s at {rate:.10g} samples a second: {count}"
    if start := _start(recording):
        rough = recording.start and recording.start.whole_seconds
        title += f"; it starts at {start}" + ", known only to a second" * bool(rough)
    rows = [
        {
            "start s": f"{s.start_s:.6f}",
            "duration s": f"{s.duration_s:.6f}",
            "MHz" if tuned else "offset MHz": f"{s.freq_hz / 1e6:.6f}",
            "width kHz": f"{s.bandwidth_hz / 1e3:.3f}",
            "SNR dB": s.snr_db,
            "modulation": s.modulation,
            "confidence": f"{s.confidence:.2f}",
            "family": s.family,
        }
        for s in signals
    ]
    return Table("signals", title, rows).markdown() if rows else title
