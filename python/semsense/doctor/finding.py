"""What a check gives, and how it runs what may crash."""

import subprocess
from typing import Literal, NamedTuple

NO_GNURADIO = (
    "this needs GNU Radio 3.10. On Debian or Ubuntu: apt install gnuradio, and then install "
    "gr-semsense in a venv made by /usr/bin/python3 -m venv --system-site-packages. "
    "With conda: conda install -c conda-forge gnuradio"
)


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
