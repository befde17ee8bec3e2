"""Reports over ZeroMQ. Receivers connect and the fusion node binds, so receivers may sit behind NAT."""

import contextlib
import logging
import socket
import time
from collections.abc import Sequence

import zmq

from semsense.errors import SemsenseError
from semsense.report import frame
from semsense.report.frame import End, Kind, Status

log = logging.getLogger(__name__)
PATIENCE_MS = 50  # the longest that any call here blocks, so that a flowgraph can stop
_QUEUE_FRAMES = 2000
_LINGER_MS = 60_000


class Publisher:
    """Live, a report that cannot go now is dropped. In replay the publisher waits instead."""

    def __init__(self, address: str, receiver: int, status: Status, live: bool) -> None:
        self._address, self._receiver, self._status, self._live = address, receiver, status, live
        # Its own context, since only ending a context waits for the last frames to leave.
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.XPUB)
        self._socket.setsockopt(zmq.IMMEDIATE, 1)
        self._socket.setsockopt(zmq.XPUB_VERBOSE, 1)
        self._socket.setsockopt(zmq.XPUB_NODROP, 1)
        self._socket.setsockopt(zmq.SNDHWM, _QUEUE_FRAMES)
        self._socket.setsockopt(zmq.SNDTIMEO, 0 if live else PATIENCE_MS)
        self._socket.setsockopt(zmq.MAXMSGSIZE, 1024)
        self._socket.setsockopt(zmq.RECONNECT_IVL, 20)
        self._socket.setsockopt(zmq.RECONNECT_IVL_MAX, 500)
        self._socket.setsockopt(zmq.LINGER, 0)
        try:
            self._socket.connect(address)
        except zmq.ZMQError as error:
            self._context.destroy()
            raise SemsenseError(f"cannot connect to {address}: {error.strerror}") from None
        self._heard = self._introduced = False
        self._complain_at = time.monotonic() + 2
        self._next = 0
        self.sent = self.dropped = 0

    def publish(self, intervals: Sequence[int], frames: Sequence[bytes]) -> int:
        """How many were dealt with; offer the rest again. An empty frame marks a silent interval."""
        self._listen(0 if self._live or self._heard else PATIENCE_MS)
        if self._heard and not self._introduced:
            self._introduced = self._control(Kind.STATUS, intervals[0], self._status.pack())
        if not (self._introduced or self._live):
            return 0
        for done, (interval, data) in enumerate(zip(intervals, frames, strict=True)):
            if data:
                if self._introduced and self._send(data):
                    self.sent += 1
                elif self._live:
                    self.dropped += 1
                else:
                    return done
            self._next = interval + 1
        return len(frames)

    def close(self, failure: str = "") -> None:
        """Tell fusion that nothing more will come, and why if it is a failure."""
        if self.dropped:
            log.warning(
                "receiver '%s' sent %d reports, and could not send %d",
                self._status.name,
                self.sent,
                self.dropped,
            )
        hurry = bool(failure) or self._live
        linger_ms = 500 if hurry else _LINGER_MS
        try:
            if not self._heard:
                self._listen(linger_ms if failure else 0)
            self._socket.setsockopt(zmq.SNDTIMEO, linger_ms)
            end = End(self.sent, failure).pack()
            if self._heard and not self._control(Kind.END, self._next, end) and not hurry:
                raise SemsenseError(f"the fusion node at {self._address} stopped taking reports")
        finally:
            self._context.destroy(linger_ms if self._heard else 0)

    def _listen(self, wait_ms: int) -> None:
        """Follow the fusion node's subscription, which tells when it comes and goes."""
        while self._socket.poll(wait_ms):
            self._heard, self._introduced, wait_ms = self._socket.recv()[:1] == b"\x01", False, 0
            if not (self._heard or self._live):
                raise SemsenseError(
                    f"the fusion node at {self._address} went away during the replay"
                )
        if not self._heard and time.monotonic() > self._complain_at:
            log.warning(
                "receiver '%s' is waiting for a fusion node at %s", self._status.name, self._address
            )
            self._complain_at = time.monotonic() + 60

    def _control(self, kind: Kind, interval: int, payload: bytes) -> bool:
        return self._send(
            frame.encode(
                kind, self._receiver, frame.model_tag(self._status.model), interval, payload
            )
        )

    def _send(self, data: bytes) -> bool:
        try:
            self._socket.send(data)
        except zmq.Again:
            return False
        return True


class Subscriber:
    def __init__(self, address: str) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.SUB)
        self._socket.setsockopt(zmq.RCVHWM, _QUEUE_FRAMES)
        self._socket.setsockopt(zmq.MAXMSGSIZE, 4096)  # a peer that sends more is disconnected
        self._socket.setsockopt(zmq.BACKLOG, frame.MOST_RECEIVERS)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.subscribe(b"")
        host, _, port = address.removeprefix("tcp://").rpartition(":")
        try:
            # ZeroMQ binds to numbers and interfaces, not to names.
            self._socket.bind(f"tcp://{host if host == '*' else socket.gethostbyname(host)}:{port}")
        except (zmq.ZMQError, OSError) as error:
            self._context.destroy()
            raise SemsenseError(f"cannot listen at {address}: {error.strerror}") from None
        self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def receive(self, most: int) -> list[bytes]:
        """Up to `most` frames; none if nothing comes for a moment."""
        frames: list[bytes] = []
        if self._socket.poll(PATIENCE_MS):
            with contextlib.suppress(zmq.Again):
                while len(frames) < most:
                    frames.append(self._socket.recv(zmq.DONTWAIT))
        return frames

    def close(self) -> None:
        self._context.destroy()
