"""The score of `locate`, by how many transmitters there really were."""

from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np

from semsense.evaluation.findings import percent
from semsense.evaluation.scoring import pool, score_scenes
from semsense.site.layout import Bounds
from semsense.values import Line


def metres(value: SupportsFloat) -> float:
    """Whole, but for a hall's."""
    value = float(value)
    return round(value) if value >= 30 else round(value, 1 if value >= 3 else 2)


def score_table(
    found: Sequence[list[Line] | None], transmitters: Sequence[np.ndarray], bounds_m: Bounds
) -> list[Line]:
    """A row for each true count, and one for all."""
    truths = [
        {"interval": i, "emitters": [{"x_m": x, "y_m": y} for x, y in places.tolist()]}
        for i, places in enumerate(transmitters)
        if np.isfinite(places).all()
    ]
    scored = score_scenes(
        ({"interval": i, "emitters": e} for i, e in enumerate(found)), truths, bounds_m
    )
    groups = {
        str(n): [s for s in scored if s.true_count == n]
        for n in sorted({s.true_count for s in scored})
    }
    rows = []
    for count, group in (groups | {"all": scored} if len(groups) > 1 else groups).items():
        score, errors_m = pool(group), [error for scene in group for error in scene.errors_m]
        rows.append(
            {
                "transmitters": count,
                "samples": score.scenes,
                "count right %": percent(score.count_right),
                "median m": metres(np.median(errors_m)) if errors_m else None,
                "mean m": metres(np.mean(errors_m)) if errors_m else None,
                "within radius %": percent(score.covered),
            }
        )
    return rows
