"""A fine-tuned classifier on recordings that it has not seen, beside the cumulant baseline."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from semsense.evaluation.cumulants import CumulantClassifier, cumulant_features
from semsense.evaluation.findings import Findings, Table, percent
from semsense.evaluation.running import progress
from semsense.recordings import Reader
from semsense.scan.labels import Labelled, Mark, classes_of
from semsense.scan.scanner import Signal, scan
from semsense.sensing.classes import UNKNOWN
from semsense.sensing.classifier import Classifier
from semsense.training.cuts import Cutter, draw_cuts

SAVED = ("tables.md", "classes.csv", "recordings.csv", "records.jsonl")
_COLUMNS = {"ours": "right %", "scan": "right in a scan %", "cumulants": "cumulants right %"}


def study(
    seed: int, model: str, learned: list[Labelled], held: list[Labelled]
) -> Iterator[Findings]:
    rng, classes = np.random.default_rng(seed), classes_of(learned)
    classifier = Classifier(model, own_classes=True)
    cuts = draw_cuts(rng, learned, "fitting the baseline")
    features, labels = zip(
        *((cumulant_features(cut.iq), classes.index(name)) for name, cut in cuts), strict=True
    )
    baseline = CumulantClassifier(np.array(features), np.array(labels))
    records = []
    for one in progress(held, "recordings held out"):
        signals = scan(one.recording, model)[0]
        with Reader(one.recording) as reader:
            for mark in one.marks:
                cut = Cutter(reader, mark).plain(rng)
                records.append(
                    {
                        "recording": str(one.path),
                        "sample_start": mark.first,
                        "label": mark.label,
                        "ours": classifier([cut])[0].modulation,
                        "scan": _strongest(signals, mark, one.recording.sample_rate),
                        "cumulants": classes[baseline(cumulant_features(cut.iq))],
                    }
                )
    yield Findings([_by_class(records, learned, held), _by_recording(records)], records=records)


def _strongest(signals: list[Signal], mark: Mark, rate: float) -> str | None:
    """The name of the strongest signal that is centred in the mark's band, and shares its time."""
    inside = [
        signal
        for signal in signals
        if mark.low <= (signal.freq_hz - mark.center_hz) / rate <= mark.high
        and -signal.duration_s * rate < signal.start_s * rate - mark.first < mark.samples
    ]
    return max(inside, key=lambda signal: signal.energy).modulation if inside else None


def _right(records: list[dict[str, Any]]) -> dict[str, float | None]:
    return {
        column: percent(np.mean([r[key] == r["label"] for r in records])) if records else None
        for key, column in _COLUMNS.items()
    }


def _by_class(
    records: list[dict[str, Any]], learned: list[Labelled], held: list[Labelled]
) -> Table:
    rows: list[dict[str, Any]] = []
    for name in classes_of(learned + held):
        own = [r for r in records if r["label"] == name]
        if own or name != UNKNOWN:
            rows.append(
                {
                    "class": name,
                    "learned from": sum(name in r.labels for r in learned),
                    "held out": sum(name in r.labels for r in held),
                    "signals": len(own),
                    **_right(own),
                }
            )
    mean = {
        "class": "mean of classes",
        "learned from": len(learned),
        "held out": len(held),
        "signals": len(records),
    }
    means = {
        c: round(np.mean([row[c] for row in rows if row["signals"]]), 1) for c in _COLUMNS.values()
    }
    return Table(
        "classes",
        "Accuracy on the recordings held out; unknown counts as wrong",
        [*rows, mean | means],
    )


def _by_recording(records: list[dict[str, Any]]) -> Table:
    groups: dict[str, list[dict[str, Any]]] = {}
    for record in records:
        groups.setdefault(record["recording"], []).append(record)
    rows = [{"recording": name, "signals": len(own), **_right(own)} for name, own in groups.items()]
    return Table("recordings", "Each recording held out", rows)
