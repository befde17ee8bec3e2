"""The field model on the field scenes, as IQ: curves, hard cases and tracks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from semsense.evaluation import field_tracks, losses
from semsense.evaluation.field_set import Ears, FieldSet
from semsense.evaluation.findings import Findings, Plot, Table, percent
from semsense.evaluation.recorded import RecordedSignals
from semsense.evaluation.scoring import pool
from semsense.fusion.decoder import Line
from semsense.simulate import field
from semsense.simulate.field import FieldEmitter, FieldScene

_MEASURES = ("count right %", "RMSE m", "within radius %")
_QUIET_SETS = 20_000


def study(seed: int, model: str, scenes: int, manifest: Path | None) -> Findings:
    ears, few = Ears(model), max(scenes // 5, 4)

    def made(count: int, **options: object) -> list[FieldScene]:
        return [FieldScene(seed, i, **options) for i in range(count)]  # type: ignore[arg-type]

    def rows(
        data: FieldSet, receivers: int = field.RECEIVERS, erasure: float = 0, **case: object
    ) -> list[Line]:
        alive = losses.independent(seed, (len(data.truths), receivers), erasure)
        systems = {model: data.decoded, "known-powers bound": data.bound}
        return [
            {**case, "model": name, **pool(system(alive)).row()} for name, system in systems.items()
        ]

    drawn = made(scenes)
    data, wide = FieldSet(ears, seed, drawn), FieldSet(ears, seed, made(few), 32)
    scored = data.decoded()
    apart = [not _overlapping(scene) for scene in drawn]
    headline = rows(data, case="all scenes")
    for case, wanted in (("no bands overlap", True), ("some bands overlap", False)):
        if chosen := [s for s, clear in zip(scored, apart, strict=True) if clear == wanted]:
            headline.append(
                {"case": f"{case}: {len(chosen)}", "model": model, **pool(chosen).row()}
            )
    if manifest:
        headline += rows(
            FieldSet(ears, seed, made(2 * few, baseband=RecordedSignals(manifest))),
            case="real recordings",
        )

    erasure = [row for e in (0, 0.1, 0.3, 0.5, 0.7) for row in rows(data, erasure=e, erased=e)]
    counts = [row for n in (1, 2, 4, 8, 16, 32) for row in rows(wide, n, heard=n)]
    shadowing = []
    for db in (0, 4, 8):
        shadowed = (
            wide
            if db == field.SHADOWING_DB
            else FieldSet(ears, seed, made(few, shadowing_db=db), shadowing_db=db)
        )
        shadowing += rows(shadowed, **{"shadowing dB": db})
    curves = [
        ("erased", Table("field-erasure", "Lost reports", erasure)),
        ("heard", Table("field-receivers", f"Receivers, on {few} scenes", counts)),
        ("shadowing dB", Table("field-shadowing", f"Shadowing, on {few} scenes", shadowing)),
    ]
    tables = [
        Table("field", f"{scenes} field scenes as IQ", headline),
        *(table for _, table in curves),
        Table(
            "field-cases",
            "Hard cases",
            [
                _quiet(ears, seed, few),
                *_neighbour(ears, seed, few // 2),
                _outside(ears, seed, few // 2),
            ],
        ),
        Table(
            "field-stations",
            "Stations that take turns",
            [field_tracks.alternating(ears, seed, few // 6 + 1, n) for n in (5, 8)],
        ),
        Table(
            "field-pooling",
            "A still emitter after 10 intervals",
            field_tracks.pooling(ears, seed, few // 2),
        ),
    ]
    return Findings(
        tables,
        [Plot(table, x, _MEASURES, "model") for x, table in curves],
        [vars(s) for s in scored],
    )


def _overlapping(scene: FieldScene) -> bool:
    edges = sorted((e.offset - e.bandwidth / 2, e.offset + e.bandwidth / 2) for e in scene.emitters)
    return any(low < max(high for _, high in edges[:i]) for i, (low, _) in enumerate(edges) if i)


def _quiet(ears: Ears, seed: int, count: int) -> Line:
    """Receivers hear noise independently, so their reports make many more intervals in other groups."""
    data = FieldSet(ears, seed, [FieldScene(seed, i, emitters=[]) for i in range(count)])
    reports, sets = data.latents.reshape(-1, data.latents.shape[2]), min(_QUIET_SETS, 100 * count)
    rng = np.random.default_rng(seed)
    data.latents = reports[[rng.choice(len(reports), field.RECEIVERS, False) for _ in range(sets)]]
    data.positions_m = np.resize(data.positions_m, (sets, field.RECEIVERS, 2))
    return {
        "case": "noise alone gives an emitter",
        "trials": sets,
        "%": percent(np.mean([bool(e) for e in data.emitters()]), 3),
    }


def _neighbour(ears: Ears, seed: int, count: int) -> list[Line]:
    """At one place, so that it is 40 dB stronger at every receiver, but for shadowing."""
    rng, made = np.random.default_rng(seed), []
    for i in range(count):
        weak = field_tracks.station(rng, 2 * i, rng.uniform(0.05, 0.4) * rng.choice([-1, 1]))
        offset = weak.offset + rng.choice([-25e3, 25e3]) / field.SAMPLE_RATE
        strong = replace(
            field_tracks.station(rng, 2 * i + 1, offset),
            x_m=weak.x_m,
            y_m=weak.y_m,
            snr_at_1km_db=weak.snr_at_1km_db + 40,
        )
        made.append(FieldScene(seed, i, emitters=[weak, strong]))
    found, clean = [], []
    for scene, emitters in zip(made, FieldSet(ears, seed, made).emitters(), strict=True):
        near = [
            [abs(e["freq_hz"] - t.offset * field.SAMPLE_RATE) < 6250 for e in emitters or ()]
            for t in scene.emitters
        ]
        found.append(any(near[0]))
        clean.append(len(emitters or ()) == any(near[0]) + any(near[1]))
    return [
        {
            "case": "found, 25 kHz from one 40 dB stronger",
            "trials": count,
            "%": percent(np.mean(found)),
        },
        {"case": "and no ghost", "trials": count, "%": percent(np.mean(clean))},
    ]


def _outside(ears: Ears, seed: int, count: int) -> Line:
    rng = np.random.default_rng(seed)
    places = [
        rng.permutation(
            [rng.choice([-1000.0, field.SIDE_M + 1000]), rng.uniform(0, field.SIDE_M)]
        ).tolist()
        for _ in range(count)
    ]
    emitters = [FieldEmitter.keyed(place, 0.2, 0.02, 30, waveform="QPSK") for place in places]
    found = FieldSet(
        ears, seed, [FieldScene(seed, i, emitters=[e]) for i, e in enumerate(emitters)]
    ).emitters()
    marked = [any(e["outside"] for e in group or ()) for group in found]
    return {
        "case": "marked as outside, 1 km beyond the area",
        "trials": count,
        "%": percent(np.mean(marked)),
    }
