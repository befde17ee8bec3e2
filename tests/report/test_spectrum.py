import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import support
from semsense import dsp
from semsense.report import frame, spectrum
from semsense.report.control import Status, name_tag
from semsense.report.frame import BadFrame, Kind
from semsense.report.publisher import Publisher, Vitals
from semsense.report.spectrum import Spectra, Sweeper
from semsense.report.subscriber import Subscriber
from semsense.report.wishes import wishes_of

# A tone 20 dB below full scale, a quarter of the band above its centre.
IQ = 0.1 * np.exp(0.5j * np.pi * np.arange(8192)) + 1e-3 * dsp.noise(np.random.default_rng(0), 8192)


@pytest.mark.parametrize("datagrams", [False, True])
def test_a_spectrum_crosses_a_keyed_link_only_while_someone_looks(tmp_path, monkeypatch, datagrams):
    monkeypatch.setattr(spectrum, "_LOOK_S", 0.3)
    monkeypatch.setattr(spectrum, "_GRANTED_S", 0.3)
    settings = support.settings("synthetic:", link={"keys": "keys"}, interval_s=0.1)
    settings["receiver"][0]["datagrams"] = datagrams
    site = support.keyed_site(support.write_site(tmp_path, settings))
    spectra, sizes, intervals = wishes_of(site).spectra, [], iter(range(10**6))
    with closing(Subscriber(site, "tcp://127.0.0.1:0")) as subscriber:
        status = Status(name_tag("rx1"), 1e6, 1e8, 0.1, bytes(4))
        publisher = Publisher(site, "rx1", status, Vitals(), subscriber.address)
        publisher.open()

        def turn():
            publisher.sweeper.hear(IQ)
            publisher.publish([next(intervals)], [frame.encode(Kind.DETECTIONS, 0, 0, 0, bytes(4))])
            for own in map(frame.decode, subscriber.receive(99)):
                if own.kind == Kind.SPECTRUM:
                    sizes.append(own.size)
                    spectra.take(own.receiver, own.payload)

        def frames_in(seconds):
            before, end_s = len(sizes), time.monotonic() + seconds
            support.wait_for(lambda: turn() or time.monotonic() > end_s)
            return len(sizes) - before

        def whole():
            return (sweep := spectra.look(0)) and None not in sweep[1] and sweep[1]

        with closing(publisher):
            assert frames_in(0.6) == 0
            support.wait_for(lambda: turn() or whole())
            levels_db = whole()
            frames_in(0.8)
            assert frames_in(0.7) == 0
    assert np.argmax(levels_db) == 0.75 * len(levels_db)
    assert max(levels_db) == pytest.approx(-20, abs=0.75)
    assert max(sizes) <= site.report_budget("rx1")


@given(st.integers(51, 300), st.lists(st.floats(0, 1), max_size=40))
def test_reports_and_spectra_together_keep_to_the_budget(budget, shares):
    sweeper, sent = Sweeper(budget), 0
    sweeper.grant()
    sweeper.hear(IQ)
    for interval, share in enumerate(shares):
        sweeper.spend(interval, size := int(share * budget))
        sent += size + sum(frame.HEADER_BYTES + len(payload) for payload in sweeper.payloads())
        assert sent <= budget * (interval + 1)


def test_a_lost_part_is_unknown_and_a_bad_one_is_refused():
    spectra = Spectra()
    for part in (0, 2, 3):
        spectra.take(5, bytes([9, part, *[40] * 32]))
    assert spectra.look(5)[1] == [-30] * 32 + [None] * 32 + [-30] * 64
    for payload in (b"", bytes([9, 4, *[40] * 32]), bytes(20)):
        with pytest.raises(BadFrame):
            spectra.take(5, payload)
