"""`semsense view`."""

import contextlib
import threading
from pathlib import Path

import click

from semsense.cli import options


@options.command("site.toml a.jsonl")
@options.site
@options.path("output")
@click.option(
    "--serve", default="127.0.0.1", metavar="[HOST:]PORT", help="with no port, a free one"
)
@options.tiles
def view(site_file: Path, output: Path, serve: str, tiles: str) -> None:
    """Open a saved run in the dashboard."""
    from semsense.dashboard.saved import SavedRun
    from semsense.dashboard.server import Dashboard
    from semsense.site import Site

    dashboard = Dashboard(SavedRun(Site.load(site_file), output), serve, tiles)
    print(f"The run is at {dashboard.url}; Ctrl-C ends this.", flush=True)
    with contextlib.closing(dashboard), contextlib.suppress(KeyboardInterrupt):
        threading.Event().wait()
