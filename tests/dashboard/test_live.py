"""The demo in Chromium. These tests share one node, which the last restarts."""

import os
import pty
import re
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import support
from dashboard.pages import answer, ask, drag, middle


class Demo:
    def __init__(self, folder):
        self.environment = os.environ | {"TMPDIR": str(folder), "SEMSENSE_TOKEN": ""}
        self.out = folder / "lines.jsonl"

    def start(self, port=0):
        ours, terminal = pty.openpty()  # at a terminal it runs by the clock
        command = [
            *support.SEMSENSE,
            "demo",
            "--serve",
            str(port),
            "--out",
            self.out,
            "--overwrite",
        ]
        self.process = subprocess.Popen(command, stdout=terminal, env=self.environment)
        os.close(terminal)
        self.said = os.fdopen(ours)
        self.url = next(found[0] for line in self.said if (found := re.search(r"http:\S+", line)))

    def pin(self, cores):
        support.run(
            "taskset", "-acp", ",".join(map(str, cores)), self.process.pid
        ).check_returncode()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    demo = Demo(tmp_path_factory.mktemp("demo"))
    demo.start()
    yield demo
    demo.process.kill()
    demo.process.wait()


def test_the_town_is_busy_and_whole_however_slow_the_host(demo):
    cores = sorted(os.sched_getaffinity(0))
    demo.pin(cores[:1])
    support.wait_for(lambda: len(support.read_so_far(demo.out)) >= 50)
    demo.pin(cores)
    lines = support.read_so_far(demo.out)[20:50]
    assert {len(line["receivers"]) for line in lines} == {6}
    assert min(len(line["emitters"]) for line in lines) >= 10
    assert sum(bool(line.get("grants")) for line in lines) >= 25


def test_a_drag_and_a_selection_outlast_new_data_and_a_stuck_reader(visit, demo):
    with socket.create_connection(("127.0.0.1", urlsplit(demo.url).port)) as sluggard:
        sluggard.sendall(b"GET /leaflet.js HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" * 200)
        page = visit(demo.url)
        receiver = page.locator(".pin[title*=rx1]")
        x, y = middle(receiver)
        drag(page, middle(page.locator("#map")), (80, 0))
        expect(page.locator("#emitters")).to_contain_text(re.compile(r"4(49|50)\.\d{3}"))
        expect(page.locator("#map .truth .label").filter(has_text="m off").first).to_be_attached()
        selected = page.locator("#emitters td.place").first.evaluate(
            "cell => (getSelection().selectAllChildren(cell), cell.textContent)"
        )
        then_s = answer(demo.url)["time_s"]
        support.wait_for(lambda: answer(demo.url)["time_s"] > then_s + 1.5)
        expect(page.locator("#time")).not_to_have_value(page.locator("#time").input_value())
        page.keyboard.press("Control+c")
    assert re.match(r"-?\d", selected)
    assert page.evaluate("navigator.clipboard.readText()").strip() == selected
    assert middle(receiver) == pytest.approx((x + 80, y), abs=2)


def test_a_picked_receiver_shows_its_spectrum(visit, demo):
    page = visit(demo.url)
    page.locator("#receivers tbody tr", has_text="rx2").locator("td").first.click()
    expect(page.locator("#spectrum")).to_be_visible()
    support.wait_for(lambda: None not in answer(demo.url, "/spectrum?receiver=rx2")["levels_db"])
    levels = np.array(answer(demo.url, "/spectrum?receiver=rx2")["levels_db"], float)
    at = round((449.175e6 - 448.8e6) / 2.4e6 * len(levels))  # a station that is always on
    assert np.nanmax(levels[at - 5 : at + 5]) > np.nanquantile(levels, 0.3) + 3
    assert answer(demo.url, "/spectrum?receiver=rx1")["levels_db"] is None  # nobody had looked


def test_controls_are_the_servers_in_each_window_and_after_a_restart(visit, demo):
    page = visit(demo.url)
    row = page.locator("#receivers tbody tr", has_text="rx2")
    row.get_by_role("button").click()
    expect(row).to_contain_text(re.compile(r"switched off.*s ago"))
    page.locator("#loss input").fill("100")
    expect(page.locator("#summary")).to_contain_text("emitters unknown")
    expect(visit(demo.url).locator("#loss output")).to_have_text("100 %")
    metrics = ask(demo.url, "/metrics")[1]
    assert 'semsense_reports_total{receiver="rx1"}' in metrics
    assert "semsense_emitters" not in metrics

    demo.process.send_signal(signal.SIGINT)
    assert any("Count right" in line for line in demo.said) and demo.process.wait(60) == 0
    expect(page.locator("body.stale #status")).to_have_text("disconnected")
    demo.start(urlsplit(demo.url).port)
    expect(page.locator("#loss output")).to_have_text("0 %")
    expect(page.locator("#status")).to_have_text("live")
