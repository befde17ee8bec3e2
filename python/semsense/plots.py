"""Draws one interval's emitters on a map, with matplotlib."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

_LABELLED = 30  # with more emitters, their frequencies would hide the map


class Placed(Protocol):
    @property
    def x_m(self) -> float: ...
    @property
    def y_m(self) -> float: ...
    @property
    def radius_m(self) -> float | None: ...
    @property
    def outside(self) -> bool | None: ...
    @property
    def freq_hz(self) -> float | None: ...


def in_metres(axes: Any) -> None:
    """Makes them a map's. Few ticks, written in full, stay readable for a county or in UTM."""
    axes.set(aspect="equal", xlabel="metres east", ylabel="metres north")
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.locator_params(nbins=5)
    axes.label_outer()


def draw_map(
    title: str,
    emitters: Sequence[Placed],
    receivers_m: Mapping[str, tuple[float, float]],
    axes: Any,
) -> Any:
    from matplotlib import patches, pyplot

    axes = axes or pyplot.subplots(figsize=(6.5, 6), layout="constrained")[1]
    for name, place in receivers_m.items():
        axes.plot(*place, "k^")
        axes.annotate(name, place, (5, -11), textcoords="offset points", parse_math=False)
    near = [e for e in emitters if not e.outside]
    for number, e in enumerate(near):
        place, colour = (e.x_m, e.y_m), f"C{number % 10}"
        axes.plot(
            *place,
            "o",
            color=colour,
            fillstyle="none" if e.radius_m and e.outside is None else "full",
        )
        if e.freq_hz is not None and len(near) <= _LABELLED:
            axes.annotate(
                f"{e.freq_hz / 1e6:.4f} MHz",
                place,
                (6, 4),
                textcoords="offset points",
                color=colour,
                fontsize=8,
            )
        if e.radius_m and e.outside is False:
            axes.add_artist(patches.Circle(place, e.radius_m, color=colour, alpha=0.1, linewidth=0))
    far = len(emitters) - len(near)
    axes.margins(0.15)
    axes.set_aspect("equal", "datalim")
    axes.set(
        xlabel="metres east",
        ylabel="metres north",
        title=title + f"; {far} outside the area" * bool(far),
    )
    return axes
