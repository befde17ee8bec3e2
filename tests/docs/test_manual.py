"""Every sample of the manual runs, and so does every sample of the released manual."""

import os
import re
import sys

import nbformat
import pytest
from nbclient import NotebookClient

import support
from docs import samples
from docs.reader import SHOWN, Reader, excused
from docs.samples import Step
from semsense.cli import program
from semsense.training.recipe import load_recipe

TINY = {"bank": 12, "batch": 8}  # scenes to train on, and in each step
WITH_SAMPLES = [page for page in samples.PAGES if samples.steps(samples.today(page))]


@pytest.fixture
def follow(bus, tmp_path_factory, monkeypatch, capfd):
    """Takes steps in a new folder, with a home of its own, no screen, and stand-ins for radios."""

    def follow(steps):
        folder = tmp_path_factory.mktemp("page")
        monkeypatch.chdir(folder)
        for name in ("HOME", "STAND_IN_RADIOS"):
            monkeypatch.setenv(name, str(folder))
        Reader(capfd).follow(steps)

    for name in [name for name in os.environ if name.startswith(("GRC_", "XDG_", "SEMSENSE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    monkeypatch.setattr("semsense.evaluation.access._SIZES", ((4, 1),))
    monkeypatch.setattr("semsense.evaluation.access._LONG_SLOTS", 100)
    monkeypatch.setattr(
        "semsense.training.recipe.load_recipe", lambda name: load_recipe(name).changed(**TINY)
    )
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield follow
    for name in ("lowest", "mine"):  # the manual's own modules
        sys.modules.pop(name, None)


@pytest.mark.parametrize("page", WITH_SAMPLES)
def test_a_page_can_be_followed(follow, page):
    follow(samples.steps(samples.today(page)))


def test_the_released_manual_can_be_followed(follow):
    """A page is not run again if today's has all of its samples that run."""
    pages = samples.released()
    assert "docs/start.md" in pages
    for page, text in pages.items():
        now = samples.steps(samples.today(page)) if page in samples.PAGES else []
        then = samples.steps(text)
        changed = [step for step in then if step not in now and not excused(step)]
        follow(then if any(step.language not in (*SHOWN, "json") for step in changed) else changed)


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (Step("sh", "frobnicate --all"), AssertionError),
        (Step("sh", "semsense scan absent.cu8"), AssertionError),
        (Step("sh", "semsense init --no-such-option"), SystemExit),
        (Step("", "semsense init"), AssertionError),
        (Step("toml", "no_such_key = 1"), Exception),
        (Step("python", "import semsense; semsense.no_such_name"), AttributeError),
        (Step("ruby", "puts 1"), KeyError),
    ],
)
def test_a_sample_that_is_wrong_or_of_a_new_kind_fails(follow, step, error):
    with pytest.raises(error):
        follow([step])


@pytest.mark.parametrize(
    "pages",
    [lambda: map(samples.today, samples.PAGES), lambda: samples.released().values()],
    ids=["today", "released"],
)
def test_commands_named_in_sentences_have_those_options(pages):
    named = re.findall(r"`semsense ([a-z][^`]*)`", "\n".join(pages()))
    assert named
    for line in named:
        command, words = program(), line.split()
        while words and hasattr(command, "commands") and words[0][0].islower():
            command = command.commands[words.pop(0)]
        known = {name for parameter in command.params for name in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", line)) <= known | {"--help"}, line


def test_the_readmes_speeds_are_those_of_the_live_benchmarks():
    (claim,) = (p for p in samples.today("README.md").split("\n\n") if "semsense bench" in p)
    live = samples.today("docs/speed.md").partition("## A live receiver")[2].partition("\n## ")[0]
    assert "`semsense bench rtlsdr hackrf`" in claim and "`semsense bench rtlsdr hackrf`" in live
    rows = [line.strip("| ").split(" | ") for line in live.splitlines() if line.startswith("| ")]
    rtlsdr, memory, hackrf = rows[1:4]
    stated = re.findall(r"([\d.]+) (?:MB|times)", claim)
    assert stated == [memory[1], f"{float(rtlsdr[3]):.1f}", f"{1 / float(hackrf[3]):.1f}"]
    assert all(float(row[4]) <= 15 for row in rows[1:])


def test_the_notebook_runs_and_has_its_outputs_saved(tmp_path):
    notebook = nbformat.read(support.ROOT / "docs/research.ipynb", as_version=4)

    def kinds():
        return [
            {
                kind
                for output in cell.get("outputs", ())
                for kind in output.get("data", [output.get("name")])
            }
            - {"stderr"}
            for cell in notebook.cells
        ]

    saved = kinds()
    NotebookClient(notebook, timeout=900).execute(cwd=tmp_path)
    assert kinds() == saved and any("image/png" in cell for cell in saved)
