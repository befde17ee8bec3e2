"""`semsense doctor`."""

import argparse
from itertools import chain

from semsense.cli.companion import is_registered
from semsense.doctor import host, site, usb
from semsense.errors import SemsenseError


def run(args: argparse.Namespace) -> None:
    failures = 0
    own = site.check(args.site, args.names) if args.site else ()
    for finding in chain(
        host.gnuradio(is_registered), usb.check(), host.models(), host.clock(), own
    ):
        print(
            f"{finding.state:5} {finding.what}"
            + f"\n      -> {finding.remedy}" * bool(finding.remedy),
            flush=True,
        )
        failures += finding.state == "FAIL"
    if failures:
        raise SemsenseError(f"{failures} of the checks failed")
