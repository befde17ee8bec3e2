"""`semsense fuse --from-log`, which needs no GNU Radio."""

from pathlib import Path

from tqdm import tqdm

from semsense.cli.options import Results
from semsense.errors import SemsenseError
from semsense.files import check_apart, when_exists
from semsense.fusion.interpreter import Interpreter
from semsense.fusion.node import BATCH_REPORTS
from semsense.fusion.output import Outputs
from semsense.fusion.report_log import read_log
from semsense.inputs import files_read
from semsense.site import Site


def fuse_log(log: Path, site: Site, wanted: Results) -> None:
    if wanted.log or wanted.serve:
        raise SemsenseError(
            "--from-log goes with neither --log nor --serve; `semsense view` shows the output"
        )
    check_apart((wanted.out, wanted.transmissions, wanted.geojson), (log, *files_read(site)))
    exists = when_exists(wanted.overwrite, wanted.append)
    outputs = Outputs(
        site, wanted.out or "-", wanted.transmissions or "", wanted.geojson or "", exists
    )
    interpreter = Interpreter(site)
    try:
        with tqdm(unit=" intervals", disable=None, leave=False) as bar:
            for batch in read_log(
                log, site, interpreter.known, max(1, BATCH_REPORTS // len(site.names))
            ):
                outputs.add(interpreter.results(batch))
                bar.update(len(batch))
    finally:
        outputs.close()
