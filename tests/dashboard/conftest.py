"""Fresh pages and one made-up history for all of the dashboard's tests."""

import shutil
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from dashboard import pages
from history import made
from semsense.dashboard.board import Board
from semsense.dashboard.server import Dashboard

expect.set_options(timeout=60_000)


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("SEMSENSE_TOKEN", raising=False)


@pytest.fixture
def visit(browser):
    """Opens a fresh page, in which no script may fail."""
    errors = []
    with ExitStack() as stack:

        def open_page(url, **options):
            usual = {"viewport": {"width": 1400, "height": 1000}, "ignore_https_errors": True}
            context = stack.enter_context(browser.new_context(**usual | options))
            context.grant_permissions(["clipboard-read"])
            context.set_default_timeout(60_000)
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error.stack))
            page.goto(url)
            return page

        yield open_page
    assert not errors


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda board, tiles="": stack.enter_context(closing(Dashboard(board, "0", tiles))).url


@pytest.fixture(scope="package")
def kept(tmp_path_factory):
    path = tmp_path_factory.mktemp("kept") / "history.sqlite"
    made.keep(path, pages.site(), *pages.RUN, heard=pages.heard, notes=pages.notes)
    return path


@pytest.fixture
def board(kept, tmp_path):
    return Board(shutil.copy(kept, tmp_path))
