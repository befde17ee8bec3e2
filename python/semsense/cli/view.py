"""`semsense view`."""

import argparse
import contextlib
import threading

from semsense.dashboard.saved import SavedRun
from semsense.dashboard.server import Dashboard
from semsense.site import Site


def run(args: argparse.Namespace) -> None:
    dashboard = Dashboard(SavedRun(Site.load(args.site), args.output), args.serve, args.tiles)
    print(f"The run is at {dashboard.url}; Ctrl-C ends this.", flush=True)
    with contextlib.closing(dashboard), contextlib.suppress(KeyboardInterrupt):
        threading.Event().wait()
