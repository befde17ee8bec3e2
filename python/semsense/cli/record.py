"""`semsense record`."""

from pathlib import Path

import click

from semsense.cli import options


@options.command("site.toml take1 --seconds 10")
@options.site
@options.path("folder", metavar="DIR")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--seconds", type=options.POSITIVE, default=10.0)
@options.overwrite
def record(
    site_file: Path, folder: Path, names: tuple[str, ...], seconds: float, overwrite: bool
) -> None:
    """Record the site's radios as SigMF, for replay.

    Each NAME is a receiver. With none, all of them are recorded.
    """
    from semsense.cli.recorder import record_site
    from semsense.site import Site

    site = Site.load(site_file)
    record_site(site, folder, list(names or site.names), seconds, overwrite)
