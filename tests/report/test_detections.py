"""Reports of detections: to the bit, within a budget, and damaged."""

import contextlib
import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import semsense
import support
import towns
from semsense.evaluation.town_run import site_of
from semsense.report import detections, frame
from semsense.values import ALWAYS, DETECTION, Report, Span


def drawn(seed, span, count):
    rng, found = np.random.default_rng(seed), np.empty(count, DETECTION)
    found["freq_hz"] = span.center_hz + rng.uniform(-0.499, 0.499, count) * span.width_hz
    found["width_hz"] = span.width_hz * 10 ** rng.uniform(-4, 0, count)
    found["power_db"], found["confidence"] = rng.uniform(20, 130, count), 0.97
    found["on"] = np.where(rng.random(count) < 0.5, ALWAYS, rng.integers(1, 255, count))
    found["rest_db"] = np.where(found["on"] == ALWAYS, -np.inf, -3.0 * rng.integers(1, 15, count))
    return found


@given(
    st.integers(0, 999),
    st.integers(0, 400),
    st.integers(51, 2032),
    st.sampled_from([12e3, 250e3, 2.4e6, 61.44e6]),
)
def test_what_fits_the_budget_comes_back_and_the_rest_is_counted(seed, count, budget, rate):
    span = Span.around(446e6, rate)
    sent = drawn(seed, span, count)
    payloads = detections.pack(Report(span, sent, count, 3.0), budget)
    assert sum(len(p) + frame.HEADER_BYTES + 8 for p in payloads) <= budget
    parts = [detections.unpack(payload) for payload in payloads]
    assert [part.last for part in parts] == [False] * (len(parts) - 1) + [True]
    report = detections.join([part.report for part in parts])
    got, sent = report.detections, sent[: len(report.detections)]
    assert (report.span, report.heard, report.rise_db) == (span, count, 3)
    assert len(got) >= min(count, budget // 18)
    np.testing.assert_allclose(got["freq_hz"], sent["freq_hz"], rtol=0, atol=41)
    np.testing.assert_allclose(got["width_hz"], sent["width_hz"], rtol=0.05)
    np.testing.assert_allclose(got["power_db"], sent["power_db"], atol=0.26)
    assert all(np.array_equal(got[key], sent[key]) for key in ("on", "rest_db"))


def test_the_manuals_example_is_what_is_sent():
    signal = np.array([(446.25e6, 9e3, 65.0, 0.97, ALWAYS, -np.inf)], DETECTION)
    (payload,) = detections.pack(Report(Span.around(446e6, 2.4e6), signal, 1))
    assert payload.hex() in (support.ROOT / "docs/formats.md").read_text()


def busy_frames():
    made = towns.town(
        [towns.station(i, 12.5e3 * i - 190e3, "4FSK", 18) for i in range(30)],
        flaws=[towns.USUAL] * 3,
    )
    return site_of(made), towns.frames(made, 0.4, site_of(made))


def test_a_report_that_loses_a_frame_is_used_and_marked():
    site, intervals = busy_frames()
    whole = semsense.Fusion(site).push(f for own in intervals for f in own)
    last = max(i for i, f in enumerate(intervals[2]) if frame.decode(f).receiver == 1)
    del intervals[2][last]
    results = semsense.Fusion(site).push(f for own in intervals for f in own)
    assert [r.notes.get("crowded") for r in results] == [None, None, ["rx2"], None]
    assert len(results[2].emitters) == len(whole[2].emitters)


def test_no_payload_crashes_the_node_or_gives_a_line_that_is_not_json():
    site, intervals = busy_frames()
    reports = [f for own in intervals for f in map(frame.decode, own) if f.kind.is_report]
    rng, fusion, results = random.Random(0), semsense.Fusion(site), []
    for interval in range(300):
        for receiver in range(3):
            payload = bytearray(rng.choice(reports).payload)[: rng.randrange(140)]
            payload[:1] = b"\x08"  # the only frame of its report
            for _ in range(rng.randrange(30)):
                with contextlib.suppress(ValueError):
                    payload[rng.randrange(1, len(payload))] = rng.choice(
                        [0, 255, rng.randrange(256)]
                    )
            damaged = reports[0]._replace(
                receiver=receiver, interval=interval, payload=bytes(payload)
            )
            results += fusion.push(frame.encode(*damaged))
    results += fusion.finish()
    assert len(results) == 300 and any(r.emitters for r in results)
    support.strict_json([r.to_dict() for r in results])
