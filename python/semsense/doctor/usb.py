"""The radios on this host's USB, and what stands between each and a receiver."""

import grp
import os
import stat
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from semsense.doctor.finding import Finding, run_briefly
from semsense.receiver import devices
from semsense.site.receiver import profiles

_DVB = "dvb_usb_rtl28xxu"
_TOP = Path("/")
_B2XX_FIRMWARE = "usrp_b200_fw.hex"


def check(top: Path = _TOP) -> Iterator[Finding]:
    drivers = {usb_id: driver for driver, profile in profiles().items() for usb_id in profile.usb}
    attached: list[tuple[str, Path]] = []
    for device in sorted(path.parent for path in top.glob("sys/bus/usb/devices/*/idVendor")):
        if driver := drivers.get(f"{_read(device, 'idVendor')}:{_read(device, 'idProduct')}"):
            attached.append((driver, device))
            yield _access(top, device, profiles()[driver].title)
    if not attached:
        yield Finding("ok", "no known radio on USB")
    for driver in sorted({driver for driver, _ in attached}):
        if _ask(f"has_module({driver!r})") is False:
            profile = profiles()[driver]
            yield Finding(
                "warn", f"SoapySDR has no module for the {profile.title}", profile.install
            )
        if driver == "uhd" and not _has_uhd_images(top):
            yield Finding(
                "FAIL", "the USRP has no firmware to load", f"it needs {profiles()['uhd'].needs}"
            )
    yield from _dongles(top, [device for driver, device in attached if driver == "rtlsdr"])


def _access(top: Path, device: Path, title: str) -> Finding:
    bus, number = (int(_read(device, name)) for name in ("busnum", "devnum"))
    node = top / f"dev/bus/usb/{bus:03}/{number:03}"
    what = f"{title} at {node}"
    if not node.exists():
        return Finding("FAIL", f"{what} has no device file", "in a container, pass /dev/bus/usb in")
    status, mine = node.stat(), os.access(node, os.R_OK | os.W_OK)
    # Being root, or at the console, opens a radio that a service cannot.
    for_group = status.st_gid != 0 and status.st_mode & stat.S_IWGRP
    if for_group or status.st_mode & stat.S_IWOTH:
        if mine:
            return Finding("ok", what)
        group = next((g.gr_name for g in grp.getgrall() if g.gr_gid == status.st_gid), "plugdev")
        remedy = f"sudo adduser $USER {group}, and log in again"
    else:
        vendor, product = _read(device, "idVendor"), _read(device, "idProduct")
        rule = (
            f'SUBSYSTEM=="usb", ATTR{{idVendor}}=="{vendor}", ATTR{{idProduct}}=="{product}", '
            'MODE="0660", GROUP="plugdev"'
        )
        remedy = (
            f"echo '{rule}' | sudo tee -a /etc/udev/rules.d/70-semsense.rules; "
            "then join the group plugdev, and replug it"
        )
    if mine:
        return Finding(
            "warn", f"{what} is open to this user, but would not be to a service", remedy
        )
    return Finding("FAIL", f"{what} cannot be opened by this user", remedy)


def _dongles(top: Path, dongles: list[Path]) -> Iterator[Finding]:
    for serial, count in Counter(_read(device, "serial") for device in dongles).items():
        if count > 1:
            yield Finding(
                "warn",
                f"{count} RTL-SDRs have the serial {serial}, and only one of them can be opened",
                devices.SERIAL_REMEDY,
            )
    v4 = any(_read(device, "product").startswith(devices.BLOG_V4) for device in dongles)
    if v4 and _ask("knows_blog_v4()") is False:
        yield Finding(
            "FAIL",
            "this librtlsdr would tune the RTL-SDR Blog V4 to the wrong frequency",
            devices.BLOG_V4_REMEDY,
        )
    if (top / "sys/module" / _DVB).exists():
        yield Finding(
            "warn",
            "the kernel's DVB driver is loaded, and takes RTL-SDRs for television",
            f"echo 'blacklist {_DVB}' | sudo tee /etc/modprobe.d/rtlsdr.conf; sudo rmmod {_DVB}",
        )


def _has_uhd_images(top: Path) -> bool:
    folders = [
        top / "usr/share/uhd",
        top / "usr/local/share/uhd",
        Path(sys.base_prefix, "share/uhd"),
    ]
    folders += map(Path, filter(None, os.environ.get("UHD_IMAGES_DIR", "").split(os.pathsep)))
    return any(any(folder.rglob(_B2XX_FIRMWARE)) for folder in folders)


def _ask(call: str) -> bool | None:
    """In another process, since it loads every driver. None if that fails."""
    works, said = run_briefly(
        sys.executable, "-c", f"from {devices.__name__} import *; print({call})"
    )
    return said.endswith("True") if works else None


def _read(device: Path, name: str) -> str:
    path = device / name
    return path.read_text(errors="replace").strip() if path.exists() else ""
