"""The command's arguments. It imports nothing heavy, so that help is instant."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

Parser = argparse.ArgumentParser


def build_parser() -> Parser:
    parser = Parser(
        prog="semsense", description="Count and locate radio emitters from reports of a few bytes."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, call: str, purpose: str, example: str) -> Parser:
        sub = commands.add_parser(
            name, help=purpose, description=purpose, epilog=f"example: semsense {name} {example}"
        )
        sub.set_defaults(call=call)
        return sub

    sub = command(
        "demo", "demo:run", "run a simulated site, and score it against its truth", "--erasure 0.3"
    )
    _scene_options(sub, intervals=200)
    _erasure(sub)
    sub.add_argument("--model", default="compact", help="a shipped model or a folder")
    _output(sub)

    sub = command(
        "simulate",
        "simulate:simulate",
        "write a site file, SigMF recordings and their truth",
        "sim",
    )
    sub.add_argument("folder", type=Path, metavar="DIR")
    _scene_options(sub, intervals=100)
    _overwrite(sub)

    sub = command(
        "run",
        "roles:run",
        "run every receiver and the fusion node here",
        "sim/site.toml --out a.jsonl",
    )
    sub.add_argument("site", type=Path, metavar="SITE")
    _erasure(sub)
    _output(sub)

    sub = command("receive", "roles:receive", "run one receiver", "sim/site.toml rx1")
    sub.add_argument("site", type=Path, metavar="SITE")
    sub.add_argument("name", metavar="NAME")
    _erasure(sub)

    sub = command("fuse", "roles:fuse", "run the fusion node", "sim/site.toml --out a.jsonl")
    sub.add_argument("site", type=Path, metavar="SITE")
    _output(sub)

    sub = command(
        "score",
        "simulate:score",
        "score a run's output against the truth",
        "sim/site.toml a.jsonl sim/truth.jsonl",
    )
    sub.add_argument("site", type=Path, metavar="SITE")
    sub.add_argument("output", type=Path, metavar="OUTPUT")
    sub.add_argument("truth", type=Path, metavar="TRUTH")
    _json(sub)

    _train(
        command(
            "train", "train:run", "train a model from a recipe; run it again to resume", "compact"
        )
    )

    _evaluate(
        command("evaluate", "evaluate:run", "score models on fixed scenes", "monitor --out results")
    )

    sub = command("bench", "bench:run", "time the product beside its baselines", "receiver --json")
    sub.add_argument("names", nargs="*", metavar="NAME", help="which benchmarks; default: all")
    sub.add_argument("--scale", type=_number(float, 0.001), default=1.0, help="multiplies the work")
    _json(sub)
    return parser


def _train(sub: Parser) -> None:
    sub.add_argument("recipe", metavar="RECIPE", help="a shipped model's name, or a recipe file")
    sub.add_argument("--out", type=Path, metavar="DIR", help="default: runs/RECIPE")
    sub.add_argument("--seed", type=_number(int, 0))
    length = sub.add_mutually_exclusive_group()
    length.add_argument("--steps", type=_number(int, 1))
    length.add_argument(
        "--minutes", type=_number(float, 0.001), help="fit the schedule to this CPU time"
    )
    sub.add_argument("--encoder", metavar="MODULE:CLASS", help="use another encoder")
    sub.add_argument("--decoder", metavar="MODULE:CLASS", help="use another decoder")
    sub.add_argument("--device", choices=["cpu", "cuda"], help="default: cuda if there is a GPU")
    sub.add_argument("--threads", type=_number(int, 1))
    _overwrite(sub)


def _evaluate(parent: Parser) -> None:
    studies = parent.add_subparsers(required=True, metavar="STUDY")

    def study(name: str, purpose: str) -> Parser:
        sub = studies.add_parser(name, help=purpose, description=purpose)
        sub.set_defaults(study=name)
        sub.add_argument("--seed", type=_number(int, 0), default=2027, help="default: %(default)s")
        sub.add_argument(
            "--out", type=Path, metavar="DIR", help="also write tables, plots and raw results"
        )
        _overwrite(sub)
        return sub

    sub = study("flowgraph", "counting and locating, through the real blocks and sockets")
    sub.add_argument("--model", default="compact", help="a shipped model or a folder")
    sub.add_argument("--scenes", type=_number(int, 1), default=1000, help="default: %(default)s")


def _scene_options(sub: Parser, intervals: int) -> None:
    sub.add_argument(
        "--intervals",
        type=_number(int, 1),
        default=intervals,
        help="a new scene in each (default: %(default)s)",
    )
    sub.add_argument(
        "--receivers", type=_number(int, 1, 4096), default=4, help="default: %(default)s"
    )
    sub.add_argument("--seed", type=_number(int, 0), default=0, help="default: %(default)s")


def _erasure(sub: Parser) -> None:
    sub.add_argument(
        "--erasure",
        type=_number(float, 0, 1),
        default=0.0,
        metavar="P",
        help="drop this share of the reports",
    )


def _output(sub: Parser) -> None:
    sub.add_argument(
        "--out", type=Path, metavar="F.jsonl", help="write JSON Lines here; - is standard output"
    )
    _overwrite(sub)


def _overwrite(sub: Parser) -> None:
    sub.add_argument("--overwrite", action="store_true", help="replace existing results")


def _json(sub: Parser) -> None:
    sub.add_argument("--json", action="store_true", help="print JSON instead of a table")


def _number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise argparse.ArgumentTypeError(f"must be {limits}")
        return value

    return number
