"""Results as users get them, whether the reports come from receivers or from a log."""

from collections.abc import Sequence
from dataclasses import replace

from semsense.fusion.found import Closed
from semsense.fusion.interpreter import Interpreter
from semsense.fusion.naming import Namer
from semsense.site import Site
from semsense.values import Report, Result

_RISEN_DB = 3.0  # the least that a result mentions


class Fuser(Interpreter):
    """An interpreter that names known stations, and says whose noise has risen."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.namer = Namer(site, self.known)

    @property
    def last_number(self) -> int:
        """The highest that a track has had."""
        return self._tracker.last_number

    def count_from(self, number: int) -> None:
        """New tracks get higher numbers than this one."""
        self._tracker.last_number = max(self.last_number, number)

    def results(self, batch: Sequence[Closed]) -> list[Result]:
        results = []
        for (_, reports), result in zip(batch, super().results(batch), strict=True):
            risen = {
                self._site.names[r]: report.rise_db
                for r, report in sorted(reports.items())
                if isinstance(report, Report) and report.rise_db >= _RISEN_DB
            }
            if risen:
                result = replace(result, notes=result.notes | {"noise_rise_db": risen})
            results.append(self.namer.name(result))
        return results
