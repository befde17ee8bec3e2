"""The one scorer, over output lines as users get them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy

from semsense.evaluation.findings import percent
from semsense.site.layout import Bounds
from semsense.values import Line

GOSPA_CUTOFF_M = 200.0


@dataclass(frozen=True)
class SceneScore:
    interval: int
    true_count: int
    count: int | None
    errors_m: list[float]  # one for each true emitter
    covered: list[bool]  # for each match that has a radius, whether the truth is within it
    gospa_m: float


@dataclass(frozen=True)
class Score:
    scenes: int
    count_right: float
    rmse_m: float | None
    median_m: float | None
    gospa_m: float
    covered: float | None

    def row(self) -> dict[str, float | None]:
        metres = {"RMSE m": self.rmse_m, "median m": self.median_m, "GOSPA m": self.gospa_m}
        rounded = {name: None if value is None else round(value) for name, value in metres.items()}
        return {
            "count right %": percent(self.count_right),
            **rounded,
            "within radius %": percent(self.covered),
        }

    def describe(self) -> str:
        rows = [f"Count right     {100 * self.count_right:.1f} % of {self.scenes} scenes"]
        if self.rmse_m is not None:
            rows.append(f"Position error  {self.rmse_m:.0f} m RMSE, {self.median_m:.0f} m median")
        rows.append(f"GOSPA           {self.gospa_m:.0f} m")
        if self.covered is not None:
            rows.append(f"Within radius   {100 * self.covered:.1f} %")
        return "\n".join(rows)


def score_scenes(
    lines: Iterable[Line], truths: Iterable[Line], bounds_m: Bounds
) -> list[SceneScore]:
    """An interval that has no line counts as a null one."""
    found = {line["interval"]: line["emitters"] for line in lines}
    center = np.mean(bounds_m, axis=1)
    return [_score(truth, found.get(truth["interval"]), center) for truth in truths]


def pool(scenes: list[SceneScore]) -> Score:
    errors = np.array([error for scene in scenes for error in scene.errors_m])
    covered = [inside for scene in scenes for inside in scene.covered]
    return Score(
        scenes=len(scenes),
        count_right=float(np.mean([scene.count == scene.true_count for scene in scenes])),
        rmse_m=float(np.sqrt(np.mean(errors**2))) if len(errors) else None,
        median_m=float(np.median(errors)) if len(errors) else None,
        gospa_m=float(np.mean([scene.gospa_m for scene in scenes])),
        covered=float(np.mean(covered)) if covered else None,
    )


def _score(truth: Line, emitters: list[Line] | None, center: np.ndarray) -> SceneScore:
    true, found = _places(truth["emitters"]), _places(emitters or [])
    distance = np.linalg.norm(true[:, None] - found, axis=2)
    rows, columns = scipy.optimize.linear_sum_assignment(distance**2)
    errors = np.linalg.norm(true - center, axis=1)
    errors[rows] = distance[rows, columns]
    radii = [(emitters or [])[column].get("radius_m") for column in columns]
    covered = [bool(e <= r) for e, r in zip(errors[rows], radii, strict=True) if r is not None]
    # GOSPA with p = 2 and alpha = 2.
    capped = np.minimum(distance, GOSPA_CUTOFF_M) ** 2
    total = capped[
        scipy.optimize.linear_sum_assignment(capped)
    ].sum() + GOSPA_CUTOFF_M**2 / 2 * abs(len(true) - len(found))
    count = None if emitters is None else len(emitters)
    return SceneScore(
        truth["interval"], len(true), count, errors.tolist(), covered, float(np.sqrt(total))
    )


def _places(emitters: list[Line]) -> np.ndarray:
    return np.array([(e["x_m"], e["y_m"]) for e in emitters], float).reshape(-1, 2)
