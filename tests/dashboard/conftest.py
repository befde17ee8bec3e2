"""Fresh pages and one made-up history for all of the dashboard's tests."""

import shutil
from contextlib import ExitStack, closing

import pytest

from dashboard import pages
from history import made
from semsense.dashboard.board import Board
from semsense.dashboard.server import Dashboard


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("SEMSENSE_TOKEN", raising=False)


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
