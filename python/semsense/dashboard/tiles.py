"""Which web-map tiles cover a site, and where each lies in its metres."""

import math
import re
from itertools import product

import numpy as np

from semsense.errors import SemsenseError
from semsense.geo import Origin
from semsense.site.layout import Bounds
from semsense.values import Line

_EQUATOR_M = 40_075_017


def tile_origin(template: str) -> str:
    """The scheme and host, for the page's content policy."""
    match = re.match(r"https?://[\w.-]+(:\d+)?(?=/)", template)
    if not (match and all(f"{{{key}}}" in template for key in "zxy")):
        raise SemsenseError("--tiles takes an address such as https://HOST/{z}/{x}/{y}.png")
    return match[0]


def tiles_for(template: str, origin: Origin, bounds_m: Bounds) -> list[Line]:
    span_m = max(high - low for low, high in bounds_m)
    zoom = min(
        max(math.floor(math.log2(5 * _EQUATOR_M * math.cos(math.radians(origin.lat)) / span_m)), 8),
        18,
    )
    count, middle = 2**zoom, origin.degrees(*np.mean(bounds_m, axis=1))
    column = math.floor((middle["lon"] + 180) / 360 * count)
    row = math.floor((1 - math.asinh(math.tan(math.radians(middle["lat"]))) / math.pi) / 2 * count)
    tiles = []
    for x, y in product(range(column - 4, column + 5), range(row - 3, row + 4)):
        corners = [
            (
                math.degrees(math.atan(math.sinh(math.pi * (1 - 2 * (y + step) / count)))),
                ((x + step) / count * 360) % 360 - 180,
            )
            for step in (0, 1)
        ]
        try:
            (left, top), (right, bottom) = origin.metres(np.array(corners), ["tile"] * 2).tolist()
        except ValueError:
            continue
        url = (
            template.replace("{z}", str(zoom)).replace("{x}", str(x % count)).replace("{y}", str(y))
        )
        tiles.append(
            {"source": url, "x": left, "y": top, "sizex": right - left, "sizey": top - bottom}
        )
    return tiles
