"""Whether a site's stations, history and alerts will work on the fusion node's host."""

import os
import shutil
import time
from collections.abc import Iterator

from semsense.doctor.finding import Finding
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.naming import Namer, stations_in_band
from semsense.history import Alert, History
from semsense.history.endpoints import Undelivered, endpoints
from semsense.history.rules import Message, Rules
from semsense.inputs.stations import stations_of
from semsense.site import Site

_TEST = "This is a test from semsense doctor; nothing has happened"


def stations(site: Site) -> Iterator[Finding]:
    Namer(site, Knowledge(site))
    if listed := stations_of(site):
        heard = stations_in_band(site)
        placed = sum(own.lat is not None or own.x_m is not None for own in heard)
        what = (
            f"{len(heard)} of {len(listed)} known stations are in the band, {placed} with a place"
        )
        yield Finding("ok", what) if heard else Finding("warn", what, "check their frequencies")


def history(site: Site) -> Iterator[Finding]:
    if not (path := site.history_file):
        return
    if path.is_file() and path.stat().st_size:
        History(path)
    if not os.access(path.parent, os.W_OK):
        remedy = "name a folder that exists and that the node's user may write, or give --history"
        yield Finding("warn", f"this user cannot write the history {path}", remedy)
        return
    room_mb = (shutil.disk_usage(path.parent).free + (path.exists() and path.stat().st_size)) / 1e6
    if room_mb < site.retention.size_mb:
        what = (
            f"the history may grow to {site.retention.size_mb:g} MB, and has room for {room_mb:.0f}"
        )
        yield Finding("warn", what, "lower size_mb under [retention]")
    else:
        yield Finding("ok", f"the history {path} has room")


def alerts(site: Site, send: bool) -> Iterator[Finding]:
    Rules(site, Knowledge(site).origin)
    found = [(rule, own) for rule in site.alerts for own in endpoints(site, rule)]
    if send and not found:
        yield Finding(
            "FAIL", "there is nowhere to send a test", "give an [[alert]] a notify address"
        )
    for rule, endpoint in found:
        if not send:
            yield Finding("ok", f"{endpoint.label} is understood; --test-alert tries it")
            continue
        alert = Alert(0, rule.title, "test", time.time(), None, _TEST, None, None, None)
        try:
            endpoint.send(Message(alert, {}).to_dict())
        except Undelivered as reason:
            yield Finding("FAIL", f"{endpoint.label} took no test: {reason}")
        else:
            yield Finding("ok", f"{endpoint.label} took a test")
