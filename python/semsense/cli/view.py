"""`semsense view`."""

import contextlib
import time
from pathlib import Path

import click

from semsense.cli import options


@options.command("history.sqlite")
@options.path("first", metavar="HISTORY|SITE")
@options.path("second", metavar="[OUTPUT]", required=False)
@click.option(
    "--serve", default="127.0.0.1", metavar="[HOST:]PORT", help="with no port, a free one"
)
@options.tiles
def view(first: Path, second: Path | None, serve: str, tiles: str) -> None:
    """Open a history or a saved run in the dashboard.

    A site alone opens its history. With the JSON Lines of --out after it, it opens that run.
    """
    from semsense.dashboard.board import Board
    from semsense.dashboard.saved import SavedRun
    from semsense.dashboard.server import Dashboard
    from semsense.history.writer import SUFFIXES
    from semsense.site import Site

    with contextlib.ExitStack() as stack:
        last = second or first
        if last.suffix.lower() in SUFFIXES:
            board = Board(last)
        elif second:
            board = stack.enter_context(contextlib.closing(SavedRun(Site.load(first), second)))
        elif first.suffix.lower() == ".toml" and (kept := Site.load(first).history_file):
            board = Board(kept)
        else:
            raise click.UsageError(
                "give a history, a site that keeps one, or a site and its output"
            )
        dashboard = stack.enter_context(contextlib.closing(Dashboard(board, serve, tiles)))
        print(f"The run is at {dashboard.url}\nCtrl-C ends this.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            while True:  # a signal that lands on another thread would not end one long wait
                time.sleep(0.2)
