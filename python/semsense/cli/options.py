"""What commands share: how one is declared, the kinds of value, and the common options."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from semsense import units


class Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # as declared, not by alphabet


class Command(click.Command):
    def __init__(self, *args: Any, example: str = "", compiles: bool = True, **more: Any) -> None:
        super().__init__(*args, **more)
        self.short_help = (self.help or "").partition("\n")[0]
        self._example, self._compiles = example, compiles

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\nExample: {ctx.command_path} {self._example}\n")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An option may be cut short, as long as only one starts that way."""
        names = [name for param in self.get_params(ctx) for name in param.opts]
        for i, word in enumerate(args[: [*args, "--"].index("--")]):
            start = word.partition("=")[0]
            meant = [name for name in names if name.startswith(start)]
            if start.startswith("--") and len(meant) == 1:
                args[i] = meant[0] + word.removeprefix(start)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if self._compiles:
            from semsense.cli.compiling import announce_compiling

            announce_compiling()
        return super().invoke(ctx)


def command(example: str, compiles: bool = True) -> Callable[[Callable], click.Command]:
    """Makes a function a command of the same name, with its docstring for help."""
    return click.command(cls=Command, example=example, compiles=compiles)


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """Unlike click's ranges, this refuses nan and inf."""

    def number(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            raise ValueError(f"'{text}' is not a {'whole ' * (kind is int)}number") from None
        if not (low <= value <= high and math.isfinite(value)):
            limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise ValueError(f"it must be {limits}")
        return value

    return number


def hertz(text: str) -> float:
    if (value := units.hertz(text)) < 0:
        raise ValueError("it cannot be negative")
    return value


def not_both(**given: object) -> None:
    if all(given.values()):
        raise click.UsageError(f"give --{' or --'.join(given)}, not both")


def together(*decorators: Callable) -> Callable:
    def decorate(function: Callable) -> Callable:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


COUNT, POSITIVE = number(int, 1), number(float, 0.001)
path = partial(click.argument, type=Path)
file = partial(click.option, type=Path)

site = path("site_file", metavar="SITE")
overwrite = click.option("--overwrite", is_flag=True, help="replace existing results")
as_json = click.option("--json", "as_json", is_flag=True, help="print JSON instead of a table")
out = file("--out", metavar="F.jsonl", help="write JSON Lines here; - is standard output")
tiles = click.option(
    "--tiles", default="", show_default=False, metavar="URL", help="a map, with {z}, {x} and {y}"
)
erasure = click.option(
    "--erasure",
    type=number(float, 0, 1),
    default=0.0,
    metavar="P",
    help="drop this share of the reports",
)


def scenes(default: str) -> Callable:
    return together(
        click.option(
            "--scenes",
            type=click.Choice(["town", "field", "reference"]),
            help=f"a town that lasts, or a new scene in each interval; default: {default}",
        ),
        click.option("--intervals", type=COUNT, help="how many to simulate"),
        click.option(
            "--receivers", type=number(int, 1, 4096), help="default: 4 to 8, by the scenes"
        ),
        click.option("--seed", type=number(int, 0), default=0),
    )


results = together(
    out,
    file(
        "--transmissions",
        metavar="F.csv",
        help="log each transmission, as .csv, .jsonl or .geojson",
    ),
    file("--geojson", metavar="F.geojson", help="write a point for each transmission"),
    file("--history", metavar="F.sqlite", help="keep a history here, in place of the site's own"),
    file("--log", metavar="LOG", help="log the reports, to calibrate or fuse again"),
    click.option(
        "--serve",
        is_flag=False,
        flag_value="127.0.0.1",
        metavar="[[HOST:]PORT]",
        help="serve the dashboard; by itself, on a free port on loopback",
    ),
    tiles,
    overwrite,
    click.option("--append", is_flag=True, help="add to existing results"),
)


@dataclass(frozen=True)
class Results:
    """The values of the options in `results`."""

    out: Path | None
    transmissions: Path | None
    geojson: Path | None
    history: Path | None
    log: Path | None
    serve: str | None
    tiles: str
    overwrite: bool
    append: bool

    def __post_init__(self) -> None:
        not_both(overwrite=self.overwrite, append=self.append)
