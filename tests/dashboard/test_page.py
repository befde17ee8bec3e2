"""The dashboard, in Chromium and over plain HTTP."""

import contextlib
import http.client
import os
import pty
import re
import shutil
import signal
import socket
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import support
from semsense.cli import main
from semsense.dashboard import server
from semsense.dashboard.saved import SavedRun
from semsense.dashboard.server import Dashboard
from semsense.site import Site
from support import SEMSENSE, write_site

NASTY = "<b id=x>&amp;</b>"
TILES = "http://127.0.0.1:1/{z}/{x}/{y}.png"
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        options = [
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    settings = support.settings("synthetic:intervals=40", origin={"lat": 51.0, "lon": 0.0})
    settings["receiver"][0]["name"] = NASTY
    site = write_site(folder, settings)
    assert main(["run", str(site), "--out", str(folder / "out"), "--erasure", "0.2"]) == 0
    return SavedRun(Site.load(site), folder / "out")


def get(url, path="/state", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=30)
    connection.request(
        "GET", path, headers={key.replace("_", "-"): value for key, value in headers.items()}
    )
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_the_demo_obeys_its_controls_and_looks_stale_once_gone(page, spawn):
    ours, terminal = pty.openpty()  # at a terminal it runs by the clock
    demo = spawn(*SEMSENSE, "demo", "--receivers", "4", "--serve", "0", stdout=terminal)
    os.close(terminal)
    said = os.fdopen(ours)
    url = next(found[0] for line in said if (found := re.search(r"http://[\d.:/]+", line)))
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as sluggard:
        sluggard.sendall(
            b"GET /plotly.js HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" * 5
        )  # and never reads
        page.goto(url)
        expect(page.locator("#summary")).to_contain_text("4 of 4 receivers")
        expect(page.locator("#emitters")).to_contain_text("449.17")
        page.locator("#receivers tbody tr").nth(1).click()
        expect(page.locator("#summary")).to_contain_text("3 of 4 receivers")
    page.locator("#loss input").fill("100")
    expect(page.locator("#summary")).to_contain_text("emitters unknown")
    metrics = get(url, "/metrics")[1]
    assert (
        'semsense_reports_total{receiver="rx1"}' in metrics and "semsense_emitters" not in metrics
    )
    demo.send_signal(signal.SIGINT)
    assert any("Count right" in line for line in said) and demo.wait(60) == 0
    expect(page.locator("body.stale #status")).to_have_text("disconnected")


def test_a_saved_run_scrubs_fits_a_phone_and_keeps_names_as_text(page, saved):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 380, "height": 800})
    with contextlib.closing(Dashboard(saved, "0")) as dashboard:
        page.goto(dashboard.url)
        expect(page.locator("#receivers td").first).to_have_text(NASTY)
        expect(page.locator("#map .textpoint").get_by_text(NASTY)).to_be_visible()
        page.locator("#scrubber input").fill("0")
        expect(page.locator("#transmissions tbody tr")).to_have_count(
            len(saved.state(0)["transmissions"])
        )
    assert page.locator("#x").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert all(url.startswith(dashboard.url) for url in asked)


def test_tiles_are_asked_for_only_when_named(page, saved):
    asked = []
    page.route(
        "http://127.0.0.1:1/**", lambda route: asked.append(route.request.url) or route.abort()
    )
    with contextlib.closing(Dashboard(saved, "0", TILES)) as dashboard:
        page.goto(dashboard.url)
        expect(page.locator("#map-note")).to_contain_text("tiles from")
        page.wait_for_timeout(1000)
    assert "http://127.0.0.1:1/16/32769/21939.png" in asked


def test_other_hosts_and_origins_are_refused(saved):
    with contextlib.closing(Dashboard(saved, "0")) as dashboard:
        assert get(dashboard.url)[0] == 200
        for header in (
            {"Host": "example.org"},
            {"Origin": "http://example.org"},
            {"Sec_Fetch_Site": "cross-site"},
        ):
            assert get(dashboard.url, **header)[0] == 403
        assert get(dashboard.url, "/../server.py")[0] == 404


def test_beyond_loopback_everything_needs_the_token(saved, monkeypatch):
    monkeypatch.setattr(server, "is_loopback", lambda host: False)
    with contextlib.closing(Dashboard(saved, "0")) as dashboard:
        token = dashboard.url.partition("token=")[2]
        assert [
            get(dashboard.url, path)[0] for path in ("/", "/state", "/metrics", "/state?token=x")
        ] == [401] * 4
        assert get(dashboard.url, f"/?token={token}")[0] == 200
        assert get(dashboard.url, "/metrics", Authorization=f"Bearer {token}")[0] == 200
