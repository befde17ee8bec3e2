"""The modulation classifier on signals that it has not seen, beside the cumulant baseline."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from semsense.evaluation.cumulants import CumulantClassifier, cumulant_features
from semsense.evaluation.findings import Findings, Plot, Table, percent
from semsense.evaluation.running import progress
from semsense.sensing.classes import CLASSES, FAMILIES
from semsense.sensing.classifier import Classifier
from semsense.sensing.isolate import Isolated, isolate
from semsense.simulate.impairments import Example, draw_example

SNRS_DB = (-5, 0, 5, 10, 15, 20, 30)
_NAMED = CLASSES[:-1]
_LONG, _SHORT = (1000, 4000), (100, 400)
_BASELINE_EXAMPLES = 12  # for each test signal of one class and SNR

Draw = Callable[[np.random.Generator, str, float], Example]


def study(seed: int, model: str, each: int) -> Iterator[Findings]:
    rng, classifier = np.random.default_rng(seed), Classifier(model)
    sets: dict[str, tuple[Draw, tuple[int, ...]]] = {
        "simulator": (partial(draw_example, lengths=_LONG), SNRS_DB),
        "simulator, short bursts": (partial(draw_example, lengths=_SHORT), SNRS_DB[3:]),
    }
    if find_spec("gnuradio") and find_spec("gnuradio.gr"):
        from semsense.evaluation import gnuradio_signals

        sets["GNU Radio"] = (gnuradio_signals.draw_example, SNRS_DB[3:])
    baseline = _fit_baseline(rng, each * _BASELINE_EXAMPLES)
    cases = [
        (kind, name, snr) for kind, (_, snrs) in sets.items() for name in _NAMED for snr in snrs
    ]
    records: list[dict[str, Any]] = []
    for kind, name, snr_db in progress(cases * each, "classifying"):
        signal = _isolated(sets[kind][0](rng, name, snr_db))
        (found,) = classifier([signal])
        records.append(
            {
                "signals": kind,
                "class": name,
                "snr_db": snr_db,
                "ours": found.modulation,
                "family": found.family,
                "likeliest": _NAMED[found.posterior[:-1].argmax()],
                "confidence": found.confidence,
                "cumulants": _NAMED[baseline(cumulant_features(signal.iq))],
            }
        )
        if len(records) % len(cases) == 0:
            tables, plot = _tables(records, list(sets))
            yield Findings(tables, [plot], records[-len(cases) :], interim=True)


def _tables(records: list[dict[str, Any]], kinds: list[str]) -> tuple[list[Table], Plot]:
    simulated = [r for r in records if r["signals"] == "simulator"]
    by_snr = Table(
        "amc-snr",
        "Accuracy by in-band SNR, on the simulator",
        [
            {
                "classifier": who,
                "SNR dB": snr,
                "right %": _right([r for r in simulated if r["snr_db"] == snr], who),
            }
            for who in ("ours", "cumulants")
            for snr in SNRS_DB
        ],
    )
    strong = {
        kind: [r for r in records if r["signals"] == kind and r["snr_db"] >= 10] for kind in kinds
    }
    summary = [_summary(kind, rows) for kind, rows in strong.items()] + [
        _summary("simulator, every SNR", simulated)
    ]
    tables = [Table("amc", "At 10 dB and above; unknown counts as wrong", summary), by_snr]
    tables += [
        _confusion(kind, strong[kind]) for kind in ("simulator", "GNU Radio") if kind in strong
    ]
    return tables, Plot(by_snr, "SNR dB", ["right %"], "classifier")


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)
    return float(np.abs(gaps).sum() / len(right))


def _isolated(example: Example) -> Isolated:
    return isolate(example.iq, example.low, example.high, example.noise_power)


def _fit_baseline(rng: np.random.Generator, each: int) -> CumulantClassifier:
    labels = np.arange(each * len(_NAMED)) % len(_NAMED)
    shown = progress(labels.tolist(), "fitting the baseline")
    examples = (draw_example(rng, _NAMED[label], rng.uniform(0, 30), _LONG) for label in shown)
    return CumulantClassifier(
        np.array([cumulant_features(_isolated(e).iq) for e in examples]), labels
    )


def _right(records: list[dict[str, Any]], who: str) -> float | None:
    return percent(np.mean([r[who] == r["class"] for r in records]))


def _summary(kind: str, records: list[dict[str, Any]]) -> dict[str, Any]:
    confidence = np.array([r["confidence"] for r in records])
    right = np.array([r["likeliest"] == r["class"] for r in records])
    return {
        "signals": kind,
        "count": len(records),
        "right %": _right(records, "ours"),
        "family right %": percent(np.mean([r["family"] == FAMILIES[r["class"]] for r in records])),
        "unknown %": percent(np.mean([r["ours"] == "unknown" for r in records])),
        "calibration error %": percent(calibration_error(confidence, right)),
        "cumulants right %": _right(records, "cumulants"),
    }


def _confusion(kind: str, records: list[dict[str, Any]]) -> Table:
    rows = []
    for name in _NAMED:
        said = [r["ours"] for r in records if r["class"] == name]
        rows.append(
            {"true": name} | {c: round(100 * said.count(c) / len(said)) or None for c in CLASSES}
        )
    return Table(
        f"amc-confusion-{kind.lower().replace(' ', '')}",
        f"Confusion in %, {kind}, 10 dB and above",
        rows,
    )
