"""Transmissions for map programs: a point for each, and a likely region for each of their tracks."""

import html
import json
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, tostring

from semsense.errors import SemsenseError
from semsense.fusion.output import COLLECTION, as_feature
from semsense.history.reader import History
from semsense.history.records import Query
from semsense.values import Line, moment_of

_KML = """<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>gr-semsense</name>
<Style id="own"><BalloonStyle><text>$[description]</text></BalloonStyle>
<LineStyle><color>ff0050d0</color></LineStyle><PolyStyle><color>400050d0</color></PolyStyle></Style>
"""
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def check_degrees(history: History, query: Query) -> None:
    if any(entry.lat is None for entry in history.each(query)):
        raise SemsenseError(
            "GeoJSON and KML need a site in latitude and longitude, or with an origin; "
            "some of these transmissions are only in metres, which .csv and .html can show"
        )


def _features(history: History, query: Query) -> Iterator[Line]:
    """Regions come first, so that points are drawn over them."""
    for record in history.tracks(query):
        track = record.track
        if polygons := history.region(track.id).lon_lat:
            about = {"kind": "region", "track": track.id, "station": track.station}
            about |= {"freq_hz": track.freq_hz, "radius_m": track.radius_m, "note": record.note}
            yield as_feature("MultiPolygon", polygons, about)
    for entry in history.each(query):
        about = {"kind": "transmission"} | entry.to_dict() | {"end": moment_of(entry.end_s)}
        yield as_feature("Point", (entry.lon, entry.lat), about)


def geojson(history: History, query: Query) -> Iterator[str]:
    yield COLLECTION
    for number, feature in enumerate(_features(history, query)):
        yield "," * bool(number) + json.dumps(feature) + "\n"
    yield "]}\n"


def kml(history: History, query: Query) -> Iterator[str]:
    yield _KML
    for feature in _features(history, query):
        yield _NOT_XML.sub(" ", tostring(_placemark(feature), "unicode")) + "\n"
    yield "</Document></kml>\n"


def _placemark(feature: Line) -> Element:
    about, shape, mark = feature["properties"], feature["geometry"], Element("Placemark")
    facts = {key: str(v) for key, v in about.items() if v not in (None, "") and key != "snr_db"}
    _add(mark, "name", about["station"] or f"track {about['track']}")
    # Viewers read a balloon as HTML, so the style shows only this, and not the name.
    _add(mark, "description", "<br>".join(html.escape(f"{k}: {v}") for k, v in facts.items()))
    if "start" in about:
        span = SubElement(mark, "TimeSpan")
        _add(span, "begin", about["start"])
        _add(span, "end", about["end"])
    _add(mark, "styleUrl", "#own")
    data = SubElement(mark, "ExtendedData")
    for key, value in facts.items():
        _add(SubElement(data, "Data", name=key), "value", value)
    if shape["type"] == "Point":
        _add(mark, "Point/coordinates", "{},{}".format(*shape["coordinates"]))
        return mark
    parts = SubElement(mark, "MultiGeometry")
    for rings in shape["coordinates"]:
        polygon = SubElement(parts, "Polygon")
        for number, ring in enumerate(rings):
            side = "innerBoundaryIs" if number else "outerBoundaryIs"
            corners = " ".join(f"{lon},{lat}" for lon, lat in ring)
            _add(polygon, f"{side}/LinearRing/coordinates", corners)
    return mark


def _add(parent: Element, path: str, text: str) -> None:
    for tag in path.split("/"):
        parent = SubElement(parent, tag)
    parent.text = text
