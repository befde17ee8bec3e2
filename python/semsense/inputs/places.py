"""Where a site's receivers stand, by its settings or by their recordings."""

from semsense.errors import SemsenseError
from semsense.recordings.sigmf_files import read_lat_lon
from semsense.site import Site
from semsense.site.layout import Layout, Pair


def lat_lons(site: Site) -> dict[int, Pair]:
    """Of the receivers that are placed in degrees."""
    if "lat_lons" not in site.memo:
        found = site.stated_lat_lons
        for number, r in enumerate(site.receivers):
            unplaced = r.x_m is None and number not in found
            if unplaced and r.recorded and (place := read_lat_lon(site.path(r.source or ""))):
                found[number] = place
        site.memo["lat_lons"] = dict(sorted(found.items()))
    return site.memo["lat_lons"]


def lay_out(site: Site) -> Layout:
    return site.layout(lat_lons(site))


def require_positions(site: Site, names: list[str]) -> None:
    for name, placed in zip(site.names, lay_out(site).placed, strict=True):
        if not placed and name in names:
            raise SemsenseError(
                f"receiver '{name}' has no position; give x_m and y_m, or lat and lon"
            )
