"""IQ WAV, I left and Q right.

WAV libraries stop at the first data chunk, where a KiwiSDR writes hundreds, and trust a length
that recorders leave unset when they crash or pass 4 GB.
"""

import struct
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import IO

from semsense.recordings.recording import Recording, Start, sample_bytes, whole_file
from semsense.recordings.wav_chunks import read_auxi, read_kiwi

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_DATATYPES = {
    (_PCM, 8): "cu8",
    (_PCM, 16): "ci16_le",
    (_PCM, 24): "ci24_le",
    (_PCM, 32): "ci32_le",
    (_FLOAT, 32): "cf32_le",
    (_FLOAT, 64): "cf64_le",
}
_MOST_CHUNKS = 1 << 21
_LONGEST_NOTE_BYTES = 1 << 14


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def open_wav(path: Path, file: IO[bytes], total: int, named: Start | None) -> Recording:
    """`named` is the start that the file's name gives."""
    chunks = _Chunks(file, total)
    if len(chunks.form) < 16:
        raise ValueError("its WAV header has no format chunk")
    code, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", chunks.form)
    if code == _EXTENSIBLE:
        code = int.from_bytes(chunks.form[24:26], "little")
    if channels != 2:
        kind = "mono audio" if channels == 1 else f"{channels}-channel audio"
        raise ValueError(f"it is {kind}, not IQ; pass a two-channel baseband recording")
    if (code, bits) not in _DATATYPES:
        raise ValueError(f"its WAV encoding ({code}, {bits} bits) is neither PCM nor float")
    center_hz, start = read_auxi(chunks.auxi)
    stamps = None
    if rate and chunks.stamps:
        placed = [(stamp, Fraction(before * 4, bits * rate)) for stamp, before in chunks.stamps]
        start, stamps = read_kiwi(placed, named)
    datatype = _DATATYPES[code, bits]
    recording = whole_file(path, datatype, float(rate), chunks.extents, center_hz, start)
    recording = replace(recording, stamps=stamps)
    if not chunks.missing:
        return recording
    whole = recording.samples + chunks.missing // sample_bytes(datatype)
    fault = (
        f"it is truncated: it holds {recording.samples:,} of the {whole:,} samples in its header"
    )
    return replace(recording, faults=(fault,))


def _is_unset(size: int) -> bool:
    """A writer that cannot go back to the header leaves a length of 0, or of about 2 or 4 GB."""
    return not size or any(abs(size - limit) <= 1 << 13 for limit in (1 << 31, 1 << 32))


class _Chunks:
    def __init__(self, file: IO[bytes], total: int) -> None:
        self.form = self.auxi = b""
        self.extents: list[tuple[int, int]] = []
        self.stamps: list[tuple[bytes, int]] = []  # each with the bytes of samples before it
        self.missing = 0  # bytes that the header promises, and the file lacks
        self._total, self._long_size, self._samples_bytes = total, 0, 0
        at = 12
        for _ in range(_MOST_CHUNKS):
            file.seek(at)
            if len(head := file.read(8)) < 8:
                break
            name, size = struct.unpack("<4sI", head)
            at += 8
            if name == b"data":
                size = self._add_data(at, size)
            elif name.isascii() and name.decode().isprintable() and at + size <= total:
                self._note(name, file.read(min(size, _LONGEST_NOTE_BYTES)))
            else:
                if len(self.extents) == 1 and total >= self._promised(file):
                    # Not a chunk, but samples past a length that was never updated.
                    self.extents[0] = self.extents[0][0], total - self.extents[0][0]
                break
            at += size + size % 2
        else:
            raise ValueError(f"it has more than {_MOST_CHUNKS} chunks")
        if len(self.extents) > 1:
            self.missing = max(self.missing, self._promised(file) - total)

    def _promised(self, file: IO[bytes]) -> int:
        """The file's length by its first chunk; 0 if that is unset."""
        file.seek(4)
        size = int.from_bytes(file.read(4), "little")
        return 0 if _is_unset(size) else size + 8

    def _add_data(self, at: int, size: int) -> int:
        left = self._total - at
        wrapped = not self.extents and (not size or left - size >= 1 << 32)
        if self._long_size:
            size = self._long_size
        elif wrapped or (_is_unset(size) and size > left) or size == 0xFFFFFFFF:
            size = left
        self.extents.append((at, min(size, left)))
        self._samples_bytes += min(size, left)
        self.missing = max(size - left, 0)
        return size

    def _note(self, name: bytes, body: bytes) -> None:
        if name == b"fmt ":
            self.form = body
        elif name == b"ds64":
            self._long_size = int.from_bytes(body[8:16], "little")
        elif name == b"auxi":
            self.auxi = body
        elif name == b"kiwi":
            self.stamps.append((body, self._samples_bytes))
