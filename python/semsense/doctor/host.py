"""What this host needs, whatever the site."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from semsense.cli import NO_GNURADIO
from semsense.errors import SemsenseError
from semsense.models import Model, MonitorManifest
from semsense.site.receiver import profiles

_DVB = "dvb_usb_rtl28xxu"
_TOP = Path("/")


class Finding(NamedTuple):
    state: Literal["ok", "warn", "FAIL"]
    what: str
    remedy: str = ""


def run_briefly(*command: str, seconds: float = 30) -> tuple[bool, str]:
    """Whether it succeeded, and all that it said."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=seconds
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return done.returncode == 0, (done.stdout if done.returncode == 0 else done.stderr).strip()


def gnuradio() -> Iterator[Finding]:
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
        yield from _companion()
        yield from _drivers()


def _companion() -> Iterator[Finding]:
    from semsense.cli.companion import is_registered

    try:
        if is_registered():
            yield Finding("ok", "Companion finds the blocks")
        else:
            yield Finding("warn", "Companion does not find the blocks", "semsense register")
    except SemsenseError as error:
        yield Finding("warn", "no Companion", str(error))


def _drivers() -> Iterator[Finding]:
    """It lists modules, and not devices: asking for those makes some drivers search the network."""
    if not run_briefly(sys.executable, "-c", "from gnuradio import gr, soapy")[0]:
        yield Finding(
            "warn",
            "GNU Radio has no Soapy blocks, so radios will not work",
            "conda install -c conda-forge gnuradio-soapy",
        )
        return
    works, said = run_briefly(
        sys.executable, "-c", "import SoapySDR; print(*SoapySDR.listModules(), sep='\\n')"
    )
    names = sorted(
        {Path(path).stem.removeprefix("lib").removesuffix("Support") for path in said.splitlines()}
    )
    if not works:
        yield Finding("warn", "SoapySDR's drivers cannot be listed", "apt install python3-soapysdr")
    elif names:
        yield Finding("ok", f"SoapySDR drivers: {', '.join(names)}")
    else:
        yield Finding(
            "warn",
            "SoapySDR has no drivers",
            f"install your radio's, such as {profiles()['rtlsdr'].package}",
        )


def usb(top: Path = _TOP) -> Iterator[Finding]:
    known, found = (
        {usb_id: profile for profile in profiles().values() for usb_id in profile.usb},
        False,
    )
    for device in sorted((top / "sys/bus/usb/devices").glob("*/idVendor")):
        vendor, product, bus, number = (
            (device.parent / name).read_text().strip()
            for name in ("idVendor", "idProduct", "busnum", "devnum")
        )
        if not (profile := known.get(f"{vendor}:{product}")):
            continue
        found, node = True, top / f"dev/bus/usb/{int(bus):03}/{int(number):03}"
        if os.access(node, os.R_OK | os.W_OK):
            yield Finding("ok", f"{profile.title} at {node}")
        else:
            remedy = f"install {profile.package} for its udev rules, join the group plugdev, and replug it"
            yield Finding(
                "FAIL", f"{profile.title} at {node} cannot be opened by this user", remedy
            )
    if not found:
        yield Finding("ok", "no known radio on USB")
    if (top / "sys/module" / _DVB).exists():
        remedy = (
            f"echo 'blacklist {_DVB}' | sudo tee /etc/modprobe.d/rtlsdr.conf; sudo rmmod {_DVB}"
        )
        yield Finding(
            "warn", "the kernel's DVB driver is loaded, and takes RTL-SDRs for television", remedy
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
