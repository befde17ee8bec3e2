"""Clips from radios, through keyed sockets: unasked, for an alert, and from the page."""

import re
from contextlib import closing
from functools import partial

import pytest
from gnuradio import semsense
from playwright.sync_api import expect

import support
from live.running import Running
from semsense.values import Result
from timing.repeater import CENTER_HZ, INPUT_HZ, RATE, Scene, miss_m

UNWATCHED = {"center_hz": CENTER_HZ, "sample_rate": RATE}


def running(folder, **changes):
    """Four radios play the over again and again. One sends datagrams."""
    link = {"address": support.free_address(), "keys": "keys", "deadline_s": 2}
    settings = Scene(ppm=[0] * 6).write(folder, link=link, radio={"gain_db": 20}, **changes)
    settings["receiver"] = settings["receiver"][:4]
    settings["receiver"][3]["datagrams"] = True
    for table in settings["receiver"]:
        table["source"] = f"soapy:driver=semtest,file={folder / table['source']}"
    site = support.keyed_site(support.write_site(folder, settings))
    return Running(site, partial(semsense.site_flowgraph, local=False))


def is_fixed(line):
    tracks = Result.from_dict(line).tracks
    return any(t.located_by == "time" and miss_m(t) < min(300, t.radius_m) for t in tracks)


@pytest.mark.usefixtures("radio_driver")
def test_an_alert_gets_clips_of_a_channel_that_is_not_watched(tmp_path):
    alert = [{"when": "unknown", "hold_s": 0}]
    with running(tmp_path, band=UNWATCHED, alert=alert, clips={"bytes_per_s": 8000}) as site:
        site.hear(1, is_fixed)
        assert not site.node.dropped["wrong key"]


@pytest.mark.usefixtures("radio_driver")
def test_the_page_asks_for_clips_and_plays_evidence(tmp_path, visit):
    band = UNWATCHED | {"watch": [CENTER_HZ + 12.5e3]}  # the repeater's output
    live = running(tmp_path, band=band, clips={"evidence": True}, history="kept.sqlite")
    with closing(live.node.serve("127.0.0.1:0")) as dashboard, live:
        page = visit(dashboard.url)
        page.get_by_role("button", name="Listen").last.click()
        page.wait_for_function("() => document.querySelector('#player').duration > 0.3")

        row = page.locator(
            "#emitters tbody tr", has_text=re.compile(f"{INPUT_HZ / 1e6:.2f}|445.969")
        )
        row.first.locator("td").first.click()
        facts = page.locator("#track-facts")
        expect(facts).to_contain_text("power")
        assert not any(map(is_fixed, live.lines))

        def timed():
            page.locator("#time-it").click()
            page.wait_for_timeout(1600)  # out of step with the over, which repeats every 2.6 s
            return any(map(is_fixed, live.lines))

        support.wait_for(timed)
        expect(facts).to_contain_text("time differences")
