"""The fusion node's side of the link. It passes on only what a receiver may say, at a sane rate."""

import contextlib
import errno
import logging
import math
import socket
import time
from collections import Counter

import zmq
from zmq.utils import z85

from semsense.errors import SemsenseError
from semsense.report import frame, keys
from semsense.report.control import name_tag
from semsense.report.senders import Senders
from semsense.report.spectrum import WISH_EVERY_S
from semsense.report.uplinks import BEACON, BEACON_MARK, frames_per_s, queue_frames
from semsense.report.wishes import Asked, Wish, wishes_of
from semsense.site import Site
from semsense.site.link import MOST_RECEIVERS, listening_host, split_address

log = logging.getLogger(__name__)
_WAIT_MS = 20
_BEACON_S, _KEYS_S, _TELL_S = 0.25, 0.5, 60
_SWEEP_NEW_S, _SWEEP_AGAIN_S = 1.5, 2.0
_NEWS_PER_S = 20  # status and health are also sent whenever they change
_MOST_TURNS = 4096  # frames that one call looks at, so that a flood cannot hold it


class Subscriber:
    def __init__(self, site: Site, address: str = "") -> None:
        self._site, self._live, self._now_s = site, site.live, site.pace.now_s
        self._curve = site.link.needs_keys(address)
        datagrams = any(r.datagrams for r in site.receivers)
        self._key_file = keys.fusion_file(site.keys_folder) if self._curve or datagrams else None
        self._speakers: dict[object, int] = {}  # receivers, by public key
        self._shared: dict[int, bytes] = {}  # the keys of their datagrams
        secret = self._read_keys().secret if self._key_file else ""
        # Each receiver may send twice its due, and at once what a stall here has held back.
        self._allowed = 2 * frames_per_s(site) + _NEWS_PER_S
        self._burst = float(queue_frames(site))
        self._credit = [self._burst] * len(site.receivers)
        self._credited_s = [time.monotonic()] * len(site.receivers)
        self._beacon_s = self._checked_s = 0.0
        self._wishes, self._wished_s = wishes_of(site), dict[int, float]()
        self._addresses: dict[int, tuple[str, int]] = {}  # of those that send datagrams
        self._sweep = b"", 0.0, 0.0  # as last told, since when, and when last
        self._flooded_s = -math.inf
        self.dropped: Counter[str] = Counter()
        self._senders = Senders(site.names, self.dropped)
        self._spare: list[bytes] = []  # a status may release one frame more than there is room for

        self._context, self._poller = zmq.Context(), zmq.Poller()
        self._socket = self._context.socket(zmq.SUB)
        self._socket.setsockopt(zmq.RCVHWM, queue_frames(site))
        self._socket.setsockopt(zmq.MAXMSGSIZE, 4096)  # a peer that sends more is disconnected
        self._socket.setsockopt(zmq.BACKLOG, MOST_RECEIVERS)
        self._socket.setsockopt(zmq.HANDSHAKE_IVL, 10_000)
        self._socket.setsockopt(zmq.TCP_KEEPALIVE, 1)
        self._socket.setsockopt(zmq.TCP_KEEPALIVE_IDLE, 60)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.subscribe(b"")
        self._poller.register(self._socket, zmq.POLLIN)
        self._doorman, self._udp = None, None
        if self._curve:
            self._doorman = self._context.socket(zmq.REP)
            self._doorman.bind("inproc://zeromq.zap.01")
            self._poller.register(self._doorman, zmq.POLLIN)
            self._socket.curve_secretkey, self._socket.curve_server = secret.encode(), True
        address = address or site.link.bind or site.link.address
        host, port = split_address(address)
        try:
            host = listening_host(host, self._curve)
            self._socket.bind(f"tcp://{host}:{port}")
            self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
            if datagrams:
                self._udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
                self._udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
                self._udp.bind((host, split_address(self.address)[1]))
                self._udp.setblocking(False)
                self._poller.register(self._udp.fileno(), zmq.POLLIN)
        except (zmq.ZMQError, OSError) as error:
            self.close()
            elsewhere = error.errno == errno.EADDRNOTAVAIL or isinstance(error, socket.gaierror)
            raise SemsenseError(
                f"cannot listen at {address}: {error.strerror or error}"
                + f'; if receivers reach this host by it, set link.bind = "tcp://0.0.0.0:{port}"'
                * elsewhere
            ) from None

    def receive(self, most: int) -> list[bytes]:
        """Up to `most` frames; none if nothing comes for a moment."""
        self._tend()
        frames, self._spare = self._spare, []
        ready = dict(self._poller.poll(0 if frames else _WAIT_MS))
        if self._doorman in ready:
            self._answer_door()
        if self._udp and self._udp.fileno() in ready:
            self._read_datagrams(self._udp, frames, (most + 1) // 2)
        if self._socket in ready:
            self._read_stream(frames, most)
        self._spare = frames[most:]
        return frames[:most]

    def close(self) -> None:
        self._context.destroy(0)
        if self._udp:
            self._udp.close()

    def _read_stream(self, frames: list[bytes], most: int) -> None:
        """ZeroMQ takes from each connection in turn, so none can keep another waiting."""
        now_s = time.monotonic()
        with contextlib.suppress(zmq.Again):
            for _ in range(_MOST_TURNS):
                if len(frames) >= most:
                    return
                message = self._socket.recv(zmq.DONTWAIT, copy=False)
                proven = self._speakers.get(message["User-Id"], -1) if self._curve else None
                passed = self._senders.sort(message.get(zmq.SRCFD), message.bytes, proven)
                frames += [data for data in passed if self._passes(data, now_s)]

    def _read_datagrams(self, udp: socket.socket, frames: list[bytes], most: int) -> None:
        now_s = time.monotonic()
        with contextlib.suppress(OSError):
            for _ in range(_MOST_TURNS):
                if len(frames) >= most:
                    return
                datagram, sender = udp.recvfrom(256)
                key = self._shared.get(frame.claimed_receiver(datagram))
                if not key or not (data := keys.unseal(key, datagram)):
                    self.dropped["wrong key"] += 1
                elif self._passes(data, now_s):
                    frames.append(data)
                    if data[0] & 7 == frame.Kind.HEALTH:
                        self._addresses[frame.claimed_receiver(data)] = sender
                        udp.sendto(keys.seal(key, BEACON.pack(BEACON_MARK, self._now_s())), sender)

    def _passes(self, data: bytes, now_s: float) -> bool:
        r = frame.claimed_receiver(data)
        if not frame.HEADER_BYTES <= len(data) <= frame.LONGEST_BYTES:
            self.dropped["wrong length"] += 1
            return False
        if data[0] >> 4 != frame.VERSION:
            self.dropped["unknown version or kind"] += 1
            return False
        if r >= len(self._credit):
            self.dropped["unknown receiver"] += 1
            return False
        if self._live:
            credit = min(
                self._credit[r] + (now_s - self._credited_s[r]) * self._allowed, self._burst
            )
            self._credit[r], self._credited_s[r] = credit - (credit >= 1), now_s
            if credit < 1:
                self.dropped["flood"] += 1
                if now_s - self._flooded_s > _TELL_S:
                    self._flooded_s = now_s
                    log.warning("receiver '%s' sends too many frames", self._site.names[r])
                return False
        return True

    def _tend(self) -> None:
        now_s = time.monotonic()
        if self._live and now_s - self._beacon_s > _BEACON_S:
            # A subscription is the one thing that a SUB socket can say.
            self._beacon_s, beacon = now_s, BEACON.pack(BEACON_MARK, self._now_s())
            self._socket.subscribe(beacon)
            self._socket.unsubscribe(beacon)
            for r in self._wishes.spectra.wanted():
                if now_s - self._wished_s.get(r, -math.inf) >= WISH_EVERY_S:
                    self._wished_s[r] = now_s
                    self._wish(r, Asked.SPECTRUM, b"")
            self._tell_sweep(now_s)
        while self._wishes.waiting:
            self._wish(*self._wishes.waiting.popleft())
        if self._key_file and now_s - self._checked_s > _KEYS_S:
            self._checked_s = now_s
            if self._version() != self._read_version:
                try:
                    self._read_keys()
                    out = [n for r, n in enumerate(self._site.names) if r not in self._shared]
                    log.info("read the changed keys; shut out: %s", ", ".join(out[:20]) or "none")
                except SemsenseError as error:
                    self._speakers, self._shared = {}, {}
                    log.warning("%s; no receiver is admitted until it is right", error)

    def _tell_sweep(self, now_s: float) -> None:
        """Often while it is new, and then now and again, for receivers that have restarted."""
        told, since_s, last_s = self._sweep
        if told != self._wishes.sweep:
            told, since_s = self._wishes.sweep, now_s
        if told and (now_s - since_s < _SWEEP_NEW_S or now_s - last_s > _SWEEP_AGAIN_S):
            self._sweep = told, since_s, now_s
            streaming = [r for r, own in enumerate(self._site.receivers) if not own.datagrams]
            for r in (*streaming[:1], *self._addresses):  # every stream gets every subscription
                self._wish(r, Asked.SWEEP, told)

    def _wish(self, r: int, what: Asked, body: bytes) -> None:
        wish = Wish(what, name_tag(self._site.names[r]), self._now_s(), body).pack()
        if not self._site.receivers[r].datagrams:
            self._socket.subscribe(wish)
            self._socket.unsubscribe(wish)
        elif self._udp and r in self._addresses and r in self._shared:
            with contextlib.suppress(OSError):
                self._udp.sendto(keys.seal(self._shared[r], wish), self._addresses[r])

    def _version(self) -> tuple[int, int] | None:
        assert self._key_file
        with contextlib.suppress(OSError):
            return self._key_file.stat().st_ino, self._key_file.stat().st_ctime_ns
        return None

    def _read_keys(self) -> keys.FusionKey:
        assert self._key_file
        self._read_version = self._version()
        node = keys.read_key(self._key_file, keys.FusionKey)
        admitted = {
            r: key for r, name in enumerate(self._site.names) if (key := node.receivers.get(name))
        }
        self._speakers = {key.public: r for r, key in admitted.items()}
        self._shared = {r: bytes.fromhex(key.datagram) for r, key in admitted.items()}
        return node

    def _answer_door(self) -> None:
        """ZeroMQ's authentication protocol. Each frame then carries the key that its sender proved."""
        assert self._doorman
        with contextlib.suppress(zmq.Again):
            for _ in range(256):
                version, request, *_, credential = self._doorman.recv_multipart(zmq.DONTWAIT)
                public = z85.encode(credential) if len(credential) == 32 else b""
                known = public.decode() in self._speakers
                self.dropped["wrong key"] += not known
                # 300 is a passing refusal, after which a receiver tries again: its key may be on the way.
                self._doorman.send_multipart(
                    [version, request, b"200" if known else b"300", b"", public, b""]
                )
