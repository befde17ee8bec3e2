"""A receiver's two ways to the fusion node. Receivers connect, so they may sit behind NAT."""

import contextlib
import socket
import struct
import time

import zmq

from semsense.errors import SemsenseError
from semsense.report import keys
from semsense.report.frame import LONGEST_BYTES
from semsense.report.wishes import Wish
from semsense.site import Site
from semsense.site.clips import PEAK
from semsense.site.link import split_address

PATIENCE_MS = 50  # the longest that a send blocks, so that a flowgraph can stop
REPORT_FRAMES = 16  # the most that one interval's report is cut into
LONGEST_STALL_S = 10.0  # of the fusion node, through which no report is lost
_QUEUE_FRAMES = 2000, 50_000  # the least, and the most: intervals may be microseconds long
_LONGEST_WISH_BYTES = 1024
BEACON = struct.Struct(">cd")  # a mark that starts no frame, and the fusion node's time
BEACON_MARK = b"\xff"


def frames_per_s(site: Site) -> float:
    """The most that a receiver is due to send: reports, channel state, clips, status and health."""
    clips = PEAK * site.clips.budget() / LONGEST_BYTES
    return (REPORT_FRAMES + 1) / site.interval_s + clips + 2 / site.link.status_s


def queue_frames(site: Site) -> int:
    """What one receiver may have waiting after a stall, with as much again to spare."""
    frames = round(2 * frames_per_s(site) * (LONGEST_STALL_S + site.link.deadline_s))
    return min(max(frames, _QUEUE_FRAMES[0]), _QUEUE_FRAMES[1])


class StreamUplink:
    """An XPUB socket. The fusion node's subscriptions tell when it comes and goes, and its time."""

    def __init__(
        self,
        address: str,
        key: keys.ReceiverKey | None,
        live: bool,
        deadline_s: float,
        queue: int = _QUEUE_FRAMES[0],
    ) -> None:
        # Its own context, since only ending a context waits for the last frames to leave.
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.XPUB)
        options = {
            zmq.IMMEDIATE: 1,
            zmq.XPUB_VERBOSE: 1,
            zmq.XPUB_NODROP: 1,
            zmq.SNDHWM: queue,
            zmq.SNDTIMEO: 0 if live else PATIENCE_MS,
            zmq.MAXMSGSIZE: _LONGEST_WISH_BYTES,
            zmq.RECONNECT_IVL: 20,
            zmq.RECONNECT_IVL_MAX: 250,
            zmq.LINGER: 0,
        }
        if live:
            # TCP backs off for minutes. A new connection is quicker, and carries no stale reports.
            give_up_ms = round(1000 * max(2 * deadline_s, 1))
            options |= {
                zmq.TCP_MAXRT: 3 * give_up_ms // 2,
                zmq.CONNECT_TIMEOUT: give_up_ms // 2,
                zmq.HANDSHAKE_IVL: 3 * give_up_ms,
            }
        for option, value in options.items():
            self._socket.setsockopt(option, value)
        if key:
            self._socket.curve_secretkey = key.secret.encode()
            self._socket.curve_publickey = zmq.curve_public(key.secret.encode())
            self._socket.curve_serverkey = key.fusion.encode()
        try:
            self._socket.connect(address)
        except zmq.ZMQError as error:
            self._context.destroy()
            raise SemsenseError(f"cannot connect to {address}: {error.strerror}") from None
        self.descriptor = int(self._socket.get(zmq.FD))
        self.connected, self.connections = False, 0
        self.wishes: list[Wish] = []  # for any receiver

    def listen(self, wait_ms: int = 0) -> float | None:
        """The time in the last beacon, if any has come."""
        beacon_s = None
        while (
            self._socket.poll(wait_ms)
            if wait_ms
            else int(self._socket.get(zmq.EVENTS)) & zmq.POLLIN
        ):
            message, wait_ms = self._socket.recv(), 0
            if len(message) == 1:
                self.connected = message == b"\x01"
                self.connections += self.connected
            elif message[:1] == b"\x01" and len(message) == 1 + BEACON.size:
                beacon_s = BEACON.unpack(message[1:])[1]
            elif message[:1] == b"\x01" and (wish := Wish.unpack(message[1:])):
                self.wishes.append(wish)
        return beacon_s

    def send(self, data: bytes) -> bool:
        try:
            self._socket.send(data)
        except zmq.Again:
            return False
        return True

    def close(self, last: bytes, linger_ms: int) -> bool:
        """Whether `last` was taken."""
        try:
            self._socket.setsockopt(zmq.SNDTIMEO, linger_ms)
            return self.connected and self.send(last)
        finally:
            self._context.destroy(linger_ms if self.connected else 0)


class DatagramUplink:
    """A UDP datagram for each frame, with a tag. Nothing says whether it arrived."""

    connected, connections = True, 1

    def __init__(self, address: str, key: keys.ReceiverKey) -> None:
        self._host, self._key = split_address(address), bytes.fromhex(key.datagram)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self.descriptor = self._socket.fileno()
        self._target: tuple[str, int] | None = None
        self._resolve_at = self._wished_s = 0.0
        self.wishes: list[Wish] = []

    def resolve(self) -> None:
        """It can block, so the thread that sends reports does not call it."""
        if time.monotonic() >= self._resolve_at:
            self._resolve_at = time.monotonic() + 1
            with contextlib.suppress(OSError):
                self._target = socket.gethostbyname(self._host[0]), self._host[1]
                self._resolve_at += 300

    def listen(self, wait_ms: int = 0) -> float | None:
        beacon_s = None
        with contextlib.suppress(OSError):
            for _ in range(100):
                data = keys.unseal(self._key, self._socket.recv(_LONGEST_WISH_BYTES))
                if data and len(data) == BEACON.size and data[:1] == BEACON_MARK:
                    beacon_s = BEACON.unpack(data)[1]
                elif data and (wish := Wish.unpack(data)) and wish.time_s > self._wished_s:
                    self._wished_s = wish.time_s  # an older one was recorded and sent again
                    self.wishes.append(wish)
        return beacon_s

    def send(self, data: bytes) -> bool:
        with contextlib.suppress(OSError):
            return bool(
                self._target and self._socket.sendto(keys.seal(self._key, data), self._target)
            )
        return False

    def close(self, last: bytes, linger_ms: int) -> bool:
        with self._socket:
            return self.send(last)
