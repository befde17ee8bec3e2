"""A site from the fields of Companion's Site block."""

from collections.abc import Mapping, Sequence
from typing import Any

from gnuradio.semsense._site_block import PRIVATE

from semsense.errors import SemsenseError
from semsense.site import Site


def site(
    receivers: Mapping[str, Sequence[float] | Mapping[str, Any]],
    sample_rate: float,
    center_hz: float,
    degrees: bool = False,
    address: str = "",
    more: Mapping[str, Any] | None = None,
    **keys: Any,
) -> Site:
    """`receivers` has each one's (x_m, y_m) by its name, or its (lat, lon), or its site-file keys.

    Without an `address`, the blocks of this process find each other on any free port.
    `keys` and the tables in `more` are those of a site file.
    """
    settings = keys | dict(more or {})
    settings["receiver"] = [_receiver(name, at, degrees) for name, at in receivers.items()]
    for table, values in (
        ("band", {"sample_rate": sample_rate, "center_hz": center_hz}),
        ("link", {"address": address or PRIVATE}),
    ):
        settings[table] = values | settings.get(table, {})
    return Site(**settings)


def _receiver(name: str, at: Sequence[float] | Mapping[str, Any], degrees: bool) -> dict[str, Any]:
    if isinstance(at, Mapping):
        return {"name": name, **at}
    axes = ("lat", "lon") if degrees else ("x_m", "y_m")
    try:
        return {"name": name, **dict(zip(axes, at, strict=True))}
    except (TypeError, ValueError):
        raise SemsenseError(
            f"the site: the place of receiver '{name}' is ({', '.join(axes)}), not {at!r}"
        ) from None
