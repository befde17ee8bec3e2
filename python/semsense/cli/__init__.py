"""The `semsense` command. Each command's module is imported only when it is called."""

import argparse
import contextlib
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from semsense.cli import signals
from semsense.cli.arguments import build_parser
from semsense.doctor.finding import NO_GNURADIO

_REMEDIES = {
    "gnuradio": NO_GNURADIO,
    "pmt": NO_GNURADIO,
    "torch": "training needs the extra `train`: pip install '.[train]' in the checkout",
}


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    prepare_process()
    return _call(args)


def prepare_process() -> None:
    logging.basicConfig(format="semsense: %(message)s")
    logging.getLogger("semsense").setLevel(logging.INFO)
    # Matrices here are small: idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signals.obey()


def _call(args: argparse.Namespace) -> int:
    from semsense.errors import SemsenseError

    module, function = args.call.split(":")
    try:
        if module not in ("setup", "companion"):
            from semsense.cli.compiling import announce_compiling

            announce_compiling()
        getattr(importlib.import_module(f"semsense.cli.{module}"), function)(args)
    except KeyboardInterrupt:
        _say("interrupted; any output so far is kept")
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
    _say(f"error: {message}")
    return 1


def _say(message: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may have gone
        print(f"semsense: {message}", file=sys.stderr)
