import ctypes
import os
import shutil
import subprocess
from contextlib import ExitStack

import hypothesis
import pytest
import tomlkit

import support
from semsense.simulate.files import write_site

PAGE_PATIENCE_MS = 90_000

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A folder as `semsense simulate` writes it. Tests must not change it."""
    folder = tmp_path_factory.mktemp("simulated")
    write_site(folder, seed=5, receivers=4, intervals=70)
    return folder


@pytest.fixture
def values(simulated):
    """The simulated site's settings, to be written elsewhere."""
    values = tomlkit.parse((simulated / "site.toml").read_text()).unwrap()
    for receiver in values["receiver"]:
        receiver["source"] = str(simulated / receiver["source"])
    return values | {"link": {"address": support.free_address()}}


@pytest.fixture(scope="session")
def radio_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    os.environ.update(support.build_radios(folder))
    for library in folder.glob("lib*"):
        ctypes.CDLL(library)  # this process read LD_LIBRARY_PATH when it started


@pytest.fixture
def bus(radio_driver, tmp_path, monkeypatch):
    """The folder in which `air.plug` attaches dongles, for the real SoapySDR modules to find."""
    monkeypatch.setenv("STAND_IN_RADIOS", str(tmp_path))
    return tmp_path


@pytest.fixture
def spawn():
    """Starts processes, and ends those that a test leaves behind."""
    started = []

    def start(*command, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(list(map(str, command)), **pipes | options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def browser():
    """Closed after each module, since its event loop would block any other in this thread."""
    from playwright.sync_api import expect, sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PAGE_PATIENCE_MS)
    options = [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)


@pytest.fixture
def visit(browser):
    """Opens a fresh page, in which no script may fail."""
    errors = []
    with ExitStack() as stack:

        def open_page(url, **options):
            usual = {"viewport": {"width": 1400, "height": 1000}, "ignore_https_errors": True}
            context = stack.enter_context(browser.new_context(**usual | options))
            context.grant_permissions(["clipboard-read"])
            context.set_default_timeout(PAGE_PATIENCE_MS)
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error.stack))
            page.goto(url)
            return page

        yield open_page
    assert not errors
