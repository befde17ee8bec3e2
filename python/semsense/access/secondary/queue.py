"""One service's packets, from when they come until they are acknowledged or given up."""

from collections import deque
from dataclasses import dataclass, replace

from semsense.access.secondary.frames import PIECE_BYTES, Piece, byte_mask

_WINDOW = 8192  # packets, from the oldest to the newest sent; it bounds the receiver's memory
_LEAST_PIECE = 8  # a packet is not split to send fewer bytes


@dataclass(eq=False)
class Packet:
    number: int
    data: bytes
    slot: int
    owed: int  # a bit for each byte that is not yet acknowledged


@dataclass(frozen=True)
class Part:
    packet: Packet
    offset: int
    length: int

    @property
    def owed(self) -> bool:
        return bool(self.packet.owed & byte_mask(self.offset, self.length))

    def settle(self) -> None:
        self.packet.owed &= ~byte_mask(self.offset, self.length)


class Queue:
    def __init__(self, service: int) -> None:
        self.service = service
        self.packets: deque[Packet] = deque()
        self.held = 0  # bytes, with a piece's header for each packet
        self.waiting = 0  # the same, of what is yet to be sent
        self._parts: deque[Part] = deque()
        self._count = 0

    def add(self, data: bytes, slot: int) -> None:
        self.packets.append(Packet(self._count, data, slot, byte_mask(0, len(data))))
        self._parts.append(Part(self.packets[-1], 0, len(data)))
        self._count += 1
        self.held += len(data) + PIECE_BYTES
        self.waiting += len(data) + PIECE_BYTES

    def first(self) -> Part | None:
        """What would be sent next."""
        while self._parts and not self._parts[0].owed:
            self._pop()
        if self._parts and self._parts[0].packet.number - self.packets[0].number < _WINDOW:
            return self._parts[0]
        return None

    def take(self, room: int) -> tuple[Part, Piece] | None:
        """As much of the first part as fits in `room` bytes."""
        part, room = self.first(), room - PIECE_BYTES
        if part is None or room < min(part.length, _LEAST_PIECE):
            return None
        self._pop()
        if part.length > room:
            self.put_back(replace(part, offset=part.offset + room, length=part.length - room))
            part = replace(part, length=room)
        packet, oldest = part.packet, self.packets[0].number
        data = packet.data[part.offset : part.offset + part.length]
        return part, Piece(
            self.service, packet.number, oldest, packet.slot, len(packet.data), part.offset, data
        )

    def put_back(self, part: Part) -> None:
        self._parts.appendleft(part)
        self.waiting += part.length + PIECE_BYTES

    def expire(self, before_slot: int) -> int:
        """Gives up the packets that came before this slot, and says how many."""
        count = 0
        for packet in self.packets:
            if packet.slot >= before_slot:
                break
            count, packet.owed = count + bool(packet.owed), 0
        return count

    def release(self) -> None:
        """Forgets the oldest packets, as far as nothing is owed of them."""
        while self.packets and not self.packets[0].owed:
            self.held -= len(self.packets.popleft().data) + PIECE_BYTES

    def start_again(self) -> None:
        """The receiver has lost its memory, and with it all that it had not yet passed on."""
        self.release()
        for packet in self.packets:
            packet.owed = byte_mask(0, len(packet.data))
        self._parts = deque(Part(packet, 0, len(packet.data)) for packet in self.packets)
        self.waiting = self.held

    def _pop(self) -> None:
        self.waiting -= self._parts.popleft().length + PIECE_BYTES
