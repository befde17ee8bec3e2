"""Which attached radio a receiver's source means, and why it cannot be opened."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from semsense.errors import SemsenseError
from semsense.receiver.radio import Refused
from semsense.site import Site
from semsense.site.receiver import SOAPY, Receiver, profiles

BLOG_V4 = "Blog V4"  # its product string on USB
BLOG_V4_REMEDY = (
    "install librtlsdr 2.0 or later, as Debian 13 has, or the maker's packages from "
    "github.com/rtlsdrblog/rtl-sdr-blog"
)
SERIAL_REMEDY = (
    "plug in one dongle at a time, give it a serial of its own with `rtl_eeprom -s 00000002` "
    "(from the package rtl-sdr), and replug it"
)
# librtlsdr cannot be asked its version. One that knows the V4 has one of these in it.
_V4_MARKS = b"Blog V4 Detected", b"rtlsdr_check_dongle_model"
_USB_ONLY = "rtlsdr", "hackrf", "airspy", "sdrplay"  # other drivers search the network when listed

_lock = threading.Lock()
_owners: dict[tuple[str, str], str] = {}  # the receivers of this process, by driver and serial


def check_distinct(site: Site, names: Sequence[str]) -> None:
    """`names` are to run on one host, where no two can have the same radio."""
    first: dict[frozenset, str] = {}
    for receiver in (site.receivers[site.number(name)] for name in names):
        if receiver.driver:
            other = first.setdefault(frozenset(receiver.options.items()), receiver.name)
            if other != receiver.name:
                raise SemsenseError(_shared(receiver, other))


@contextmanager
def claim(receiver: Receiver) -> Iterator[str]:
    """Holds the receiver's radio against the others here, and gives any caution about it.

    SoapySDR would give two callers the same device, and each would get part of its samples.
    """
    found = _find(receiver.options) if receiver.driver in _USB_ONLY else []
    serial = found[0].get("serial") if found else receiver.options.get("serial")
    if found and found[0].get("product", "").startswith(BLOG_V4) and not knows_blog_v4():
        raise Refused(
            "the radio is an RTL-SDR Blog V4, which this host's librtlsdr would tune to the wrong "
            f"frequency; {BLOG_V4_REMEDY}"
        )
    key = receiver.driver or "", serial or receiver.source or ""
    with _lock:
        if _owners.get(key, receiver.name) != receiver.name:
            raise Refused(_shared(receiver, _owners[key]))
        _owners[key] = receiver.name
    try:
        yield _ambiguity(receiver, [device.get("serial", "") for device in found])
    finally:
        _owners.pop(key, None)


@contextmanager
def opened(receiver: Receiver) -> Iterator[Any]:
    """The receiver's radio, as a `SoapySDR.Device`."""
    try:
        device = _loaded().Device(receiver.options)
    except RuntimeError as error:
        raise _why_not_opened(receiver, error) from None
    with closing(device):
        yield device


def _why_not_opened(receiver: Receiver, error: Exception) -> Exception:
    """What to raise in place of a driver's error. Only `Refused` is final."""
    driver = receiver.driver or ""
    profile = profiles().get(driver)
    if "make() no match" in str(error):  # of the driver's name, whatever is attached
        known = f"install it, or correct the name; there are profiles for {', '.join(profiles())}"
        return Refused(
            f"SoapySDR's module for the driver '{driver}' is not installed; "
            f"{profile.install if profile else known}"
        )
    needs = f"; it also needs {profile.needs}" if profile and profile.needs else ""
    if driver not in _USB_ONLY:
        return SemsenseError(f"{error}{needs}")
    if _find(receiver.options):
        return SemsenseError(
            f"{error}; another program or receiver has it open, or this user may not open it"
        )
    serials = [device.get("serial", "") for device in _find({"driver": driver})]
    if serials:
        return SemsenseError(
            f"no such radio is attached; write a serial in full, from {', '.join(serials)}"
        )
    return SemsenseError(
        f"no such radio is attached, or none is free and open to this user{needs or '; plug it in'}"
    )


def has_module(driver: str) -> bool:
    soapy = _loaded()
    return any(driver in dict(soapy.getLoaderResult(path)) for path in soapy.listModules())


def knows_blog_v4() -> bool:
    """Whether the librtlsdr that SoapySDR loads does. True where that cannot be seen."""
    _loaded()
    maps = Path("/proc/self/maps")
    lines = maps.read_text(errors="replace").splitlines() if maps.exists() else []
    paths = {Path(line.split(maxsplit=5)[-1]) for line in lines if "/librtlsdr." in line}
    libraries = [path.read_bytes() for path in paths if path.exists()]
    return not libraries or any(mark in library for library in libraries for mark in _V4_MARKS)


def _find(options: dict[str, str]) -> list[dict[str, str]]:
    return [dict(device) for device in _loaded().Device.enumerate(options)]


def _loaded() -> Any:
    try:
        import SoapySDR
    except ImportError:
        raise Refused(
            "radios need SoapySDR for Python: sudo apt install python3-soapysdr, "
            "or conda install -c conda-forge soapysdr"
        ) from None
    SoapySDR.Device.enumerate({"driver": "null"})  # loads the modules, and asks none of them
    return SoapySDR


def _shared(receiver: Receiver, other: str) -> str:
    rtlsdr = f". New RTL-SDRs all have the serial 00000001: {SERIAL_REMEDY}"
    return (
        f"receivers '{other}' and '{receiver.name}' would use the same radio on this host; give each "
        f"its own, as in {SOAPY}driver={receiver.driver},serial=00000002"
        + rtlsdr
        * (receiver.driver == "rtlsdr")
    )


def _ambiguity(receiver: Receiver, serials: list[str]) -> str:
    if len(serials) < 2:
        return ""
    if receiver.driver == "rtlsdr" and serials.count(serials[0]) > 1:
        return (
            f"{serials.count(serials[0])} dongles have the serial {serials[0]}, and only the first on "
            f"USB can be opened; {SERIAL_REMEDY}"
        )
    return (
        f"{len(serials)} radios match its source, and it takes whichever is first; "
        f"add a serial, from {', '.join(serials)}"
    )
