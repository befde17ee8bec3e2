"""Builds the pretended vendors' libraries that SoapySDR's real modules run on, with no USB."""

import ctypes.util
import shutil
import subprocess
from pathlib import Path

from semsense.errors import SemsenseError

SOURCES = Path(__file__).parent / "test-radio"
COMPILER = ["g++", "-std=c++17", "-O1", "-shared", "-fPIC", "-pthread"]


def build(driver: str, folder: Path) -> None:
    """A process with `folder` in its LD_LIBRARY_PATH then finds the dongles of test-radio/bus.hpp."""
    # Under the name of the real library, which SoapySDR's module asks for.
    name = ctypes.util.find_library(driver)
    if not (name and shutil.which(COMPILER[0])):
        raise SemsenseError(
            f"a pretended {driver} needs a compiler and the real module: "
            f"sudo apt install g++ soapysdr-module-{driver}"
        )
    source = SOURCES / f"lib{driver}.cpp"
    subprocess.run([*COMPILER, source, f"-Wl,-soname,{name}", "-o", folder / name], check=True)
