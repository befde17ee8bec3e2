"""`semsense fuse --from-log`, which needs no GNU Radio."""

from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from semsense.cli.options import Results
from semsense.errors import SemsenseError
from semsense.files import check_apart, when_exists
from semsense.fusion.fuser import Fuser
from semsense.fusion.output import Outputs
from semsense.history.keeper import Keeper
from semsense.inputs import files_read
from semsense.site import Site


def fuse_log(log: Path, site: Site, wanted: Results) -> None:
    if wanted.log or wanted.serve:
        raise SemsenseError(
            "--from-log goes with neither --log nor --serve; `semsense view` shows the output"
        )
    check_apart(
        (wanted.out, wanted.transmissions, wanted.geojson, wanted.history), (log, *files_read(site))
    )
    exists = when_exists(wanted.overwrite, wanted.append)
    outputs = Outputs(
        site, wanted.out or "-", wanted.transmissions or "", wanted.geojson or "", exists
    )
    fuser = Fuser(site)
    # The site's own history belongs to its node, which may be running.
    with (
        closing(Keeper(site, fuser, wanted.history, past=True)) as keeper,
        closing(outputs),
        tqdm(unit=" intervals", disable=None, leave=False) as bar,
    ):
        fuser.count_from(outputs.last_number)
        for results in fuser.from_log(log):
            outputs.add(keeper.add(results))
            bar.update(len(results))
