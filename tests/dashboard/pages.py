"""A made-up run of 23 minutes, and ways to look at a page."""

import http.client
import json
import math
from itertools import combinations
from urllib.parse import parse_qsl, urlsplit

from history import made

START_S, LENGTH_S, OUTAGE_S = made.START_S, 1400, (200, 230)
STEADY, PILOT = 1, 2  # tracks
OVERS = [
    made.over(STEADY, 240, LENGTH_S, 449.5e6, at=(300, 700)),
    *(made.over(PILOT, s, s + 4, 450.1e6, at=(700, 300)) for s in range(10, LENGTH_S, 10)),
    made.over(3, 100, 160, 450.6e6, at=(500, 500), width_hz=100e3),
]
RUN = OVERS, LENGTH_S
PHONE = {"viewport": {"width": 380, "height": 760}, "has_touch": True, "is_mobile": True}


def site(**more):
    stations = [{"name": "Harbour pilot", "freq_hz": 450.1e6}]
    usual = {"interval_s": 0.5, "station": stations, "alert": [{"when": "unknown"}]}
    return made.site(**usual | more)


def heard(time_s):
    """rx4 dies 40 s before the end. For the last 100 s, rx3 loses 98 % of its reports."""
    if OUTAGE_S[0] <= time_s < OUTAGE_S[1]:
        return ()
    lossy = time_s > LENGTH_S - 100 and time_s % 25 != 24.5
    return ("rx1", "rx2", *["rx3"] * (not lossy), *["rx4"] * (time_s < LENGTH_S - 40))


def notes(time_s):
    return {"health": {"rx2": {"overflows": 900 * (time_s > 1000), "noise_db": -40.0}}}


def ask(url, path="/state", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)
    named = {key.replace("_", "-"): value for key, value in headers.items()}
    connection.request("POST" if body else "GET", path, body and json.dumps(body), named)
    response = connection.getresponse()
    return response.status, response.read().decode()


def answer(url, path="/state"):
    status, text = ask(url, path)
    assert status == 200, text
    return json.loads(text)


def chosen(page, key, below=math.inf):
    """A number from the page's address, once that has it."""

    def number(url):
        return float(dict(parse_qsl(urlsplit(url).fragment)).get(key, math.nan))

    page.wait_for_url(lambda url: number(url) < below, wait_until="commit")
    return number(page.url)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, by):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(start[0] + by[0], start[1] + by[1], steps=4)
    page.wait_for_timeout(150)  # or else a map glides on
    page.mouse.up()


def touch(page, *strokes):
    """Each finger's stroke is from one point to another."""
    session, steps = page.context.new_cdp_session(page), 8
    for step in range(steps + 1):
        points = [
            {"id": k, "x": x0 + (x1 - x0) * step / steps, "y": y0 + (y1 - y0) * step / steps}
            for k, ((x0, y0), (x1, y1)) in enumerate(strokes)
        ]
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def overlapping(locator):
    boxes = locator.evaluate_all("all => all.map(own => own.getBoundingClientRect().toJSON())")
    return [
        (a, b)
        for a, b in combinations(boxes, 2)
        if a["left"] < b["right"] and b["left"] < a["right"]
        if a["top"] < b["bottom"] and b["top"] < a["bottom"]
    ]
