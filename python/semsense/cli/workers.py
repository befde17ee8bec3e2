"""The receivers of `semsense run` in processes of their own, where that pays."""

import contextlib
import logging
import multiprocessing
import os
import signal
import sys
import time
from multiprocessing.connection import Connection
from typing import Any

from semsense.cli import prepare_process
from semsense.cli.compiling import announce_compiling
from semsense.dsp.jit import cores
from semsense.errors import DriverStuck, SemsenseError
from semsense.inputs import open_source
from semsense.receiver.devices import check_distinct
from semsense.receiver.receiver import Receiver
from semsense.site import Site

log = logging.getLogger(__name__)
_WORTHWHILE_SAMPLES = 1e8
_RESTART_S = 1.0


class Workers:
    """A radio gets a process, since its driver may crash. A long replay gets one for each core."""

    def __init__(self, site: Site, names: list[str], erasure: float) -> None:
        check_distinct(site, names)
        self._site, self._erasure, self._address = site, erasure, ""
        samples = sum(open_source(site, name).samples(site.interval_s) for name in names)
        count = min(len(names), cores()) if samples > _WORTHWHILE_SAMPLES else 0
        if any(r.driver for r in site.receivers):
            count = len(names)
        self._groups = [names[i::count] for i in range(count)] if count > 1 or site.live else []
        self.kept = [] if self._groups else names  # for this process
        # A fork shares what is loaded, but is safe only now, before there are threads.
        self._context: Any = multiprocessing.get_context(
            "spawn" if site.live or sys.platform != "linux" else "fork"
        )
        self._running: list[tuple[Any, Connection, Any, float]] = []

    def __enter__(self) -> "Workers":
        if self._groups and not self._site.live:
            Receiver(self._site, self._groups[0][0])  # loads the kernels once, for every fork
        self._running = [self._launch(group) for group in self._groups]
        return self

    def __exit__(self, kind: type | None, *exception: object) -> None:
        try:
            if kind is SemsenseError:
                # A worker's own words are fuller than the frame that told fusion.
                ending = self._address and not self._site.live
                for _, pipe, _, _ in self._running:
                    _raise_failure(pipe, 5 if ending else 0, only_own=True)
        finally:
            for process, *_ in self._running:
                process.terminate()
            for process, *_ in self._running:
                process.join(6)
                process.kill()

    def start(self, address: str) -> None:
        self._address = address
        for _, pipe, _, _ in self._running:
            pipe.send(address)

    def check(self) -> int:
        """The samples played so far. Raises a worker's failure, and restarts a radio's that crashed."""
        for i, (process, pipe, _, started_s) in enumerate(self._running):
            code = process.exitcode
            _raise_failure(pipe, 0)
            if code is None or (code == 0 and not self._site.live):
                continue
            names = ", ".join(self._groups[i])
            if not self._site.live:
                raise SemsenseError(f"the process of {names} died (status {code})")
            if time.monotonic() - started_s > _RESTART_S:
                log.warning(
                    "the process of receiver '%s' died (status %d); starting it again", names, code
                )
                self._running[i] = self._launch(self._groups[i])
                self._running[i][1].send(self._address)
        return sum(played.value for _, _, played, _ in self._running)

    def _launch(self, names: list[str]) -> tuple[Any, Connection, Any, float]:
        (ours, theirs), played = self._context.Pipe(), self._context.RawValue("q")
        process = self._context.Process(
            target=_work, args=(self._site, names, self._erasure, theirs, played), daemon=True
        )
        # Held back until `_work` is ready for it, since it would end the start with a traceback.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        try:
            process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
        theirs.close()
        return process, ours, played, time.monotonic()


def _raise_failure(pipe: Connection, wait_s: float, only_own: bool = False) -> None:
    with contextlib.suppress(EOFError, OSError):
        if (
            pipe.poll(wait_s)
            and (message := pipe.recv())
            and not (only_own and "fusion node" in message)
        ):
            raise SemsenseError(message)


def _work(site: Site, names: list[str], erasure: float, pipe: Connection, played: Any) -> None:
    prepare_process()
    for number in (signal.SIGINT, signal.SIGHUP):  # the parent hears the terminal, and ends this
        signal.signal(number, signal.SIG_IGN)
    announce_compiling(f"receiver '{', '.join(names)}': ")
    os.dup2(2, 1)  # GNU Radio and drivers log to standard output, where the results may be going
    parent = os.getppid()

    def tick() -> None:
        played.value = flowgraph.played
        if os.getppid() != parent:
            raise KeyboardInterrupt

    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
        from gnuradio import semsense

        while not pipe.poll(0.5):
            if os.getppid() != parent:
                return
        flowgraph = semsense.site_flowgraph(
            site, None, names, erasure, local=True, address=pipe.recv()
        )
        semsense.run(flowgraph, tick)
    except DriverStuck as error:
        log.warning("%s", error)
        os._exit(1)  # to be started again
    except (SemsenseError, OSError) as error:
        with contextlib.suppress(OSError):
            pipe.send(str(error))
    except (KeyboardInterrupt, EOFError):
        pass
