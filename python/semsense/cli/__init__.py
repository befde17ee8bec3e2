"""The `semsense` command.

To add one, write a module with `options.command`, and name it in `_COMMANDS`. Import numpy, GNU Radio
and the rest of the package inside its function, so that help is instant and works without them.
"""

import contextlib
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence

import click

from semsense import __version__
from semsense.cli import options, signals
from semsense.doctor.finding import NO_GNURADIO

# As module:function, in the order of the help.
_COMMANDS = (
    "demo:demo",
    "simulate:simulate",
    "roles:run",
    "roles:receive",
    "roles:fuse",
    "view:view",
    "history:history",
    "record:record",
    "calibrate:calibrate",
    "locate:locate",
    "setup:init",
    "setup:keys",
    "doctor:doctor",
    "companion:register",
    "companion:companion",
    "simulate:score",
    "scan:scan",
    "train:train",
    "evaluate:evaluate",
    "bench:bench",
)
_REMEDIES = {
    "gnuradio": NO_GNURADIO,
    "pmt": NO_GNURADIO,
    "torch": "training needs the extra `train`: pip install '.[train]' in the checkout",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status. Help and a bad option raise SystemExit instead."""
    prepare_process()
    try:
        # Not the group's own `main`, which would end an interrupt with status 1.
        words = sys.argv[1:] if argv is None else argv
        with program().make_context("semsense", list(words)) as context:
            context.command.invoke(context)
    except click.exceptions.Exit as done:
        raise SystemExit(done.exit_code) from None
    except click.UsageError as error:
        error.show()
        raise SystemExit(error.exit_code) from None
    except KeyboardInterrupt as interrupt:
        _say(f"interrupted; {str(interrupt) or 'any output so far is kept'}")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except ImportError as error:
        if (package := (error.name or "").partition(".")[0]) in _REMEDIES:
            return _fail(_REMEDIES[package])
        return _fail(f"{error}; `semsense doctor` may find the cause")
    except Exception as error:
        from semsense.errors import SemsenseError

        if not isinstance(error, SemsenseError | click.ClickException | OSError):
            raise
        return _fail(str(error))
    return 0


def program() -> click.Group:
    group = options.Group(
        commands=[pkgutil.resolve_name(f"semsense.cli.{name}") for name in _COMMANDS],
        help="Count and locate radio emitters from reports of a few bytes.",
        context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    )
    return click.version_option(__version__, message="%(prog)s %(version)s")(group)


def prepare_process() -> None:
    logging.basicConfig(format="semsense: %(message)s")
    logging.getLogger("semsense").setLevel(logging.INFO)
    # Matrices here are small: idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signals.obey()


def _fail(message: str) -> int:
    _say(f"error: {message}")
    return 1


def _say(message: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may have gone
        print(f"semsense: {message}", file=sys.stderr)
