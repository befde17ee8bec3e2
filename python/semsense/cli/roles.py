"""`semsense run`, `receive` and `fuse`."""

import argparse
import logging
import sys

from gnuradio import semsense
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from semsense.errors import SemsenseError
from semsense.fusion.output import Line, describe
from semsense.site import Site

log = logging.getLogger(__name__)


def run(args: argparse.Namespace) -> None:
    site = Site.load(args.site)
    _fuse(args, site, site.names, args.erasure)


def fuse(args: argparse.Namespace) -> None:
    _fuse(args, Site.load(args.site), [], 0)


def receive(args: argparse.Namespace) -> None:
    flowgraph = semsense.site_flowgraph(args.site, None, [args.name], args.erasure)
    play(flowgraph)
    log.info("sent %d reports", flowgraph.receivers[0].sent)


def play(flowgraph: semsense.site_flowgraph, rows: list[str] | None = None) -> None:
    """Run with a progress bar on a terminal, printing above it whatever is put into `rows`."""
    hidden = None if flowgraph.samples else True
    with (
        tqdm(
            total=flowgraph.samples, unit="S", unit_scale=True, leave=False, disable=hidden
        ) as bar,
        logging_redirect_tqdm(),
    ):

        def tick() -> None:
            if rows and (count := len(rows)):
                tqdm.write("\n".join(rows[:count]))
                del rows[:count]
            bar.update(flowgraph.played - bar.n)

        try:
            semsense.run(flowgraph, tick)
        finally:
            tick()


def _fuse(args: argparse.Namespace, site: Site, names: list[str], erasure: float) -> None:
    terminal = sys.stdout.isatty()
    out = args.out or ("" if terminal else "-")
    if args.out and args.out.suffix.lower() in (".toml", ".sigmf-meta", ".sigmf-data"):
        raise SemsenseError(f"{args.out} is named like an input; write the output to a .jsonl file")
    node = semsense.fusion(site, out, args.overwrite)
    rows: list[str] = []

    def show(lines: list[Line]) -> None:
        # With a file to hold everything, the terminal shows only what a reader can follow.
        if not (out and rows):
            rows.extend(
                describe(line, len(site.receivers)) for line in (lines[-1:] if out else lines)
            )

    if terminal and str(out) != "-":
        node.listeners.append(show)
    flowgraph = semsense.site_flowgraph(site, node, names, erasure)
    if not names:
        log.info("listening at %s", flowgraph.address)
    play(flowgraph, rows)
    if args.out and str(args.out) != "-":
        log.info("wrote %d intervals to %s", node.intervals, args.out)
