"""The fenced samples of the manual, as it is or as it was at a commit."""

import re
from pathlib import PurePath
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt

import support

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in support.ROOT.glob("docs/*.md"))]
RELEASED = "64a1f06"


class Step(NamedTuple):
    """A whole sample, or one line of a shell sample."""

    language: str
    text: str


def today(page):
    return (support.ROOT / page).read_text()


def released():
    """The text of each page, by name."""
    listed = support.run("git", "ls-tree", "-r", "--name-only", RELEASED, cwd=support.ROOT)
    if listed.returncode:
        pytest.skip(f"this checkout does not have the commit {RELEASED}")
    return {
        name: support.run("git", "show", f"{RELEASED}:{name}", cwd=support.ROOT).stdout
        for name in listed.stdout.splitlines()
        if name == "README.md" or PurePath(name).match("docs/*.md")
    }


def steps(markdown):
    found = []
    for token in MarkdownIt().parse(markdown):
        if token.type == "fence" and token.info == "sh":
            lines = re.sub(r"(^|\s+)#.*", "", token.content.replace("\\\n", ""), flags=re.M)
            found += [Step("sh", line.strip()) for line in lines.splitlines() if line.strip()]
        elif token.type == "fence":
            found.append(Step(token.info, token.content))
    return found
