"""A frame's body: a header with acknowledgements, and pieces of packets. Numbers are big-endian."""

import struct
from dataclasses import dataclass

from semsense.access.policy import SERVICES
from semsense.errors import SemsenseError

VERSION = 1
LONGEST_PACKET = 65_535
MOST_NETWORKS = 256
RECEIPT_BYTES, LONGEST_MAP = 2, 32  # of a receipt's map: usually, and at most
FRAME_NUMBERS = SLOT_NUMBERS = SESSIONS = 1 << 16
PACKET_NUMBERS = 1 << 32

# Version and flags, network, session, frame number; the peer's session, its newest frame, and the
# length of the map of those heard; and how many pieces follow the map.
_HEADER = struct.Struct(">BBHHHHBB")
# Service and length, packet number, how far back the oldest is, the slot it came in, its size, offset.
_PIECE = struct.Struct(">HIHHHH")
HEADER_BYTES, PIECE_BYTES = _HEADER.size, _PIECE.size
_NODE, _ACKNOWLEDGED = 1, 2
_VERSION_SHIFT, _SERVICE_SHIFT = 4, 14


@dataclass(frozen=True)
class Receipt:
    """Which of a session's frames were heard: bit i of `heard` stands for frame `newest` - i."""

    session: int = 0
    newest: int = 0
    heard: int = 0

    @property
    def size(self) -> int:
        return -(-self.heard.bit_length() // 8)


@dataclass(frozen=True)
class Header:
    network: int
    node: int
    session: int  # new each time that the node starts
    number: int
    acknowledged: bool  # whether the sender tries again until it has a receipt
    receipt: Receipt
    pieces: int


@dataclass(frozen=True)
class Piece:
    service: int  # its place in SERVICES
    packet: int  # numbered within the service
    oldest: int  # of the service's packets that the sender still has
    slot: int  # in which the packet came to the sender
    size: int  # of the whole packet
    offset: int
    data: bytes


def check_address(network: int, node: int) -> None:
    if network not in range(MOST_NETWORKS) or node not in (0, 1):
        raise SemsenseError(
            f"a link's network is 0 to {MOST_NETWORKS - 1} and its node 0 or 1, not {network} and {node}"
        )


def unwrap(number: int, near: int, numbers: int) -> int:
    """The count nearest to `near` that was sent as `number`."""
    return near + (number - near + numbers // 2) % numbers - numbers // 2


def byte_mask(offset: int, length: int) -> int:
    """A bit for each byte of a packet. An empty packet counts as one."""
    return ((1 << max(length, 1)) - 1) << offset


def pack(header: Header, pieces: list[Piece]) -> bytes:
    receipt = header.receipt
    flags = VERSION << _VERSION_SHIFT | header.acknowledged * _ACKNOWLEDGED | header.node * _NODE
    parts = [
        _HEADER.pack(
            *(flags, header.network, header.session, header.number % FRAME_NUMBERS),
            *(receipt.session, receipt.newest % FRAME_NUMBERS, receipt.size, header.pieces),
        ),
        receipt.heard.to_bytes(receipt.size, "big"),
    ]
    for p in pieces:
        kind = p.service << _SERVICE_SHIFT | len(p.data)
        numbers = p.packet % PACKET_NUMBERS, p.packet - p.oldest, p.slot % SLOT_NUMBERS
        parts += [_PIECE.pack(kind, *numbers, p.size, p.offset), p.data]
    return b"".join(parts)


def read_header(body: bytes) -> Header:
    """Raises ValueError."""
    if len(body) < HEADER_BYTES or body[0] >> _VERSION_SHIFT != VERSION:
        raise ValueError("not a frame of this version")
    flags, network, session, number, peer, newest, size, pieces = _HEADER.unpack_from(body)
    heard = body[HEADER_BYTES : HEADER_BYTES + size]
    receipt = Receipt(peer, newest, int.from_bytes(heard, "big"))
    if receipt.size != size:
        raise ValueError("its map is cut short")
    return Header(
        network, flags & _NODE, session, number, bool(flags & _ACKNOWLEDGED), receipt, pieces
    )


def read_pieces(body: bytes, header: Header) -> list[Piece]:
    """Raises ValueError."""
    at, pieces = HEADER_BYTES + header.receipt.size, []
    for _ in range(header.pieces):
        if at + PIECE_BYTES > len(body):
            raise ValueError("it is cut short")
        kind, packet, back, slot, size, offset = _PIECE.unpack_from(body, at)
        service, length = divmod(kind, 1 << _SERVICE_SHIFT)
        at += PIECE_BYTES + length
        fits = offset + length <= size and (length or not size)
        if at > len(body) or service >= len(SERVICES) or not fits:
            raise ValueError("a piece does not fit")
        data = body[at - length : at]
        pieces.append(Piece(service, packet, packet - back, slot, size, offset, data))
    return pieces
