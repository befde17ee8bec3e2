"""The command line itself: help, options and exit statuses."""

import shlex
import sys
from pathlib import Path

import pytest

import semsense
import support
from semsense.cli import main, program

COMMANDS = program().commands
EVERY = [[], *([name] for name in COMMANDS)]
EVERY += [["evaluate", name] for name in COMMANDS["evaluate"].commands]


def parsed(line):
    name, *words = shlex.split(line)
    return COMMANDS[name].make_context(name, words).params


def test_help_imports_nothing_heavy():
    code = f"""
import contextlib, sys
sys.modules.update(dict.fromkeys(["gnuradio", "numba", "numpy", "pydantic", "torch", "tqdm"]))
from semsense.cli import main
for words in {EVERY}:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
"""
    assert support.run(sys.executable, "-c", code).stdout.count("Usage: semsense") == len(EVERY)


def test_version():
    assert support.semsense("--version").stdout == f"semsense {semsense.__version__}\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Usage"),
        ("fly", "No such command"),
        ("evaluate", "Usage"),
        ("run", "SITE"),
        ("run s.toml --colour", "--colour"),
        ("run s.toml --o x", "--o"),
        ("run s.toml --erasure nan", "from 0 to 1"),
        ("run s.toml --overwrite --append", "not both"),
        ("simulate d --intervals 2.5", "whole number"),
        ("train amc --steps 1 --minutes 1", "not both"),
        ("scan a.cu8 --rate fast", "446.25 MHz"),
        ("calibrate a.csv --out a.cal --beacon 51", "two numbers"),
    ],
)
def test_a_bad_option_ends_with_status_2(line, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("run s.toml", {"serve": None, "erasure": 0, "site_file": Path("s.toml")}),
        ("run s.toml --serve --out -", {"serve": "127.0.0.1", "out": Path("-")}),
        ("run s.toml --out a.jsonl --serve", {"serve": "127.0.0.1"}),
        ("run --serve 8000 s.toml --over --eras=0.5", {"serve": "8000", "erasure": 0.5}),
        ("scan - --format CU8 --rate 2.4M", {"file": Path("-"), "layout": "cu8", "rate": 2.4e6}),
        ("calibrate a --out b --beacon -33.9,18.4", {"beacon": (-33.9, 18.4)}),
        ("receive s.toml -- --eras", {"name": "--eras"}),
        ("init", {"site_file": Path("site.toml")}),
    ],
)
def test_options_as_people_type_them(line, expected):
    assert parsed(line).items() >= expected.items()
