"""Sweeping through the real RTL-SDR and HackRF modules, over pretended dongles that take time to tune."""

import json
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from gnuradio import semsense
from playwright.sync_api import expect

import support
from live import air
from live.running import Running
from semsense import replay
from semsense.receiver.following import Follower
from semsense.site import Site
from semsense.sweep import Timeline
from sweep import scene
from sweep.scene import Sender

LOUD = Sender(145.05e6, snr_db=30)


def plugged(folder, driver, count, senders, tunings=(), **more):
    settings = scene.settings(**more)
    settings["receiver"] = settings["receiver"][:count]
    site, rng = Site.model_validate(settings), np.random.default_rng(0)
    rate = site.band.sample_rate
    for r, table in enumerate(settings["receiver"]):
        name = table["name"]
        table["source"] = air.plug(
            folder, name, f"{r + 1:0{32 if driver == 'hackrf' else 8}}", driver
        )
        hear = partial(
            scene.heard, r, senders=senders, rng=rng, samples=round(0.23 * rate), rate=rate
        )
        hear(1e9).tofile(folder / f"{name}.cf32")
        for center_hz in (*(step.center_hz for step in site.sweep.steps), *tunings):
            hear(center_hz).tofile(folder / f"{name}.{center_hz / 1e3:.0f}.cf32")
    return support.write_site(folder, settings)


def strays(lines, senders):
    """Emitters at the loud one's offset, in a step that does not have it."""
    return [
        (line["interval"], emitter)
        for line in lines
        for emitter in line["emitters"] or ()
        if all(abs(emitter["freq_hz"] - own.freq_hz) > 20e3 for own in senders)
        if max(filter(None, emitter["snr_db"]), default=0) > 3
    ]


def test_no_emitter_strays_into_another_step_in_a_thousand_retunes(bus, spawn):
    """Three RTL-SDRs and a HackRF, each a site of its own, so that no receiver can hide another's slip."""
    outputs = []
    for k, driver in enumerate(["rtlsdr", "rtlsdr", "rtlsdr", "hackrf"]):
        (folder := bus / str(k)).mkdir()
        band = (
            {"sweep_hz": [[144.4e6, 146e6], [433e6, 434e6]], "sample_rate": 2e6} if k == 3 else {}
        )
        site = plugged(folder, driver, 1, [LOUD], band=band, link={"deadline_s": 2})
        outputs.append(folder / "out.jsonl")
        spawn(
            *air.FIRST,
            "env",
            f"STAND_IN_RADIOS={folder}",
            *support.SEMSENSE,
            "run",
            site,
            "--out",
            outputs[-1],
        )

    def heard():
        time.sleep(1)
        return [[line for line in support.read_so_far(out) if line["receivers"]] for out in outputs]

    support.wait_for(lambda: sum(sizes := list(map(len, heard()))) > 1000 and min(sizes) > 100, 400)
    for lines in heard():
        assert not strays(lines, [LOUD])
        there = [
            line
            for line in lines
            if line["sweep"]["heard_hz"][0] < LOUD.freq_hz < line["sweep"]["heard_hz"][1]
        ]
        assert np.mean([bool(line["emitters"]) for line in there]) > 0.95


def test_a_recording_of_a_sweep_replays(bus):
    site = plugged(bus, "rtlsdr", 2, [LOUD])
    support.semsense("record", site, bus / "take", "--seconds", "3")
    captures = json.loads((bus / "take/rx0.sigmf-meta").read_text())["captures"]
    assert len({capture["core:frequency"] for capture in captures}) == 3
    lines = [result.to_dict() for result in replay(bus / "take/site.toml")]
    assert not strays(lines, [LOUD])
    assert [round(track["freq_hz"], -4) for track in lines[-1]["tracks"]] == [LOUD.freq_hz]


def test_the_page_holds_and_retunes_every_receiver_over_a_keyed_link(bus, visit):
    wider, later = [[145e6, 147e6], [433e6, 434e6]], Sender(146.15e6)
    link = {"address": support.free_address(), "keys": "keys", "deadline_s": 2}
    path = plugged(bus, "rtlsdr", 3, [LOUD, later], [146.1e6], band={"allow_hz": wider}, link=link)
    site = support.keyed_site(path)
    live = Running(site, partial(semsense.site_flowgraph, local=False))

    def hears(sender):
        return lambda line: (
            len(line["receivers"]) == 3
            and any(abs(e["freq_hz"] - sender.freq_hz) < 5e3 for e in line["emitters"])
        )

    with closing(live.node.serve("127.0.0.1:0")) as dashboard, live:
        page = visit(dashboard.url)
        page.locator("#emitters tbody td").first.click()
        page.get_by_role("button", name="Hold", exact=True).click()
        expect(page.locator("#sweep-note")).to_contain_text("Held on 145.0")
        live.hear(6, lambda line: hears(LOUD)(line) and line["sweep"]["revisit_s"] == 0.1)

        page.get_by_text("Retune all receivers").click()
        page.get_by_label("Hold on").fill("")
        page.get_by_label("Ranges").fill("150-151")
        page.get_by_role("button", name="Retune", exact=True).click()
        expect(page.locator("#notice")).to_contain_text("allow_hz")
        page.get_by_label("Ranges").fill("146.0-146.2")
        page.get_by_role("button", name="Retune", exact=True).click()
        live.hear(6, hears(later))
        expect(page.locator("#ranges")).to_have_text("146-146.2 MHz")
    assert not strays(live.lines, [LOUD, later])


@pytest.mark.parametrize(
    ("link", "ranges", "refusal"),
    [
        ({}, ((145.0e6, 145.2e6),), None),
        ({}, ((145.0e6, 146e6),), "does not allow"),
        ({"address": "tcp://192.0.2.1:5599"}, ((145.0e6, 145.2e6),), None),
        (
            {"address": "tcp://192.0.2.1:5599", "unencrypted": True},
            ((145.0e6, 145.2e6),),
            "no keys",
        ),
    ],
)
def test_a_receiver_follows_only_what_it_can_trust_and_its_file_allows(
    link, ranges, refusal, caplog
):
    site = Site.model_validate(scene.settings(link=link))
    timeline, asked = Timeline(site.sweep), site.sweep.changed(ranges, (), None)
    Follower(site, "rx0", timeline).hear(asked.pack(500))
    assert timeline.sweep_at(499) == site.sweep
    assert timeline.sweep_at(500) == (site.sweep if refusal else asked)
    assert (refusal or "") in caplog.text
