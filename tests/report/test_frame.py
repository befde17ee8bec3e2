import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semsense.report import frame
from semsense.report.bits import BitFields
from semsense.report.control import End, Health, Status
from semsense.report.erasure import ErasureLink
from semsense.report.frame import BadFrame, Kind
from support import ROOT


def test_the_documented_example_is_the_real_frame():
    payload = BitFields([4] * 16).pack(np.arange(16)[None])[0]
    data = frame.encode(Kind.LATENTS, 2, 0xABC, 1_767_225_600_000, payload)
    assert data[:-4].hex() == "10002abc019b76daa8000123456789abcdef"
    assert data.hex() in (ROOT / "docs/formats.md").read_text().replace(" ", "")


@given(
    st.sampled_from(Kind),
    st.integers(0, 4095),
    st.integers(0, 4095),
    st.integers(0, 2**48 - 1),
    st.binary(max_size=105),
)
def test_round_trip(kind, receiver, model, interval, payload):
    data = frame.encode(kind, receiver, model, interval, payload)
    assert len(data) == 14 + len(payload)
    assert frame.decode(data) == (kind, receiver, model, interval, payload, False)


def test_every_flipped_bit_and_every_cut_is_refused():
    data = frame.encode(Kind.LATENTS, 1, 2, 3, bytes(8))
    number = int.from_bytes(data, "big")
    damaged = [(number ^ 1 << bit).to_bytes(22, "big") for bit in range(176)]
    for bad in [*damaged, *(data[:n] for n in range(22)), data + b"\0"]:
        with pytest.raises(BadFrame):
            frame.decode(bad)


@given(st.lists(st.integers(1, 16), min_size=1, max_size=40), st.integers(0, 99))
def test_codes_pack_tightly(widths, seed):
    codes = np.random.default_rng(seed).integers(2 ** np.array(widths), size=(3, len(widths)))
    payloads = BitFields(widths).pack(codes)
    assert len(payloads[0]) == -(-sum(widths) // 8)
    assert (BitFields(widths).unpack(payloads) == codes).all()


def test_status_and_end_survive_the_trip_without_control_characters():
    status = Status(7, 2.4e6, None, 0.1, b"1234")
    assert Status.unpack(status.pack()) == status
    assert max(len(status.pack()), len(Health().pack())) + frame.HEADER_BYTES + 8 <= 51
    assert End.unpack(End(7, "a\x1b[2Jb").pack()) == End(7, "a?[2Jb")


def test_the_link_loses_its_share_and_spares_control_frames():
    link = ErasureLink(0.3, seed=1)
    lost = [not link.carry(frame.encode(Kind.LATENTS, i % 4, 0, i // 4)) for i in range(8000)]
    assert np.mean(lost) == pytest.approx(0.3, abs=0.02)
    assert ErasureLink(1.0).carry(frame.encode(Kind.END, 0, 0, 0))
