#!/usr/bin/env python
"""The share of intervals that come through SoapySDR's real RTL-SDR and HackRF modules.

The modules run over the stand-ins in hardware/test-radio. Run it with .venv's Python, after
`scripts/setup.sh dev`. It exits with 1 if any share is under 99 %.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import support
from live import air


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="for each rate; default: 60")
    seconds, good = parser.parse_args().seconds, True
    with tempfile.TemporaryDirectory() as libraries:
        os.environ.update(support.build_radios(Path(libraries)))
        for driver, rate in air.RADIOS:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["STAND_IN_RADIOS"] = folder
                site = support.write_site(
                    Path(folder), air.write_air(Path(folder), 1, driver, rate)
                )
                got = air.delivery(site, seconds)
            good &= got.delivered >= 0.99 * got.intervals
            print(
                f"{driver} at {rate / 1e6:5g} MS/s: {got.delivered / got.intervals:6.1%} of "
                f"{got.intervals}; {got.skipped} skipped, {got.late} late, {got.overflows} overflows",
                flush=True,
            )
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
