"""`semsense fuse --from-log`, which needs no GNU Radio."""

import argparse

from tqdm import tqdm

from semsense.errors import SemsenseError
from semsense.files import check_apart, when_exists
from semsense.fusion.interpreter import Interpreter
from semsense.fusion.node import BATCH_REPORTS
from semsense.fusion.output import Outputs
from semsense.fusion.report_log import read_log
from semsense.inputs import files_read
from semsense.site import Site


def fuse_log(args: argparse.Namespace, site: Site) -> None:
    if args.log or args.serve:
        raise SemsenseError(
            "--from-log goes with neither --log nor --serve; `semsense view` shows the output"
        )
    check_apart((args.out, args.transmissions, args.geojson), (args.from_log, *files_read(site)))
    exists = when_exists(args.overwrite, args.append)
    outputs = Outputs(site, args.out or "-", args.transmissions or "", args.geojson or "", exists)
    interpreter = Interpreter(site)
    try:
        with tqdm(unit=" intervals", disable=None, leave=False) as bar:
            for batch in read_log(
                args.from_log, site, interpreter.known, max(1, BATCH_REPORTS // len(site.names))
            ):
                outputs.add(interpreter.results(batch))
                bar.update(len(batch))
    finally:
        outputs.close()
