"""`semsense doctor`."""

from itertools import chain
from pathlib import Path

import click

from semsense.cli import options
from semsense.cli.companion import is_registered


@options.command("site.toml north")
@options.path("site_file", required=False, metavar="[SITE]")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--test-alert", is_flag=True, help="send a test to each address of the site's alerts")
@options.file("--plot", metavar="F.png", help="draw the error to expect over the area")
@options.overwrite
def doctor(
    site_file: Path | None,
    names: tuple[str, ...],
    test_alert: bool,
    plot: Path | None,
    overwrite: bool,
) -> None:
    """Check this host, and a site's radios and link.

    Each NAME is a receiver on this host. With none, all of them are checked, and so is their layout.
    """
    if (test_alert or plot) and not site_file:
        raise click.UsageError(f"{'--plot' if plot else '--test-alert'} needs the site file")
    from semsense.doctor import host, placement, site, usb
    from semsense.files import check_format, check_target

    if plot:
        check_format(plot, ".png")
        check_target(plot, overwrite)
    failures = 0
    own = site.check(site_file, list(names), test_alert) if site_file else ()
    layout = placement.check(site_file, plot) if site_file and (plot or not names) else ()
    for finding in chain(
        host.gnuradio(is_registered), usb.check(), host.models(), host.clock(), own, layout
    ):
        print(
            f"{finding.state:5} {finding.what}"
            + f"\n      -> {finding.remedy}" * bool(finding.remedy),
            flush=True,
        )
        failures += finding.state == "FAIL"
    if failures:
        raise click.ClickException(f"{failures} of the checks failed")
