"""The sending side of a link: what goes into each slot's frames, and what is sent again.

Every frame has a new number, even if it repeats data. So a receipt says exactly which try arrived,
and how long the round trip took.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from semsense.access.controller import Packet
from semsense.access.policy import SERVICES, WEIGHTS
from semsense.access.secondary import frames
from semsense.access.secondary.frames import FRAME_NUMBERS, Header, Piece, Receipt, unwrap
from semsense.access.secondary.queue import Part, Queue
from semsense.access.simulation import URLLC_DEADLINE
from semsense.errors import SemsenseError

URLLC = SERVICES.index("urllc")
SMALLEST_BODY = 40  # a header, a short map and a piece
MOST_FRAMES = 48  # in a slot, so that a receipt's map covers several slots
_RECEIPT_SLOTS = 4  # for which a frame is acknowledged in every receipt
_LISTENING_SLOTS = 50  # for which a channel is asked for after the last traffic, in case of more
_SILENT_TIMEOUTS = 4  # with no answer, after which the peer is only probed
_LONGEST_TIMEOUT = 100
_KEPT_FLIGHTS = 4096


@dataclass
class Sent:
    """Counts since the start."""

    packets: int = 0  # that were handed in
    refused: int = 0  # because the queue was full
    expired: int = 0  # URLLC packets that were not acknowledged in time
    frames: int = 0  # that held data
    retries: int = 0  # of those, how many were not acknowledged, so that their data went again


@dataclass(frozen=True)
class _Flight:
    slot: int
    parts: list[tuple[Queue, Part]]


class Outbox:
    """`round_trip` is the fewest slots from sending a frame to sending with its receipt in hand."""

    def __init__(self, own: Header, round_trip: int = 4, queue_bytes: int = 1 << 24) -> None:
        """`own` has this node's network, node, session, and whether it wants receipts."""
        self._own, self._queue_bytes = own, queue_bytes
        self._queues = [Queue(service) for service in range(len(SERVICES))]
        self._served = [0.0] * len(SERVICES)  # bytes over the service's weight
        self._number = 0
        self._flying: dict[int, _Flight] = {}
        self._overdue: dict[int, _Flight] = {}  # sent again, though a receipt may still come
        self._round_trips = deque([round_trip], maxlen=32)
        self._peer: int | None = None  # its session
        self._heard: deque[tuple[int, int]] = deque()  # the peer's frames: slot and number
        self._answer_until = self._active_until = self._probed = -1  # slots
        self._unanswered_since: int | None = None
        self.counts = Sent()

    @property
    def held_bytes(self) -> int:
        return sum(queue.held for queue in self._queues)

    def add(self, data: bytes, service: str, slot: int) -> bool:
        """False if the queue is full."""
        if service not in SERVICES:
            raise SemsenseError(f"no service '{service}': give {', '.join(SERVICES)}")
        if len(data) > frames.LONGEST_PACKET:
            raise SemsenseError(
                f"a packet holds at most {frames.LONGEST_PACKET:,} bytes, and one had {len(data):,}"
            )
        queue = self._queues[SERVICES.index(service)]
        self.counts.packets += 1
        if queue.held + len(data) > self._queue_bytes:
            self.counts.refused += 1
            return False
        queue.add(data, slot)
        return True

    def hear(self, header: Header, slot: int) -> None:
        """Takes the header of a frame from the peer, before the frames of `slot` are made."""
        if self._peer not in (None, header.session):
            self._heard.clear()
            self._flying, self._overdue = {}, {}
            for queue in self._queues:
                queue.start_again()
        self._peer, self._unanswered_since = header.session, None
        if header.pieces and header.acknowledged:
            near = self._heard[-1][1] if self._heard else header.number
            self._heard.append((slot, unwrap(header.number, near, FRAME_NUMBERS)))
            # Twice, so that one lost receipt costs no retry.
            self._answer_until, self._active_until = slot + 1, slot + _LISTENING_SLOTS
        if header.receipt.session == self._own.session and header.receipt.heard:
            self._settle(header.receipt, slot)

    def frames(self, slot: int, rooms: Sequence[Sequence[int]]) -> list[list[bytes]]:
        """The bodies to send on each channel. `rooms` has the sizes that fit on each, best first."""
        self._review(slot)
        receipt = self._receipt(slot)
        most = MOST_FRAMES
        if self._deserted(slot):
            most = int(slot >= self._probed + self._timeout)
            self._probed = slot if most and rooms else self._probed
        made: list[list[bytes]] = [[] for _ in rooms]
        for bodies, sizes in zip(made, rooms, strict=True):
            for size in sizes:
                first = not any(made)
                if size < SMALLEST_BODY or sum(map(len, made)) >= most:
                    break
                body = self._body(slot, size, receipt, must=first and slot <= self._answer_until)
                if body is None:
                    break
                bodies.append(body)
        return made

    def demand(self, slot: int, users: int, room: int) -> list[Packet | None]:
        """The queue as the controller takes it: a user for each channel of `room` bytes needed."""
        wanted: list[Packet | None] = []
        before = 0
        for queue in self._in_turn():
            if part := queue.first():
                before += queue.waiting
                count = min(-(-before // room), users) - len(wanted)
                wanted += [(SERVICES[queue.service], max(slot - part.packet.slot, 0))] * count
        # A grant that is not used harms no one, and one in hand saves a receipt or a retry a slot.
        if not wanted and slot <= self._active_until:
            wanted = [("mmtc", 0)]
        return wanted + [None] * (users - len(wanted))

    @property
    def _timeout(self) -> int:
        """In slots. It leaves time for the second receipt."""
        return min(max(self._round_trips) + 1, _LONGEST_TIMEOUT)

    def _deserted(self, slot: int) -> bool:
        since = self._unanswered_since
        return since is not None and slot - since > _SILENT_TIMEOUTS * self._timeout

    def _settle(self, receipt: Receipt, slot: int) -> None:
        newest = unwrap(receipt.newest, self._number, FRAME_NUMBERS)
        latest = None  # the slot of the newest frame that is acknowledged only now
        for back in range(receipt.heard.bit_length()):
            if receipt.heard >> back & 1 and (
                flight := self._flying.pop(newest - back, None)
                or self._overdue.pop(newest - back, None)
            ):
                latest = flight.slot if latest is None else latest
                for _, part in flight.parts:
                    part.settle()
        if latest is not None:
            self._round_trips.append(slot - latest)
            self._retry(before_slot=latest)

    def _review(self, slot: int) -> None:
        self.counts.expired += self._queues[URLLC].expire(slot - URLLC_DEADLINE)
        if self._own.acknowledged:
            self._retry(before_slot=slot - self._timeout + 1)
        else:
            for flight in self._flying.values():
                for _, part in flight.parts:
                    part.settle()
            self._flying = {}
        for queue in self._queues:
            queue.release()

    def _retry(self, before_slot: int) -> None:
        for number in reversed([n for n, f in self._flying.items() if f.slot < before_slot]):
            flight = self._overdue[number] = self._flying.pop(number)
            self.counts.retries += any(part.owed for _, part in flight.parts)
            for queue, part in reversed(flight.parts):
                queue.put_back(part)
        while len(self._overdue) > _KEPT_FLIGHTS:
            del self._overdue[next(iter(self._overdue))]

    def _receipt(self, slot: int) -> Receipt:

        if slot > self._answer_until + _RECEIPT_SLOTS:
            self._heard.clear()
        while self._heard and self._heard[0][0] <= self._heard[-1][0] - _RECEIPT_SLOTS:
            self._heard.popleft()
        if self._peer is None or not self._heard:
            return Receipt()
        backs = {number for _, number in self._heard}
        newest = max(backs)
        heard = sum(1 << newest - n for n in backs if newest - n < 8 * frames.LONGEST_MAP)
        return Receipt(self._peer, newest, heard)

    def _body(self, slot: int, size: int, receipt: Receipt, must: bool) -> bytes | None:
        """One frame of up to `size` bytes. Unless it `must`, none is made for the receipt alone."""
        receipt = replace(receipt, heard=receipt.heard % (1 << 8 * (size - frames.HEADER_BYTES)))
        room = size - frames.HEADER_BYTES - receipt.size
        parts: list[tuple[Queue, Part]] = []
        pieces: list[Piece] = []
        while taken := next(((q, t) for q in self._in_turn() if (t := q.take(room))), None):
            queue, (part, piece) = taken
            parts.append((queue, part))
            pieces.append(piece)
            room -= frames.PIECE_BYTES + part.length
            self._charge(queue, frames.PIECE_BYTES + part.length)
        if not (pieces or must):
            return None
        header = replace(self._own, number=self._number, receipt=receipt, pieces=len(pieces))
        if pieces:
            self._flying[self._number] = _Flight(slot, parts)
            self._number, self._active_until = self._number + 1, slot + _LISTENING_SLOTS
            self.counts.frames += 1
            if self._own.acknowledged and self._unanswered_since is None:
                self._unanswered_since = slot
        return frames.pack(header, pieces)

    def _in_turn(self) -> list[Queue]:
        """URLLC goes first. The others share the rest by their weights."""
        return sorted(self._queues, key=lambda q: (q.service != URLLC, self._served[q.service]))

    def _charge(self, queue: Queue, size: int) -> None:
        if queue.service != URLLC:
            # A service that had nothing to send saves up no turns.
            before = self._served[queue.service]
            self._served = [max(served, before) for served in self._served]
            self._served[queue.service] += size / WEIGHTS[queue.service]
