"""A saved output, read into a temporary history while the page already shows it."""

import bisect
import contextlib
import itertools
import shutil
import tempfile
import threading
from array import array
from collections.abc import Iterator
from pathlib import Path

from semsense.dashboard.board import Board
from semsense.errors import SemsenseError
from semsense.fusion.fuser import DESCRIBED_EVERY, Fuser
from semsense.history import importing
from semsense.history.writer import Writer
from semsense.inputs import open_source
from semsense.site import Site
from semsense.site.receiver import Receiver
from semsense.values import Line, Result, seconds_of

_ROUNDING_S = 2e-6  # of a line's time
_MARK_BYTES = 4096


class SavedRun(Board):
    temporary = True

    def __init__(self, site: Site, path: Path) -> None:
        self._path, self._size = path, path.stat().st_size
        self._marks = self._read_marks()
        site = _as_it_ran(site, path)
        fuser = Fuser(site)
        if not fuser.known.sample_rate:
            with contextlib.suppress(SemsenseError):
                source = open_source(site, site.names[0])
                fuser.known.sample_rate = source.sample_rate
                fuser.known.center_hz = source.center_hz
        self._folder = tempfile.mkdtemp(prefix="semsense-")
        writer = Writer(Path(self._folder, "run.sqlite"), site, fuser, live=False)
        super().__init__(writer.path, site)
        self._times_s, self._offsets = array("d"), array("q")  # of the lines, in order of time
        self._read_bytes, self._failure = 0, ""
        self._closing, self.ready = threading.Event(), threading.Event()
        threading.Thread(target=self._read, args=(site, fuser, writer), daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        self.ready.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def check(self) -> None:
        if self._failure:
            raise SemsenseError(self._failure)
        try:
            same = self._read_marks() == self._marks
        except OSError:
            same = False
        if not same:
            raise SemsenseError(f"{self._path} was deleted or replaced; start `view` again")

    def results(self, until_s: float) -> Iterator[Result]:
        with self._path.open("rb") as file:
            for number in reversed(range(bisect.bisect_left(self._times_s, until_s - 1e-6))):
                file.seek(self._offsets[number])
                with contextlib.suppress(*importing.DAMAGE):
                    yield Result.from_dict(importing.parsed(file.readline()))

    def mode(self) -> str:
        return "saved"

    def remarks(self) -> Line:
        if self.ready.is_set():
            return {}
        return {"reading": True, "notice": f"Reading the run: {self._read_bytes / self._size:.0%}"}

    def _read_marks(self) -> tuple[bytes, bytes]:
        """Both ends of the file as it was, which stay the same if it is only added to."""
        with self._path.open("rb") as file:
            head = file.read(min(_MARK_BYTES, self._size))
            file.seek(max(self._size - _MARK_BYTES, 0))
            return head, file.read(min(_MARK_BYTES, self._size))

    def _read(self, site: Site, fuser: Fuser, writer: Writer) -> None:
        try:
            with contextlib.closing(writer):
                for offset, result in importing.outputs(self._path, site, fuser, writer):
                    if self._closing.is_set() or offset >= self._size:
                        break
                    time_s, self._read_bytes = seconds_of(result.time), offset
                    if not self._times_s or time_s > self._times_s[-1]:
                        self._offsets.append(offset)
                        self._times_s.append(time_s)
        except (SemsenseError, OSError) as error:
            self._failure = str(error)
        finally:
            self.ready.set()


def _described(site: Site, own: importing.Described) -> Site:
    receivers = [
        Receiver(name=name, x_m=place and place[0], y_m=place and place[1])
        for name, place in own.receivers_m.items()
    ]
    return site.changed(receivers=receivers, origin=own.origin, area=own.area, stated_band=own.band)


def _as_it_ran(site: Site, path: Path) -> Site:
    """With the run's own interval, receivers and band, since the site file may have changed."""
    results: list[Result] = []
    for _, line in itertools.islice(importing.lines(path), DESCRIBED_EVERY + 1):
        with contextlib.suppress(*importing.DAMAGE):
            results.append(importing.checked_result(line))
            if "site" in line:
                site = _described(site, importing.Described(**line["site"]))
                break
    if not results:
        raise SemsenseError(f"{path} is not a history, nor the output of `semsense run` or `fuse`")
    for result in results:
        importing.check_receivers(path, site, result.receivers)
    time_s, interval = seconds_of(results[-1].time), results[-1].interval
    exact_s = time_s / interval if interval else site.interval_s
    fitting = (
        interval_s
        for interval_s in (site.interval_s, float(f"{exact_s:.6g}"))
        if abs(interval * interval_s - time_s) < _ROUNDING_S
    )
    return site.changed(interval_s=next(fitting, exact_s)).replayed()
