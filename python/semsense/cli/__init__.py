"""The `semsense` command. Each command's module is imported only when it is called."""

import argparse
import importlib
import logging
import os
import signal
import sys
import time
from collections.abc import Sequence

from semsense.cli.arguments import build_parser

NO_GNURADIO = (
    "this needs GNU Radio 3.10. On Debian or Ubuntu: apt install gnuradio, and then install "
    "gr-semsense in a venv made by /usr/bin/python3 -m venv --system-site-packages. "
    "With conda: conda install -c conda-forge gnuradio"
)
_REMEDIES = {
    "gnuradio": NO_GNURADIO,
    "pmt": NO_GNURADIO,
    "torch": "training needs the extra `train`: pip install '.[train]' in the checkout",
}
_STOPPING_S = 3.0
_interrupted_s = -_STOPPING_S


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    prepare_process()
    return _call(args)


def prepare_process() -> None:
    logging.basicConfig(format="semsense: %(message)s")
    logging.getLogger("semsense").setLevel(logging.INFO)
    # Matrices here are small: idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # SIGINT too, which a shell leaves ignored in a job that it starts in the background.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


def _interrupt(*_: object) -> None:
    """A signal to a process and to its group comes twice, and the second would cut the stop short."""
    global _interrupted_s
    if time.monotonic() - _interrupted_s > _STOPPING_S:
        _interrupted_s = time.monotonic()
        raise KeyboardInterrupt


def _call(args: argparse.Namespace) -> int:
    from semsense.errors import SemsenseError

    module, function = args.call.split(":")
    try:
        if sys.stderr.isatty() and module not in ("setup", "companion"):
            from semsense.cli.compiling import announce_compiling

            announce_compiling()
        getattr(importlib.import_module(f"semsense.cli.{module}"), function)(args)
    except KeyboardInterrupt:
        print("semsense: interrupted; any output so far is kept", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (SemsenseError, OSError) as error:
        return _fail(str(error))
    except ImportError as error:
        if (package := (error.name or "").partition(".")[0]) in _REMEDIES:
            return _fail(_REMEDIES[package])
        return _fail(f"{error}; `semsense doctor` may find the cause")
    return 0


def _fail(message: str) -> int:
    print(f"semsense: error: {message}", file=sys.stderr)
    return 1
