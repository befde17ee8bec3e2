"""The base of every block: it turns GNU Radio's silent failures into one loud one.

Left alone, an exception in `work` or `start` hangs the flowgraph, one in a message handler is
lost, one in `stop` aborts the process, and a block with no Python reference crashes it.
"""

import atexit
import ctypes
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pmt
from gnuradio import gr
from gnuradio.semsense._messages import to_pmt
from gnuradio.semsense._reading import from_pmt

from semsense.errors import SemsenseError

DONE = -1
_NAP_MS = 1
Streams = list[np.ndarray]

_lock = threading.Lock()
_active: set["Block"] = set()  # built or running; also the reference that keeps them alive
_failure: BaseException | None = None  # until `run` raises it
_collectors = 0  # how many callers of `run` are waiting to raise it


class Block(gr.basic_block):
    """Subclasses override `begin`, `process` and `finish`, which may all raise."""

    recorded = False  # whether it is a source that plays as fast as it is taken, and ends

    def __init__(self, inputs: Sequence[Any] = (), outputs: Any = (), batch: int = 1) -> None:
        """Buffers on both sides hold at least twice `batch` items, since each call into Python costs."""
        super().__init__(f"semsense.{type(self).__name__}", inputs, outputs)
        self.halted = ""  # why the run was cut short
        self._batch, self._held = batch, (0, 0)
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.set_output_multiple(batch)
        if not len(inputs):
            stay_awake(self)
        # A program from Companion stops in good order on SIGTERM, but a closed terminal would kill it.
        _handle(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        _active.add(self)

    def begin(self) -> None:
        """Called on the block's thread, before any work."""

    def process(self, inputs: Streams, outputs: Streams) -> int:
        """As `general_work`. It must return every so often, so that the flowgraph can stop."""
        raise NotImplementedError

    def finish(self) -> None:
        """Called once the block has ended, for whatever reason."""

    def listen(self, port: str, handler: Callable[[Any], None], raw: bool = False) -> None:
        """Register a message input, whose handler gets Python values, or PMTs if `raw`."""
        self.message_port_register_in(pmt.intern(port))

        def guarded(message: Any) -> None:
            self._guard(lambda: handler(message if raw else from_pmt(message)))

        # GNU Radio finds a handler by its name, as an attribute of the block.
        guarded.__name__ = f"_on_{port}"
        setattr(self, guarded.__name__, guarded)
        self.set_msg_handler(pmt.intern(port), guarded)

    def post(self, port: str, values: Sequence[Any]) -> None:
        """Send Python values from a message output. Converting is slow, so only if it is connected."""
        if values and self.heard(port):
            for value in values:
                self.message_port_pub(pmt.intern(port), to_pmt(value))

    def heard(self, port: str) -> bool:
        return not pmt.is_null(self.message_subscribers(pmt.intern(port)))

    def drain(self, port: str) -> None:
        """Handle the messages that wait at an input now."""
        symbol = pmt.intern(port)
        while self.nmsgs(symbol) and not self.halted:
            getattr(self, f"_on_{port}")(self.delete_head_nowait(symbol))

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [1] * ninputs

    def start(self) -> bool:
        _active.add(self)
        # Unless something holds it, Python's state for this thread is made anew for every call.
        self._held = threading.get_ident(), ctypes.pythonapi.PyGILState_Ensure()
        # The buffers are allocated by now. Keeping the multiple would lose the end of a stream.
        self.set_output_multiple(1)
        self._guard(self.begin)
        return True

    def general_work(self, inputs: Streams, outputs: Streams) -> int:
        made = None if self.halted else self._guard(lambda: self.process(inputs, outputs))
        return DONE if made is None else made

    def stop(self) -> bool:
        self._guard(self.finish)
        self.set_output_multiple(self._batch)
        _active.discard(self)
        (thread, state), self._held = self._held, (0, 0)
        if thread == threading.get_ident():
            ctypes.pythonapi.PyGILState_Release(state)
        return True

    def _guard(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except KeyboardInterrupt:  # from a long step that saw the command being stopped
            halt("interrupted")
            return None
        except Exception as error:
            _fail(self, error)
            return None


def built() -> list[Block]:
    """The blocks of this process that have not ended."""
    return list(_active)


def stay_awake(source: Any) -> None:
    """By default, a source that has nothing to give is put to sleep for 250 ms."""
    source.set_blkd_input_timer_value(_NAP_MS)


def _handle(number: int, handler: Callable[..., None]) -> bool:
    """Takes a signal that would kill the process, and leaves alone one that the program has taken."""
    free = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(number) == signal.SIG_DFL
    )
    if free:
        signal.signal(number, handler)
    return free


@contextmanager
def _interruptible() -> Iterator[None]:
    taken = _handle(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if taken:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds back the signals that end a run, until the end of the `with`."""
    main = threading.current_thread() is threading.main_thread()
    came: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: came.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if main and callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if came:
            signal.raise_signal(came[0])


def halt(reason: str) -> None:
    """End every block of this process. A block that ends takes those wired to it along."""
    for block in built():
        block.halted = block.halted or reason


def _fail(block: Block, error: Exception) -> None:
    global _failure
    if not isinstance(error, SemsenseError | BrokenPipeError):
        cause, error = (
            error,
            SemsenseError(f"{block.name()} failed: {type(error).__name__}: {error}"),
        )
        error.__cause__ = cause
    with _lock:
        # What fails after a halt is only its consequence.
        if not block.halted:
            _failure = error
            if not _collectors:
                print(f"semsense: error: {error}", file=sys.stderr, flush=True)
            block.halted = str(error)
            halt(str(error))


@_interruptible()
def run(flowgraph: gr.top_block, tick: Callable[[], None] = lambda: None) -> None:
    """Run a flowgraph to its end, calling `tick` ten times a second.

    Unlike `top_block.run`, it raises a block's failure, and KeyboardInterrupt on Ctrl-C,
    SIGTERM or SIGHUP.
    """
    global _failure, _collectors
    ended = threading.Event()

    def wait() -> None:
        flowgraph.wait()
        ended.set()

    def stop() -> None:
        halt("interrupted")
        flowgraph.stop()
        if waiter.ident:
            ended.wait()

    waiter = threading.Thread(target=wait, daemon=True)
    _collectors += 1
    try:
        try:
            # A flowgraph that has started and is not waited for would crash the process at its exit.
            with _uninterrupted():
                flowgraph.start()
                waiter.start()
            while not ended.wait(0.1):
                tick()
                if _failure:
                    flowgraph.stop()
        except BaseException as cause:
            try:
                stop()
            except KeyboardInterrupt:
                # A write to a closed terminal fails before its SIGHUP comes. Only a second signal forces.
                if not isinstance(cause, KeyboardInterrupt):
                    stop()
                raise
            raise
    finally:
        _collectors -= 1
        failure, _failure = _failure, None
    if failure:
        raise failure


@atexit.register
def _exit_on_failure() -> None:
    """A program that Companion generates knows nothing of failures, and would exit with 0."""
    if _failure:
        sys.stderr.flush()
        if not isinstance(_failure, BrokenPipeError):
            sys.stdout.flush()
        os._exit(1)
