"""`semsense evaluate`. Each study is a module of `semsense.evaluation` with a function `study`."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from semsense.cli import options

evaluate = options.Group("evaluate", help="Score models on fixed scenes.")


def _study(name: str, purpose: str, size: Callable, *own: Callable) -> None:
    """The values of `size` and its `own` options are the arguments of the module's `study`."""

    @options.together(size, *own)
    @click.option("--seed", type=options.number(int, 0), default=2027)
    @options.file("--out", metavar="DIR", help="also write tables, plots and raw results")
    @options.overwrite
    def run(out: Path | None, overwrite: bool, **settings: Any) -> None:
        from semsense.evaluation.running import run_study
        from semsense.files import refuse_existing

        if out:
            refuse_existing(out, overwrite)
        module = importlib.import_module(f"semsense.evaluation.{name.replace('-', '_')}")
        given = {k: list(v) if isinstance(v, tuple) else v for k, v in settings.items()}
        run_study(module.study(**given), out)

    evaluate.command(name, cls=options.Command, help=purpose, example="--out results")(run)


def _model(default: str) -> Callable:
    return click.option("--model", default=default, help="a shipped model or a folder")


def _size(
    name: str, full: int | None, quick: int, kind: Callable = options.COUNT, help: str = ""
) -> Callable:
    """The option that says how large a study is, and --quick, which changes its default."""

    def shrink(context: click.Context, _: click.Parameter, wanted: bool) -> None:
        context.default_map = {name: quick} if wanted else None

    return options.together(
        click.option(f"--{name}", type=kind, default=full, help=help),
        click.option(
            "--quick",
            is_flag=True,
            is_eager=True,
            expose_value=False,
            callback=shrink,
            help=f"a first look, with --{name} {quick}",
        ),
    )


_EPISODES = options.number(int, 2, 20_000)
_policies = click.option(
    "--policy", multiple=True, metavar="NAME", help="also this one: a name, folder or module:Class"
)
_TRAINED = "train this as light-rate was, and add it"
_SEEDS = "once for each seed; default: those shipped"

_study(
    "flowgraph",
    "Counting and locating, through the real blocks and sockets.",
    _size("scenes", 1000, 20),
    _model("compact"),
)
_study(
    "field",
    "The field model: curves, hard cases and tracks.",
    _size("scenes", 40, 2, help="towns of 10 s"),
    _model("field"),
    options.file("--manifest", metavar="F.csv", help="also mix in the recordings that it lists"),
)
_study(
    "survey",
    "Calibrating and locating at a surveyed site.\n\n"
    "DIR has survey- and check-readings.csv and -transmitters.csv.",
    _size("samples", None, 60, help="the most to take of each; default: all"),
    options.path("folder", metavar="DIR"),
)
_study(
    "hall",
    "Counting several transmitters on a channel, at simulated dense sites.",
    _size("halls", 10, 1),
)
_study(
    "unsurveyed",
    "Learning receivers' sensitivities from the air, with no survey.",
    _size("sites", 20, 1),
)
_study(
    "sweep",
    "Sweeping receivers, beside a fixed tuning at each step.",
    _size("scenes", 6, 1, help="towns"),
)
_study(
    "timing",
    "Locating by time differences, against bytes, bandwidth and echoes.",
    _size("scenes", 60, 2, help="towns of each case"),
)
_study(
    "monitor",
    "The monitoring paper's studies, and our model beside its.",
    _size("scenes", 4000, 30),
    click.option("--model", multiple=True, metavar="DIR", help="also this one"),
    click.option("--encoder", metavar="MODULE:CLASS", help=_TRAINED),
    click.option("--decoder", metavar="MODULE:CLASS", help=_TRAINED),
    click.option("--minutes", type=options.POSITIVE, help="of training; default: as many steps"),
)
_study(
    "occupancy",
    "False alarms and detection, under a cheap receiver's flaws.",
    _size("slots", 2000, 100, options.number(int, 10)),
)
_study(
    "amc",
    "The modulation classifier, beside a cumulant baseline.",
    _size("each", 30, 2, help="signals of each class and SNR"),
    _model("amc"),
)
_study(
    "scan",
    "What `scan` finds in simulated bands, and in labelled recordings.",
    _size("bands", 100, 10),
    _model("amc"),
    options.file(
        "--manifest", metavar="F.csv", help="columns file, format, sample_rate and family"
    ),
)
_study(
    "access",
    "Our policy beside the simple rules and the genie bound.",
    _size("episodes", 1500, 20, _EPISODES),
    _policies,
)
_study(
    "access-paper",
    "The TACAN paper's tables, ablations and attention.",
    _size("episodes", 50, 2, _EPISODES),
    click.option("--tacan", multiple=True, metavar="DIR", help=_SEEDS),
    click.option("--mlp", multiple=True, metavar="DIR", help=_SEEDS),
)
_study(
    "access-radio",
    "The loop closed through IQ, with harm to primaries and latency.",
    _size("episodes", 50, 2, _EPISODES),
    click.option("--policy", default="tacan", metavar="NAME"),
)
_study(
    "link",
    "Packets over the granted channels, through IQ, beside fixed, hopping and published policies.",
    _size("episodes", 20, 2, _EPISODES),
    _policies,
    click.option("--unaligned", is_flag=True, help="primaries start at any time within a slot"),
)
_study(
    "trace",
    "Policies on your own measurements of a band.\n\n"
    "FILE is a table of power or of busy and idle, or rtl_power or hackrf_sweep CSV.",
    _size("slots", None, 1000, help="the most to take; default: all"),
    options.path("file"),
    click.option("--users", type=options.number(int, 1, 256), default=1),
    click.option(
        "--threshold",
        type=options.number(float, -300, 300),
        metavar="DB",
        help="default: from the noise's own level and spread",
    ),
    click.option("--rows", type=options.COUNT, default=1, help="rows or sweeps in a slot"),
    click.option(
        "--width",
        type=options.hertz,
        metavar="HZ",
        help="a sweep's channel width; default: one bin",
    ),
    _policies,
)
