"""`semsense run`, `receive` and `fuse`."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semsense.cli import options

if TYPE_CHECKING:
    from semsense.site import Site
    from semsense.values import Result


log = logging.getLogger(__name__)


@options.command("site.toml --out a.jsonl --serve")
@options.site
@options.erasure
@options.results
def run(site_file: Path, erasure: float, **outputs: Any) -> None:
    """Run every receiver and the fusion node here."""
    from semsense.site import Site

    wanted, site = options.Results(**outputs), Site.load(site_file)
    _fuse(wanted, site, site.names, erasure)


@options.command("site.toml --out a.jsonl --log reports.log")
@options.site
@options.results
@options.file("--from-log", metavar="LOG", help="fuse logged reports instead of listening")
def fuse(site_file: Path, from_log: Path | None, **outputs: Any) -> None:
    """Run the fusion node."""
    from semsense.site import Site

    wanted, site = options.Results(**outputs), Site.load(site_file)
    if from_log:
        from semsense.cli.from_log import fuse_log

        fuse_log(from_log, site, wanted)
    else:
        _fuse(wanted, site, [], 0)


@options.command("site.toml north")
@options.site
@click.argument("name")
@options.erasure
def receive(site_file: Path, name: str, erasure: float) -> None:
    """Run one receiver."""
    from gnuradio import semsense

    from semsense.errors import DriverStuck

    flowgraph = semsense.site_flowgraph(site_file, None, [name], erasure)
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
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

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


def fusion_block(wanted: options.Results, site: Site, out: Path | str) -> Any:
    from gnuradio import semsense

    if wanted.out and wanted.out.suffix.lower() in (".toml", ".sigmf-meta", ".sigmf-data"):
        raise click.ClickException(
            f"{wanted.out} is named like an input; write the output to a .jsonl file"
        )
    files = wanted.transmissions or "", wanted.geojson or "", wanted.log or ""
    return semsense.fusion(
        site, out, wanted.overwrite, False, *files, wanted.append, history=wanted.history or ""
    )


def _fuse(wanted: options.Results, site: Site, names: list[str], erasure: float) -> None:
    from gnuradio import semsense

    from semsense.cli.workers import Workers
    from semsense.fusion.text import describe

    terminal = sys.stdout.isatty()
    out = wanted.out or ("" if terminal else "-")
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(site, names, erasure))
        node = fusion_block(wanted, site, out)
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
        if wanted.serve:
            log.info("the dashboard is at %s", node.serve(wanted.serve, wanted.tiles).url)
        if not names:
            log.info("listening at %s", flowgraph.address)
        workers.start(flowgraph.address)
        play(flowgraph, rows, workers.check)
    if wanted.out and str(wanted.out) != "-":
        log.info("wrote %d intervals to %s", node.intervals, wanted.out)
