"""What a study gives: tables, plots and raw results."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, SupportsFloat

from semsense.sheets import inert


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    rows: list[dict[str, Any]]

    def markdown(self) -> str:
        header = list(self.rows[0])
        cells = [
            header,
            *([_cell(row[key]) for key in header] for row in self.rows),
        ]
        widths = [max(3, *(len(row[i]) for row in cells)) for i in range(len(header))]
        cells.insert(1, ["-" * width for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
        return "\n".join([self.title, "", *lines] if self.title else lines)

    def csv(self) -> str:
        writer = csv.DictWriter(text := io.StringIO(), list(self.rows[0]))
        writer.writeheader()
        writer.writerows({key: inert(value) for key, value in row.items()} for row in self.rows)
        return text.getvalue()


@dataclass(frozen=True)
class Plot:
    """Curves of a table: a panel for each of `ys`, and a line for each value in the column `by`."""

    table: Table
    x: str
    ys: Sequence[str]
    by: str

    def save(self, path: Path) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5 * len(self.ys) + 1.5, 3.8), layout="constrained")
        for axes, y in zip(
            figure.subplots(1, len(self.ys), squeeze=False)[0], self.ys, strict=True
        ):
            for label in dict.fromkeys(row[self.by] for row in self.table.rows):
                rows = [row for row in self.table.rows if row[self.by] == label]
                axes.plot(
                    [r[self.x] for r in rows], [r[y] for r in rows], "o-", markersize=3, label=label
                )
            axes.set(xlabel=self.x, ylabel=y)
            axes.grid(alpha=0.3)
        figure.legend(
            *axes.get_legend_handles_labels(),
            loc="outside right center",
            title=self.by,
            fontsize="small",
        )
        figure.suptitle(self.table.title, fontsize="medium", wrap=True)
        figure.savefig(path, dpi=100)


@dataclass(frozen=True)
class Findings:
    """One piece of a study. A study is a generator of these, which `running.run_study` takes."""

    tables: list[Table]
    plots: list[Plot] = field(default_factory=list)
    # One for each scene or episode since the last piece.
    records: list[dict[str, Any]] = field(default_factory=list)
    # The tables hold what is known so far. Later ones of the same names may replace them.
    interim: bool = False


def _cell(value: object) -> str:
    return "" if value is None else str(value).replace("|", r"\|")


def percent(share: SupportsFloat | None, digits: int = 1) -> float | None:
    return None if share is None or math.isnan(share) else round(100 * float(share), digits)
