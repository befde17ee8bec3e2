"""Results made by hand, and servers on loopback that take alerts."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

import support
from semsense.fusion.fuser import Fuser
from semsense.history import History
from semsense.history.keeper import Keeper
from semsense.locating.placer import mapped
from semsense.simulate.site import field_site
from semsense.site import Site
from semsense.values import Emitter, Place, Result, Track, moment_of

START_S = 1_800_000_000  # 2027-01-15T08:00Z
CHANNEL_HZ = 450.1e6
NAMES = "rx1", "rx2", "rx3", "rx4"


def settings(**more):
    own = field_site(support.SQUARE, "") | {"origin": {"lat": 51.5, "lon": 0.0}, "mode": "replay"}
    return own | more


def site(**more):
    return Site.model_validate(settings(**more))


def over(track, start_s, end_s, freq_hz=CHANNEL_HZ, at=(300, 300), snr_db=None, **more):
    """By default its levels suit its place, with shadows of its own."""
    distances_km = np.linalg.norm(support.SQUARE - at, axis=1) / 1e3
    shadows_db = np.roll([4, -4, 1, -1], track)
    snr_db = snr_db or tuple((20 - 30 * np.log10(distances_km) + shadows_db).round(1).tolist())
    return dict(id=track, on=(start_s, end_s), freq_hz=freq_hz, at=at, snr_db=snr_db, **more)


def results(own, overs, until_s, since_s=0, heard=lambda time_s: NAMES, notes=lambda time_s: {}):
    """Times are from START_S."""
    step_s, tracks = own.interval_s, {}
    for k in range(round(since_s / step_s), round(until_s / step_s)):
        time_s, emitters = round(k * step_s, 6), []
        time, names = moment_of(START_S + time_s), tuple(heard(time_s))
        on = [o for o in overs if names and o["on"][0] <= time_s < o["on"][1]]
        for o in on:
            shared = vars(mapped(Place(*o["at"], o.get("radius_m", 200), False), own.origin))
            shared = shared | {"freq_hz": o["freq_hz"], "bandwidth_hz": o.get("width_hz", 11e3)}
            before = tracks.get(o["id"])
            tracks[o["id"]] = Track(
                **shared,
                id=o["id"],
                first_seen=before.first_seen if before else time,
                last_seen=time,
                intervals=before.intervals + 1 if before else 1,
            )
            levels = tuple(o["snr_db"][NAMES.index(name)] for name in names)
            emitters.append(Emitter(**shared, track=o["id"], snr_db=levels))
        active = {o["id"] for o in on}
        listed = tuple(
            Track(**vars(t) | {"active": t.id in active if names else None})
            for t in tracks.values()
        )
        interval, sizes = round(START_S / step_s) + k, (50,) * len(names)
        found = tuple(emitters) if names else None
        yield Result(interval, time, names, sizes, False, found, listed, notes(time_s))


def keep(path, own, *args, **more):
    """One run of a node, and its history."""
    fuser = Fuser(own)
    with closing(Keeper(own, fuser, path)) as keeper:
        for result in results(own, *args, **more):
            fuser.count_from(max((track.id for track in result.tracks), default=0))
            keeper.add([fuser.namer.name(result)])
    return path and History(path)


class Hook(ThreadingHTTPServer):
    """Answers with each of `statuses` in turn, and then with 200. While `free` is clear, it hangs."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bodies, self.statuses, self.free = [], [], threading.Event()
        self.free.set()
        self.url = f"http://127.0.0.1:{self.server_port}/hook/s3cret"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def states(self):
        return [body["state"] for body in self.bodies]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.free.wait()
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200:
            self.server.bodies.append(body)
        self.send_response_only(status)
        self.end_headers()
