"""The command's arguments. It imports nothing heavy, so that help is instant."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from semsense.units import degrees, hertz

Parser = argparse.ArgumentParser
Maker = Callable[[str, str, str, str], Parser]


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

    _site_commands(command)
    _survey_commands(command)
    _setup_commands(command)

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

    sub = command(
        "scan",
        "scan:run",
        "list the signals in a recording",
        "capture.cu8 --rate 2.4M --freq 433.92M",
    )
    sub.add_argument(
        "file", type=Path, metavar="FILE", help="SigMF, IQ WAV, .sdriq or raw samples; - is a pipe"
    )
    sub.add_argument(
        "--format", type=str.lower, choices=["cf32", "cs16", "cs8", "cu8"], help="of raw samples"
    )
    sub.add_argument(
        "--rate", type=_hertz, metavar="R", help="samples a second, as in 2400000, 2.4e6 or 2.4M"
    )
    sub.add_argument("--freq", type=_hertz, metavar="HZ", help="the centre frequency")
    sub.add_argument(
        "--annotations",
        type=Path,
        metavar="F.sigmf-meta",
        help="write SigMF annotations to this new file",
    )
    sub.add_argument("--plot", type=Path, metavar="F.png", help="draw an annotated spectrogram")
    sub.add_argument("--model", default="amc", help="a classifier's folder")
    _json(sub)
    _overwrite(sub)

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


def _site_commands(command: Maker) -> None:
    sub = command(
        "demo", "demo:run", "run a simulated town, show it, and score it", "--erasure 0.3"
    )
    _scene_options(sub, "town")
    _erasure(sub)
    sub.add_argument("--model", help="a shipped model or a folder; default: the scenes' own")
    _results(sub)

    sub = command(
        "simulate",
        "simulate:simulate",
        "write a site file, SigMF recordings and their truth",
        "sim",
    )
    sub.add_argument("folder", type=Path, metavar="DIR")
    _scene_options(sub, "reference")
    _overwrite(sub)

    sub = command(
        "run",
        "roles:run",
        "run every receiver and the fusion node here",
        "site.toml --out a.jsonl --serve",
    )
    _site(sub)
    _erasure(sub)
    _results(sub)

    sub = command("receive", "roles:receive", "run one receiver", "site.toml north")
    _site(sub)
    sub.add_argument("name", metavar="NAME")
    _erasure(sub)

    sub = command(
        "fuse", "roles:fuse", "run the fusion node", "site.toml --out a.jsonl --log reports.log"
    )
    _site(sub)
    _results(sub)
    sub.add_argument(
        "--from-log", type=Path, metavar="LOG", help="fuse logged reports instead of listening"
    )

    sub = command("view", "view:run", "open a saved run in the dashboard", "site.toml a.jsonl")
    _site(sub)
    sub.add_argument("output", type=Path, metavar="OUTPUT")
    sub.add_argument(
        "--serve",
        default="127.0.0.1",
        metavar="[HOST:]PORT",
        help="default: a free port on loopback",
    )
    _tiles(sub)

    sub = command(
        "record",
        "record:run",
        "record the site's radios as SigMF, for replay",
        "site.toml take1 --seconds 10",
    )
    _site(sub)
    sub.add_argument("folder", type=Path, metavar="DIR")
    sub.add_argument("names", nargs="*", metavar="NAME", help="which receivers; default: all")
    sub.add_argument(
        "--seconds", type=_number(float, 0.001), default=10.0, help="default: %(default)s"
    )
    _overwrite(sub)


def _survey_commands(command: Maker) -> None:
    sub = command(
        "calibrate",
        "survey:calibrate",
        "fit a site to a survey",
        "reports.log walk.gpx --freq 462.7M --out site.cal",
    )
    sub.add_argument(
        "readings", type=Path, metavar="READINGS", help="a table of powers, or a report log"
    )
    sub.add_argument(
        "transmitters",
        type=Path,
        nargs="?",
        metavar="TRANSMITTERS",
        help="a table by sample; or, for a log, a GPX or CSV track",
    )
    sub.add_argument("--out", type=Path, required=True, metavar="CAL")
    sub.add_argument("--freq", type=_hertz, metavar="HZ", help="the transmitter's, for a log")
    sub.add_argument(
        "--beacon",
        type=_pair,
        metavar="LAT,LON",
        help="its one place, or X,Y for a site in metres; write --beacon=-33.9,18.4 for a minus",
    )
    sub.add_argument(
        "--plot", type=Path, metavar="F.png", help="the coverage picture; default: beside CAL"
    )
    _overwrite(sub)

    sub = command(
        "locate",
        "survey:locate",
        "count and locate from a table of powers",
        "readings.csv --calibration site.cal --out a.jsonl",
    )
    sub.add_argument("readings", type=Path, metavar="READINGS")
    sub.add_argument("--calibration", type=Path, metavar="CAL")
    sub.add_argument("--truth", type=Path, metavar="TRANSMITTERS", help="score against this table")
    sub.add_argument(
        "--geojson", type=Path, metavar="F.geojson", help="write a point for each emitter"
    )
    _output(sub)
    _overwrite(sub)


def _setup_commands(command: Maker) -> None:
    sub = command("init", "setup:init", "write a commented site file", "site.toml --radio rtlsdr")
    sub.add_argument("site", type=Path, nargs="?", default=Path("site.toml"), metavar="SITE")
    sub.add_argument(
        "--radio",
        metavar="DRIVER",
        help="rtlsdr, hackrf, airspy, plutosdr, lime or uhd; default: simulated",
    )
    _overwrite(sub)

    sub = command("keys", "setup:keys_command", "make the site's keys, or revoke one", "site.toml")
    _site(sub)
    sub.add_argument(
        "--revoke", action="append", default=[], metavar="NAME", help="shut this receiver out"
    )
    sub.add_argument(
        "--renew", action="append", default=[], metavar="NAME", help="give it a new key"
    )

    sub = command(
        "doctor", "doctor:run", "check this host, and a site's radios and link", "site.toml north"
    )
    sub.add_argument("site", type=Path, nargs="?", metavar="SITE")
    sub.add_argument(
        "names", nargs="*", metavar="NAME", help="the receivers on this host; default: all"
    )

    command("register", "companion:register", "make the blocks known to GNU Radio Companion", "")
    sub = command(
        "companion",
        "companion:launch",
        "open GNU Radio Companion under this Python",
        "flowgraphs/demo.grc",
    )
    sub.add_argument("flowgraphs", type=Path, nargs="*", metavar="F.grc")
    sub.add_argument(
        "--examples",
        type=Path,
        metavar="DIR",
        help="copy the example flowgraphs here, and open them",
    )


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
        example = f"example: semsense evaluate {name} --out results"
        sub = studies.add_parser(name, help=purpose, description=purpose, epilog=example)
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

    sub = study("field", "the field model: curves, hard cases and tracks")
    sub.add_argument("--model", default="field", help="a shipped model or a folder")
    sub.add_argument("--scenes", type=_number(int, 10), default=1000, help="default: %(default)s")
    sub.add_argument(
        "--manifest",
        type=Path,
        metavar="F.csv",
        help="also mix scenes from the recordings that it lists",
    )

    sub = study("survey", "calibrating and locating at a surveyed site")
    sub.add_argument(
        "folder",
        type=Path,
        metavar="DIR",
        help="with survey- and check-readings.csv and -transmitters.csv",
    )

    sub = study("monitor", "the monitoring paper's studies, and our model beside its")
    sub.add_argument("--scenes", type=_number(int, 1), default=4000, help="default: %(default)s")
    sub.add_argument("--model", action="append", default=[], metavar="DIR", help="also this one")
    for part in ("encoder", "decoder"):
        sub.add_argument(
            f"--{part}", metavar="MODULE:CLASS", help="train this as light-rate was, and add it"
        )
    sub.add_argument(
        "--minutes", type=_number(float, 0.001), help="of that training; default: as many steps"
    )

    sub = study("occupancy", "false alarms and detection, under a cheap receiver's flaws")
    sub.add_argument("--slots", type=_number(int, 10), default=2000, help="default: %(default)s")

    sub = study("amc", "the modulation classifier, beside a cumulant baseline")
    sub.add_argument("--model", default="amc", help="a shipped model or a folder")
    sub.add_argument(
        "--each", type=_number(int, 1), default=30, help="signals of each class and SNR"
    )

    sub = study("scan", "what `scan` finds in simulated bands, and in labelled recordings")
    sub.add_argument("--model", default="amc", help="a shipped model or a folder")
    sub.add_argument("--bands", type=_number(int, 1), default=100, help="default: %(default)s")
    sub.add_argument(
        "--manifest",
        type=Path,
        metavar="F.csv",
        help="columns file, format, sample_rate and family",
    )

    _access_studies(study)


def _access_studies(study: Callable[[str, str], Parser]) -> None:
    def policies(sub: Parser) -> None:
        sub.add_argument(
            "--policy",
            action="append",
            default=[],
            metavar="NAME",
            help="also this one: a name, folder or module:Class",
        )

    def episodes(sub: Parser, default: int) -> None:
        sub.add_argument(
            "--episodes", type=_number(int, 2, 20_000), default=default, help="default: %(default)s"
        )

    sub = study("access", "our policy beside the simple rules and the genie bound")
    episodes(sub, 1500)
    policies(sub)

    sub = study("access-paper", "the TACAN paper's tables, ablations and attention")
    episodes(sub, 50)
    for name in ("tacan", "mlp"):
        sub.add_argument(
            f"--{name}",
            action="append",
            default=[],
            metavar="DIR",
            help="once for each seed; default: those shipped",
        )

    sub = study("access-radio", "the loop closed through IQ, with harm to primaries and latency")
    episodes(sub, 50)
    sub.add_argument("--policy", default="tacan", metavar="NAME")

    sub = study("trace", "policies on your own measurements of a band")
    sub.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="a table of power or of busy and idle, or rtl_power or hackrf_sweep CSV",
    )
    sub.add_argument("--users", type=_number(int, 1, 256), default=1, help="default: %(default)s")
    sub.add_argument(
        "--threshold",
        type=_number(float, -300, 300),
        metavar="DB",
        help="default: 6 dB over the quietest tenth",
    )
    sub.add_argument(
        "--rows", type=_number(int, 1), default=1, help="rows or sweeps in a slot; default: 1"
    )
    sub.add_argument(
        "--width", type=_hertz, metavar="HZ", help="a sweep's channel width; default: one bin"
    )
    policies(sub)


def _site(sub: Parser) -> None:
    sub.add_argument("site", type=Path, metavar="SITE")


def _scene_options(sub: Parser, default: str) -> None:
    sub.add_argument(
        "--scenes",
        choices=["town", "field", "reference"],
        help=f"a town that lasts, or a new scene in each interval; default: {default}",
    )
    sub.add_argument("--intervals", type=_number(int, 1), help="how many to simulate")
    sub.add_argument(
        "--receivers", type=_number(int, 1, 4096), help="default: 4 to 8, by the scenes"
    )
    sub.add_argument("--seed", type=_number(int, 0), default=0, help="default: %(default)s")


def _results(sub: Parser) -> None:
    _output(sub)
    sub.add_argument(
        "--transmissions",
        type=Path,
        metavar="F.csv",
        help="log each transmission, as .csv, .jsonl or .geojson",
    )
    sub.add_argument(
        "--geojson", type=Path, metavar="F.geojson", help="write a point for each transmission"
    )
    sub.add_argument(
        "--log", type=Path, metavar="LOG", help="log the reports, to calibrate or fuse again"
    )
    sub.add_argument(
        "--serve",
        nargs="?",
        const="127.0.0.1",
        metavar="[HOST:]PORT",
        help="serve the dashboard; default: on loopback",
    )
    _tiles(sub)
    existing = sub.add_mutually_exclusive_group()
    _overwrite(existing)
    existing.add_argument("--append", action="store_true", help="add to existing results")


def _tiles(sub: Parser) -> None:
    sub.add_argument(
        "--tiles",
        default="",
        metavar="URL",
        help="map tiles for the dashboard, with {z}, {x} and {y}",
    )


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


def _overwrite(sub: Any) -> None:
    sub.add_argument("--overwrite", action="store_true", help="replace existing results")


def _json(sub: Parser) -> None:
    sub.add_argument("--json", action="store_true", help="print JSON instead of a table")


def _hertz(text: str) -> float:
    try:
        value = hertz(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if value < 0:
        raise argparse.ArgumentTypeError("it cannot be negative")
    return value


def _pair(text: str) -> tuple[float, float]:
    parts = re.split(";" if ";" in text else ", " if ", " in text else ",", text)
    if len(parts) == 1:
        parts = re.split(r"(?<=[NSns])\s+" if re.search("[NSns]", text) else r"\s+", text.strip())
    if len(parts) != 2:
        raise argparse.ArgumentTypeError(f"'{text}' is not two numbers with a comma between")
    try:
        first, second = degrees(parts[0], "lat"), degrees(parts[1], "lon")
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if not math.isfinite(first + second):
        raise argparse.ArgumentTypeError(f"'{text}' is not a place")
    return first, second


def _number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise argparse.ArgumentTypeError(f"must be {limits}")
        return value

    return number
