"""What `scan` finds in simulated bands, and the family that it gives labelled recordings."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from semsense.evaluation.findings import Findings, Table, percent
from semsense.evaluation.recorded import labelled
from semsense.evaluation.running import progress
from semsense.recordings import open_recording
from semsense.scan.scanner import Signal, scan
from semsense.simulate.crowded import Placed, crowded_band

RATE, SAMPLES = 2.4e6, 1 << 19


def study(seed: int, model: str, bands: int, manifest: Path | None) -> Iterator[Findings]:
    if manifest:
        yield Findings([recordings(manifest, model)])
    rng, records, extra = np.random.default_rng(seed), [], 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "band.cf32")
        for band in progress(range(bands), "bands"):
            iq, truths = crowded_band(rng, SAMPLES)
            iq.tofile(path)
            signals = scan(open_recording(path, sample_rate=RATE), model)[0]
            matches = [next((s for s in signals if _matches(s, truth)), None) for truth in truths]
            extra += sum(signal not in matches for signal in signals)
            new = [
                {"band": band, **vars(t), "found": m and m.modulation}
                for t, m in zip(truths, matches, strict=True)
            ]
            records += new
            table = Table("scan", f"{band + 1} simulated bands", [_row(records, extra, band + 1)])
            yield Findings([table], records=new, interim=True)


def _row(records: list[dict[str, Any]], extra: int, bands: int) -> dict[str, Any]:
    return {
        "signals": len(records),
        "found %": percent(np.mean([r["found"] is not None for r in records])),
        "found and named right %": percent(
            np.mean([r["found"] == r["modulation"] for r in records])
        ),
        "extra entries a band": round(extra / bands, 2),
    }


def recordings(manifest: Path, model: str = "amc") -> Table:
    """The signal with most energy in each file that the manifest gives a family."""
    rows: list[dict[str, Any]] = []
    for entry, recording in progress(labelled(manifest), "recordings"):
        top = max(scan(recording, model)[0], key=lambda signal: signal.energy, default=None)
        found = {key: getattr(top, key, None) for key in ("family", "modulation", "confidence")}
        rows.append({"file": entry["file"], "label": entry["family"], **found})
    right = sum(row["family"] == row["label"] for row in rows)
    return Table("recordings", f"The right family in {right} of {len(rows)} recordings", rows)


def _matches(signal: Signal, truth: Placed) -> bool:
    """Centred in the true band, and sharing most of its time."""
    start, end = signal.start_s * RATE, (signal.start_s + signal.duration_s) * RATE
    ends = np.sort([start, end, truth.start, truth.start + truth.samples])
    shared = min(end, truth.start + truth.samples) - max(start, truth.start)
    return abs(signal.freq_hz / RATE - truth.offset) < truth.bandwidth / 2 and shared > 0.7 * (
        ends[3] - ends[0]
    )
