"""The error to expect over a site's area, and where one more receiver would lessen it most.

Emitters are drawn from what the fusion node assumes of the site, and located as it would locate them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from semsense.doctor.finding import Finding
from semsense.errors import SemsenseError
from semsense.fusion.knowledge import Knowledge
from semsense.history import History
from semsense.locating import likelihood
from semsense.locating.likelihood import LIMIT_DB, Readings
from semsense.locating.locator import locate
from semsense.locating.placer import mapped
from semsense.locating.prior import NO_LAYER, Prior
from semsense.plots import in_metres
from semsense.site import Site
from semsense.values import Place

_CELLS, _CANDIDATES = 16, 8  # along each side
_DRAWS = 8  # emitters in each cell
_MOST_RECEIVERS = 64  # beyond this, one more makes no difference that is worth the wait
_FINALISTS = 6  # candidates that are tried on every emitter, after all were tried on a few
_TYPICAL_DB = 15.0  # an emitter's median SNR, over the receivers and the area
_MARGIN = 0.1  # of the receivers' span, around the ground that they are taken to watch
_PER_RECEIVER = "gain_db", "exponent", "shadowing_db", "rise_m", "gain_doubt_db", "swell_db"


@dataclass(frozen=True)
class Outlook:
    errors_m: np.ndarray  # [y, x]: the mean in each cell
    best_m: np.ndarray | None  # where one more receiver helps most
    then_m: np.ndarray  # the errors with it


def outlook(prior: Prior, receivers_m: np.ndarray, ground_m: np.ndarray) -> Outlook:
    """For emitters on `ground_m`, which is the range of x and that of y.

    A receiver with no place is left out.
    """
    rng, count = np.random.default_rng(0), len(receivers_m)
    corner_m, sides_m = ground_m[:, 0], np.ptp(ground_m, axis=1)
    within = rng.uniform(-0.5, 0.5, (_DRAWS, _CELLS**2, 2)) / _CELLS
    places_m = (corner_m + (_grid(_CELLS) + within) * sides_m).reshape(-1, 2)
    # Every layout gets the same emitters and shadows, so that chance does not choose between them.
    luck, prior = rng.standard_normal((len(places_m), count + 1)), _with_one_more(prior, count)
    power_db = _TYPICAL_DB - np.nanmedian(
        likelihood.expected(prior, np.vstack([receivers_m, (np.nan, np.nan)]), places_m)[0]
    )
    prior = replace(prior, snr_at_1km_db=(power_db - 60, power_db + 60))

    def errors_m(added_m: np.ndarray, emitters: int = len(places_m)) -> np.ndarray:
        own_m, true_m = np.vstack([receivers_m, added_m]), places_m[:emitters]
        level_db, shadowing_db = likelihood.expected(prior, own_m, true_m)
        snr_db = power_db + level_db + shadowing_db * luck[:emitters]
        below_db = np.where(snr_db < 0, LIMIT_DB, 1.0)
        found = locate(prior, own_m, Readings(snr_db.clip(0), below_db, np.ones_like(snr_db)))
        # One that is taken to be far outside counts as no worse than across the area.
        apart_m = np.linalg.norm(np.transpose(found[:2]) - true_m, axis=1).clip(0, prior.side_m / 2)
        return apart_m.reshape(-1, _CELLS, _CELLS).mean(0)

    now_m = errors_m(np.full(2, np.nan))
    if count > _MOST_RECEIVERS:
        return Outlook(now_m, None, now_m)
    candidates_m = corner_m + _grid(_CANDIDATES) * sides_m
    first = np.argsort([errors_m(own, 2 * _CELLS**2).mean() for own in candidates_m])[:_FINALISTS]
    then_m = [errors_m(own) for own in candidates_m[first]]
    best = int(np.argmin(np.mean(then_m, axis=(1, 2))))
    return Outlook(now_m, candidates_m[first[best]], then_m[best])


def _grid(cells: int) -> np.ndarray:
    """The middles of a unit square's cells, row by row."""
    return np.stack(np.meshgrid(*[(np.arange(cells) + 0.5) / cells] * 2), -1).reshape(-1, 2)


def _with_one_more(prior: Prior, count: int) -> Prior:
    """The last receiver is a typical one, with no map."""
    own = {name: np.broadcast_to(getattr(prior, name), count) for name in (*_PER_RECEIVER, "layer")}
    more: dict[str, Any] = {
        name: np.append(own[name], np.median(own[name])) for name in _PER_RECEIVER
    }
    return replace(prior, layer=np.append(own["layer"], NO_LAYER), **more)


def _knowledge(site: Site) -> Knowledge:
    """With the shadowing that the node has learned, if there is a history."""
    known, history = Knowledge(site), site.history_file
    stated = known.stated
    if history and history.is_file() and history.stat().st_size:
        setup = History(history).setup()
        if setup and setup.calibrated == stated.in_band and site.propagation.shadowing_db is None:
            factor = setup.shadowing_db / float(np.median(stated.shadowing_db))
            known.learn(known.habits._replace(shadowing=factor))
    return known


def check(site_file: Path, plot: Path | None) -> Iterator[Finding]:
    try:
        site = Site.load(site_file)
        known = _knowledge(site)
    except SemsenseError:
        yield Finding("warn", "the layout can be checked once the site file works")
        return
    prior, receivers_m = known.prior, known.layout.positions_m
    if not known.layout.placed.any():
        yield Finding("warn", "no receiver has a place yet, so no error can be foreseen")
        return
    ground_m, ground = np.array([prior.x_m, prior.y_m]), "over the area"
    placed_m = receivers_m[known.layout.placed]
    # The default area has a wide margin, whose empty corners would draw every new receiver.
    if not site.area and (margin_m := _MARGIN * np.ptp(placed_m, axis=0).max()):
        ground_m = np.stack([placed_m.min(0) - margin_m, placed_m.max(0) + margin_m], 1)
        ground = "among the receivers (for other ground, state [area])"
    found = outlook(prior, receivers_m, ground_m)
    basis = (
        "the calibration" if prior.in_band else f"{np.mean(prior.shadowing_db):.2g} dB of shadowing"
    )
    yield Finding(
        "ok",
        f"by {basis}, expect a mean error of {_metres(found.errors_m.mean())} {ground}, and "
        f"{_metres(np.quantile(found.errors_m, 0.9))} or more in the worst tenth of it",
    )
    if found.best_m is not None:
        yield Finding(
            "ok",
            f"one more receiver would help most near {_where(found.best_m, known)}, "
            f"and bring the mean to {_metres(found.then_m.mean())}"
            + ("" if plot else "; --plot errors.png draws it"),
        )
    if plot:
        _draw(plot, found, ground_m, known)
        yield Finding("ok", f"drew the error in {plot}")


def _where(place_m: np.ndarray, known: Knowledge) -> str:
    return mapped(Place(*place_m.tolist()), known.origin).where()


def _metres(value_m: float) -> str:
    return f"{float(f'{value_m:.2g}'):,g} m"


def _draw(path: Path, found: Outlook, ground_m: np.ndarray, known: Knowledge) -> None:
    from matplotlib.figure import Figure
    from scipy.ndimage import gaussian_filter

    figure = Figure(figsize=(12, 5.6), layout="compressed")
    panels = {"As the site is": found.errors_m}
    if found.best_m is not None:
        panels[f"With one more at {_where(found.best_m, known)}"] = found.then_m
    every = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, errors_m) in zip(every, panels.items(), strict=True):
        image = axes.imshow(
            gaussian_filter(errors_m, 0.8, mode="nearest"),
            "YlOrRd",
            extent=ground_m.ravel(),
            origin="lower",
            interpolation="bicubic",
            vmin=0,
            vmax=np.quantile(found.errors_m, 0.97),
        )
        axes.plot(*known.layout.positions_m.T, "k^", markerfacecolor="white", markersize=9)
        for name, place_m in known.receivers_m.items() if len(known.receivers_m) <= 30 else ():
            axes.annotate(name, place_m, (6, 6), textcoords="offset points", parse_math=False)
        axes.set(title=f"{title}: {_metres(errors_m.mean())}")
        in_metres(axes)
    if found.best_m is not None:
        every[1].plot(*found.best_m, "k*", markerfacecolor="deepskyblue", markersize=18)
    figure.colorbar(image, ax=every, label="mean error to expect, m", shrink=0.85)
    figure.savefig(path, dpi=100, format="png")
