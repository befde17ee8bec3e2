"""What was sent in a transmission, from the clips that the history keeps: as IQ, and as sound."""

import io
import math
import wave
from collections.abc import Iterator
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import scipy

from semsense.errors import SemsenseError
from semsense.files import check_apart, refuse_existing
from semsense.history.reader import History
from semsense.history.records import Entry, Query
from semsense.history.schema import US, microseconds, transaction
from semsense.recordings.sigmf_files import DATA
from semsense.recordings.writer import SigmfWriter
from semsense.report.clip import Clip
from semsense.site.band import CHANNEL_HZ
from semsense.values import moment_of

_BEFORE_S, _AFTER_S = 0.5, 0.2
_AUDIO_RATE, _VOICE_HZ = 16_000, (250, 3400)
_DEEMPHASIS_HZ = 700.0  # above this, a transmitter raises the treble of FM speech
_SQUELCH_S, _OPEN_DB = 0.01, -12.0  # below the signal's usual level, the noise is turned down
_MOST_FILES = 1000
Mode = Literal["fm", "am"]
_SELECT = """SELECT start, receiver, clip FROM evidence WHERE start BETWEEN ? AND ?
AND abs(freq_hz - ?) < ? ORDER BY start"""


class Stretch(NamedTuple):
    """Samples of one receiver, with no retune. What it lost among them is zeros."""

    receiver: str
    start_s: float
    center_hz: float
    rate: float
    iq: np.ndarray


def _limits(entry: Entry, before_s: float, after_s: float) -> tuple[int, int, float, float]:
    since, until = microseconds(entry.start_s - before_s), microseconds(entry.end_s + after_s)
    return since, until, entry.freq_hz, max(CHANNEL_HZ, entry.bandwidth_hz) / 2


def have_evidence(history: History, entries: list[Entry]) -> list[bool]:
    with transaction(history.path) as db:
        # What is kept around another transmission on the channel does not count.
        return [
            bool(db.execute(f"{_SELECT} LIMIT 1", _limits(e, 0, 0)).fetchone()) for e in entries
        ]


def stretches(history: History, entry: Entry) -> list[Stretch]:
    with transaction(history.path) as db:
        rows = db.execute(_SELECT, _limits(entry, _BEFORE_S, _AFTER_S)).fetchall()
    if not rows:
        raise SemsenseError("the history holds no evidence of this transmission")
    clips = [(start / US, receiver, Clip.unpack(data)) for start, receiver, data in rows]
    size = scipy.fft.next_fast_len(max(5 * len(clip.bins) // 4 for *_, clip in clips))
    clips.sort(key=lambda own: (own[1], own[2].stream, own[2].center_hz))
    runs = groupby(clips, lambda own: (own[1], own[2].stream, own[2].center_hz))
    return sorted((_joined(list(run), size) for _, run in runs), key=lambda own: own.start_s)


def _joined(clips: list[tuple[float, str, Clip]], size: int) -> Stretch:
    """Each clip fades into the next."""
    first_s, receiver, first = clips[0]
    rate, block_s = size * first.bin_hz, (first.size - first.fade) / first.rate
    # The stored starts are rounded, so each clip is put at the nearest of its receiver's own samples.
    places = [
        round((start_s - first_s + clip.late_s - first.late_s) * first.rate) * size / first.size
        for start_s, _, clip in clips
    ]
    iq = np.zeros(int(max(places)) + size, np.complex64)
    for place, (_, _, clip) in zip(places, clips, strict=True):
        whole, part = divmod(max(place, 0), 1)
        later = np.exp(-2j * np.pi * part * scipy.fft.fftfreq(size))
        iq[int(whole) :][:size] += scipy.fft.ifft(clip.spectrum(size) * later, norm="forward")
    # A live receiver's own count of samples strays from UTC.
    start_s = first_s + first.late_s * (abs(first.late_s) < block_s)
    return Stretch(receiver, start_s, first.center_hz, rate, iq)


def sound(found: list[Stretch], mode: Mode | None = None) -> bytes:
    """A WAV file. Unless told, it takes the mode that has more in it."""
    end_s = max(own.start_s + len(own.iq) / own.rate for own in found)
    ways = np.zeros((2, math.ceil((end_s - found[0].start_s) * _AUDIO_RATE) + 1), np.float32)
    in_phase = in_size = 0.0
    for own in found:
        size, voice = (
            np.abs(own.iq),
            scipy.signal.butter(4, _VOICE_HZ, "bandpass", fs=max(own.rate, 7e3), output="sos"),
        )
        level = scipy.ndimage.uniform_filter1d(size, round(_SQUELCH_S * own.rate)) / np.quantile(
            size, 0.9
        )
        opened = np.clip(level * 10 ** (-_OPEN_DB / 20), 0, 1) ** 4
        turning = np.angle(own.iq * np.roll(own.iq, 1).conj())
        keep = math.exp(-2 * np.pi * _DEEMPHASIS_HZ / own.rate)
        fm, am = (
            scipy.signal.sosfilt(voice, heard * opened) * opened
            for heard in (
                scipy.signal.lfilter([1], [1, -keep], turning),
                size / np.quantile(size, 0.9),
            )
        )
        in_phase, in_size = in_phase + np.median(np.abs(fm)), in_size + np.median(np.abs(am))
        ratio = Fraction(_AUDIO_RATE / own.rate).limit_denominator(1000)
        both = scipy.signal.resample_poly([fm, am], ratio.numerator, ratio.denominator, axis=1)
        room = ways[:, round((own.start_s - found[0].start_s) * _AUDIO_RATE) :][:, : both.shape[1]]
        room[:] = both[:, : room.shape[1]]
    audio = ways[int(mode == "am" if mode else in_size > 1.5 * in_phase)]
    audio = np.clip(audio / (1.4 * np.quantile(np.abs(audio), 0.995) + 1e-9), -1, 1)
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((1, 2, _AUDIO_RATE, len(audio), "NONE", ""))
        out.writeframes((audio * 32767).astype("<i2").tobytes())
    return file.getvalue()


def write_sigmf(found: list[Stretch], entry: Entry, meta: Path) -> None:
    receivers = ", ".join(dict.fromkeys(own.receiver for own in found))
    about = f"Track {entry.track}, as heard by {receivers}: filtered, and coarsely quantized"
    writer = SigmfWriter(meta.with_suffix(""), found[0].rate, None, {"core:description": about})
    for own in found:
        writer.center_hz = own.center_hz
        writer.add(own.iq, Fraction(microseconds(own.start_s), US))
    writer.close()


def export(
    history: History, query: Query, path: Path, overwrite: bool, mode: Mode | None = None
) -> Iterator[Path]:
    """A file for each transmission that has evidence. Several get their start and track in their names."""
    entries = history.transmissions(query)
    entries = [e for e, kept in zip(entries, have_evidence(history, entries), strict=True) if kept]
    if not entries:
        raise SemsenseError(
            "none of these transmissions has evidence; a node keeps it for the watched channels, "
            "if the site file has evidence = true under [clips]"
        )
    if len(entries) > _MOST_FILES:
        raise SemsenseError(
            f"that is {len(entries):,} files; narrow it to {_MOST_FILES:,} with --since"
        )
    starts = (moment_of(e.start_s)[:21].replace(":", "") for e in entries)
    names = (f"{path.stem}-{start}Z-{e.track}" for start, e in zip(starts, entries, strict=True))
    paths = [path.with_stem(name) for name in names] if len(entries) > 1 else [path]
    is_sound = path.suffix.lower() == ".wav"
    for own in (*paths, *(own.with_suffix(DATA) for own in paths if not is_sound)):
        check_apart([own], [history.path])
        refuse_existing(own, overwrite)
    for entry, own in zip(entries, paths, strict=True):
        found = stretches(history, entry)
        own.write_bytes(sound(found, mode)) if is_sound else write_sigmf(found, entry, own)
        yield own
