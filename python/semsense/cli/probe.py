"""`doctor` tries each radio in this program, since a driver can hang or crash.

Its arguments are SITE NAME [SECONDS]. Its last line is a `Delivery` as JSON, or what went wrong.
"""

import json
import sys
from dataclasses import asdict

from semsense.cli import prepare_process
from semsense.cli.compiling import announce_compiling, compiled_s
from semsense.doctor.delivery import measure
from semsense.errors import SemsenseError
from semsense.site import Site

if __name__ == "__main__":
    prepare_process()
    announce_compiling()
    path, name, *seconds = sys.argv[1:]
    try:
        delivery = measure(Site.load(path), name, compiled_s, *map(float, seconds))
    except SemsenseError as error:
        sys.exit(f"\n{error}")  # drivers leave lines unfinished
    print(f"\n{json.dumps(asdict(delivery))}")
