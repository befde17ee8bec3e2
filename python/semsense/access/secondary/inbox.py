"""The receiving side of a link: pieces to whole packets, each passed on once."""

from dataclasses import dataclass, field

from semsense.access.policy import SERVICES
from semsense.access.secondary.frames import (
    PACKET_NUMBERS,
    SLOT_NUMBERS,
    Header,
    Piece,
    byte_mask,
    unwrap,
)


@dataclass(frozen=True)
class Delivery:
    service: str
    number: int
    data: bytes
    delay_s: float  # from the slot in which it came to the sender, to the one it was passed on in


@dataclass
class Received:
    """Counts since the start."""

    packets: int = 0
    bytes: int = 0
    delay_s: float = 0.0  # of all those packets together
    lost: int = 0  # packets that the sender gave up
    frames: int = 0
    damaged: int = 0  # frames that were found, and failed their check


@dataclass
class _Assembly:
    slot: int
    data: bytearray
    missing: int  # a bit for each byte
    passed_on: bool = False


@dataclass
class _Stream:
    """One service's packets, from the oldest that is not yet passed on."""

    next: int
    packets: dict[int, _Assembly] = field(default_factory=dict)


class Inbox:
    """URLLC packets are passed on as soon as they are whole, and the others in their order."""

    def __init__(self, slot_s: float) -> None:
        self._slot_s = slot_s
        self._session: int | None = None
        self._streams: dict[int, _Stream] = {}
        self.counts = Received()

    def take(self, header: Header, pieces: list[Piece], slot: int) -> list[Delivery]:
        if header.session != self._session:
            self._session, self._streams = header.session, {}
        self.counts.frames += 1
        return [
            delivery
            for piece in pieces
            for delivery in self._take(piece, slot, header.acknowledged)
        ]

    def _take(self, piece: Piece, slot: int, acknowledged: bool) -> list[Delivery]:
        stream = self._streams.setdefault(piece.service, _Stream(piece.oldest))
        service, number = SERVICES[piece.service], unwrap(piece.packet, stream.next, PACKET_NUMBERS)
        oldest = number - (piece.packet - piece.oldest)
        ready = []  # numbers and packets
        if oldest > stream.next:
            ended = [(n, stream.packets.pop(n)) for n in sorted(stream.packets) if n < oldest]
            ready = [(n, packet) for n, packet in ended if not packet.missing]
            self.counts.lost += oldest - stream.next - len(ready)
            stream.next = oldest
        if number >= stream.next:
            packet = stream.packets.get(number)
            if packet is None or len(packet.data) != piece.size:
                packet = _Assembly(piece.slot, bytearray(piece.size), byte_mask(0, piece.size))
                stream.packets[number] = packet
            packet.data[piece.offset : piece.offset + len(piece.data)] = piece.data
            packet.missing &= ~byte_mask(piece.offset, len(piece.data))
            if not packet.missing and (service == "urllc" or not acknowledged):
                ready.append((number, packet))
        while stream.next in stream.packets and not stream.packets[stream.next].missing:
            ready.append((stream.next, stream.packets.pop(stream.next)))
            stream.next += 1
        return [self._pass_on(service, n, p, slot) for n, p in ready if not p.passed_on]

    def _pass_on(self, service: str, number: int, packet: _Assembly, slot: int) -> Delivery:
        packet.passed_on = True
        delay_s = (slot - unwrap(packet.slot, slot, SLOT_NUMBERS)) * self._slot_s
        self.counts.packets += 1
        self.counts.bytes += len(packet.data)
        self.counts.delay_s += delay_s
        return Delivery(service, number, bytes(packet.data), delay_s)
