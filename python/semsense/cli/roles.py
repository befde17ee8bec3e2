"""`semsense run`, `receive` and `fuse`."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from semsense.errors import DriverStuck, SemsenseError
from semsense.site import Site
from semsense.values import Result

log = logging.getLogger(__name__)


def run(args: argparse.Namespace) -> None:
    site = Site.load(args.site)
    _fuse(args, site, site.names, args.erasure)


def fuse(args: argparse.Namespace) -> None:
    if args.from_log:
        from semsense.cli.from_log import fuse_log

        fuse_log(args, Site.load(args.site))
    else:
        _fuse(args, Site.load(args.site), [], 0)


def receive(args: argparse.Namespace) -> None:
    from gnuradio import semsense

    flowgraph = semsense.site_flowgraph(args.site, None, [args.name], args.erasure)
    try:
        play(flowgraph)
    except DriverStuck as error:
        log.warning("%s; starting again", error)
        os.execv(sys.executable, sys.orig_argv)
    log.info("sent %d reports", flowgraph.receivers[0].sent)


def play(
    flowgraph: Any, rows: list[str] | None = None, elsewhere: Callable[[], int] = lambda: 0
) -> None:
    """Run with a progress bar on a terminal, printing above it whatever is put into `rows`.

    `elsewhere` gives the samples that other processes have played, or raises.
    """
    from gnuradio import semsense

    hidden = None if flowgraph.samples else True
    with (
        tqdm(
            total=flowgraph.samples, unit="S", unit_scale=True, leave=False, disable=hidden
        ) as bar,
        logging_redirect_tqdm(),
    ):

        def show() -> None:
            if rows and (count := len(rows)):
                tqdm.write("\n".join(rows[:count]))
                del rows[:count]

        def tick() -> None:
            show()
            bar.update(flowgraph.played + elsewhere() - bar.n)

        try:
            semsense.run(flowgraph, tick)
        finally:
            show()


def fusion_block(args: argparse.Namespace, site: Site, out: Path | str) -> Any:
    from gnuradio import semsense

    if args.out and args.out.suffix.lower() in (".toml", ".sigmf-meta", ".sigmf-data"):
        raise SemsenseError(f"{args.out} is named like an input; write the output to a .jsonl file")
    files = args.transmissions or "", args.geojson or "", args.log or ""
    return semsense.fusion(site, out, args.overwrite, False, *files, args.append)


def _fuse(args: argparse.Namespace, site: Site, names: list[str], erasure: float) -> None:
    from gnuradio import semsense

    from semsense.cli.workers import Workers
    from semsense.fusion.text import describe

    terminal = sys.stdout.isatty()
    out = args.out or ("" if terminal else "-")
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(site, names, erasure))
        node = fusion_block(args, site, out)
        rows: list[str] = []

        def show(results: list[Result]) -> None:
            # With a file to hold everything, the terminal shows only what a reader can follow.
            if not (out and rows):
                rows.extend(
                    describe(r, len(site.receivers)) for r in (results[-1:] if out else results)
                )

        if terminal and str(out) != "-":
            node.listeners.append(show)
        flowgraph = semsense.site_flowgraph(site, node, workers.kept, erasure, local=bool(names))
        if args.serve:
            log.info("the dashboard is at %s", node.serve(args.serve, args.tiles).url)
        if not names:
            log.info("listening at %s", flowgraph.address)
        workers.start(flowgraph.address)
        play(flowgraph, rows, workers.check)
    if args.out and str(args.out) != "-":
        log.info("wrote %d intervals to %s", node.intervals, args.out)
