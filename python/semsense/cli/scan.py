"""`semsense scan`."""

import argparse
import json
import logging

import numpy as np
from tqdm import tqdm

from semsense.errors import SemsenseError
from semsense.evaluation.findings import Table
from semsense.files import check_target
from semsense.recordings import Recording, open_recording
from semsense.recordings.recording import iso_time
from semsense.scan.annotations import Annotated, check_name
from semsense.scan.picture import Picture
from semsense.scan.scanner import Signal, scan

log = logging.getLogger(__name__)


def run(args: argparse.Namespace) -> None:
    if args.rate == 0:
        raise SemsenseError("--rate must be above 0")
    if 0 < (args.rate or 0) < 100 or 0 < (args.freq or 0) < 6000:
        log.warning("--rate and --freq are in Hz; for megahertz write 2.4M")
    if args.plot and args.plot.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
        raise SemsenseError("--plot takes a file that ends in .png, .svg, .pdf or .jpg")
    if args.annotations:
        check_name(args.file, args.annotations)
    for target in filter(None, (args.annotations, args.plot)):
        check_target(target, args.overwrite)
    recording = open_recording(args.file, args.format, args.rate, args.freq)
    annotated = Annotated(args.file, recording, args.annotations) if args.annotations else None
    picture = Picture(recording) if args.plot else None
    with tqdm(
        total=recording.samples, unit="S", unit_scale=True, leave=False, disable=None, delay=1
    ) as bar:

        def watch(first: int, powers: np.ndarray, hop: int) -> None:
            bar.update(len(powers) * hop)
            if picture:
                picture.add(first, powers, hop)

        signals, problems = scan(recording, args.model, watch)
    if args.json:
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
        annotated.write(signals, args.overwrite)
    if picture:
        picture.save(args.plot, signals)


def _start(recording: Recording) -> str | None:
    """With no fraction if only the second is known, and no Z if the zone is not."""
    start_s, known = recording.captures[0].start_s, recording.start
    if start_s is None:
        return None
    text = iso_time(start_s).removesuffix("Z")
    text = text.partition(".")[0] if known and known.whole_seconds else text
    return text + "Z" * (not known or known.utc)


def _table(recording: Recording, signals: list[Signal]) -> str:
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
