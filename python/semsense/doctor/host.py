"""What this host needs, whatever the site."""

import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from semsense.doctor.finding import NO_GNURADIO, Finding, run_briefly
from semsense.errors import SemsenseError
from semsense.models import Model, MonitorManifest
from semsense.site.receiver import profiles


def gnuradio(is_registered: Callable[[], bool]) -> Iterator[Finding]:
    """In another process: under the wrong numpy, importing GNU Radio can crash."""
    import numpy

    works, said = run_briefly(
        sys.executable, "-c", "from gnuradio import gr, blocks; print(gr.version())"
    )
    if not works and "numpy" in said.lower():
        other = "numpy<2" if numpy.__version__.startswith("2") else "numpy>=2"
        yield Finding(
            "FAIL",
            f"GNU Radio was not built for numpy {numpy.__version__}",
            f"pip install '{other}'",
        )
    elif not works or not said.lstrip("v").startswith("3.10"):
        yield Finding(
            "FAIL",
            f"GNU Radio {said} is not 3.10" if works else "GNU Radio is not found",
            NO_GNURADIO,
        )
    else:
        yield Finding("ok", f"GNU Radio {said}, with numpy {numpy.__version__}")
        yield from _companion(is_registered)
        yield from _drivers()


def _companion(is_registered: Callable[[], bool]) -> Iterator[Finding]:
    try:
        if is_registered():
            yield Finding("ok", "Companion finds the blocks")
        else:
            yield Finding("warn", "Companion does not find the blocks", "semsense register")
    except SemsenseError as error:
        yield Finding("warn", "no Companion", str(error))


def _drivers() -> Iterator[Finding]:
    """It lists modules, and not devices: asking for those makes some drivers search the network."""
    works, said = run_briefly(
        sys.executable, "-c", "import SoapySDR; print(*SoapySDR.listModules(), sep='\\n')"
    )
    names = sorted(
        {Path(path).stem.removeprefix("lib").removesuffix("Support") for path in said.splitlines()}
    )
    if not works:
        yield Finding(
            "warn",
            "SoapySDR for Python is missing, so radios will not work",
            "sudo apt install python3-soapysdr",
        )
    elif names:
        yield Finding("ok", f"SoapySDR drivers: {', '.join(names)}")
    else:
        yield Finding(
            "warn",
            "SoapySDR has no drivers",
            f"install your radio's; for an RTL-SDR, {profiles()['rtlsdr'].install}",
        )


def models() -> Iterator[Finding]:
    try:
        for name in ("field", "compact"):
            for part in ("encoder", "decoder"):
                Model(name, MonitorManifest).network(part)
        yield Finding("ok", "the models load, and match their hashes")
    except SemsenseError as error:
        yield Finding("FAIL", str(error), "install gr-semsense again")


def clock() -> Iterator[Finding]:
    asked = shutil.which("timedatectl") and run_briefly(
        "timedatectl", "show", "-p", "NTPSynchronized", "--value", seconds=5
    )
    if asked == (True, "yes"):
        yield Finding("ok", "the clock follows NTP")
    else:
        what = (
            "the clock does not follow NTP"
            if asked == (True, "no")
            else "whether the clock follows NTP is not known"
        )
        yield Finding("warn", what, "receivers on several hosts need it: apt install chrony")
