import json
import threading
import time

import numpy as np
import pytest
from gnuradio import blocks, gr, semsense

import support
from blocks.messages import Tap, post
from semsense.errors import SemsenseError
from semsense.plan import ChannelPlan
from semsense.sensing.channel_classifier import ChannelClassifier
from semsense.sensing.occupancy import OccupancyDetector
from semsense.simulate.band import SimulatedBand

RATE, SLOT_S, SAMPLES = 1e6, 0.02, 20_000
PLAN = (4, 200e3)


def band_iq(slots, on, seed=0):
    band = SimulatedBand(np.random.default_rng(seed), ChannelPlan.make(*PLAN), RATE, SAMPLES)
    return np.concatenate(
        [sum((band.signal(*signal) for signal in on(slot)), band.noise()) for slot in range(slots)]
    )


@pytest.mark.parametrize("fixed_gain", [False, True])
def test_noise_that_rises_everywhere_is_busy_only_at_a_fixed_gain(fixed_gain):
    iq = band_iq(40, lambda slot: [])
    iq[20 * SAMPLES :] *= 3
    flowgraph = gr.top_block()
    detector = semsense.occupancy(RATE, *PLAN, SLOT_S, false_alarm=1e-6, fixed_gain=fixed_gain)
    flowgraph.connect(blocks.vector_source_c(np.append(iq, iq[-SAMPLES // 2 :])), detector)
    states = Tap(flowgraph, detector, "channels")
    semsense.run(flowgraph)
    busy = np.array([state["busy"] for state in states.values])
    assert (busy[10:20] == 0).all() and (busy[30:40] == fixed_gain).all()


def test_from_a_recording_to_modulations_grants_retunes_and_rules(tmp_path):
    iq = band_iq(
        30, lambda slot: [(0, "QPSK", 15), (1, "BPSK", 15)] + [(3, "16QAM", 20)] * (slot >= 12)
    )
    flowgraph = gr.top_block()
    detector = semsense.occupancy(RATE, *PLAN, SLOT_S, SLOT_S / 2, false_alarm=1e-6)
    classifier = semsense.amc(RATE, *PLAN, every=10)
    access = semsense.spectrum_access(
        100e6, *PLAN, SLOT_S, SLOT_S / 2, users=2, exclude=[2], live=False
    )
    flowgraph.connect(
        semsense.replay_source(support.write_sigmf(tmp_path / "a", iq, rate=RATE)),
        detector,
        classifier,
    )
    flowgraph.msg_connect(classifier, "channels", access, "channels")
    modulations = Tap(flowgraph, classifier, "modulations")
    grants, retunes, rules = (
        Tap(flowgraph, access, port) for port in ("grants", "retune1", "rules")
    )
    post(access, "queues", {"user": 1, "service": "urllc", "delay_slots": 2})
    semsense.run(flowgraph)

    assert [(m["slot"], m["modulation"]) for m in modulations.values if m["channel"] == 3] == [
        (12, "16QAM"),
        (22, "16QAM"),
    ]
    assert [m["modulation"] for m in modulations.values if m["channel"] == 1] == ["BPSK"] * 3
    assert [[(g["user"], g["channel"]) for g in m["grants"]] for m in grants.values] == [
        [(1, 3)]
    ] * 12 + [[]] * 18
    assert retunes.values == [{"freq": 100.3e6}]
    (rule,) = json.loads(rules.values[0][1].tobytes())
    assert rule["match"] == {"user": 1, "service": "urllc"}
    assert (rule["start_s"], rule["expiry_s"]) == (0.03, 0.04)


def test_while_the_stream_is_tuned_away_nothing_is_idle(tmp_path):
    captures = [
        {"sample_start": 4 * SAMPLES * i, "frequency": hz} for i, hz in enumerate((1e8, 2e8, 1e8))
    ]
    path = support.write_sigmf(
        tmp_path / "a", band_iq(12, lambda _: []), rate=RATE, captures=captures
    )
    flowgraph, detector = gr.top_block(), semsense.occupancy(RATE, *PLAN, SLOT_S, false_alarm=1e-6)
    flowgraph.connect(semsense.replay_source(path), detector)
    states = Tap(flowgraph, detector, "channels")
    semsense.run(flowgraph)
    assert [set(state["busy"]) for state in states.values] == [{0}] * 4 + [{-1}] * 4 + [{0}] * 4


def test_live_grants_from_old_sensing_are_dropped_and_a_bad_message_stops_the_run():
    flowgraph, access = (
        gr.top_block(),
        semsense.spectrum_access(100e6, *PLAN, SLOT_S, SLOT_S / 2, live=True),
    )
    grants = Tap(flowgraph, access, "grants")
    post(access, "queues", {"queues": [("embb", 0)]})
    post(access, "channels", {"slot": 5, "busy": [False, None, True, False]})
    post(access, "channels", {"slot": 6})
    with pytest.raises(SemsenseError, match="needs a 'slot', and 'busy'"):
        semsense.run(flowgraph)
    assert access.scheduler.late == 1
    assert not any(message["grants"] for message in grants.values)


@pytest.mark.parametrize("erasure", [0, 0.3])
def test_a_primary_that_one_receiver_hears_is_protected(tmp_path, erasure):
    for number in (1, 2):
        heard = [(0, "QPSK", 15)] + [(2, "QPSK", 10)] * (number == 2)
        support.write_sigmf(
            tmp_path / f"rx{number}", band_iq(40, lambda _, heard=heard: heard, number), rate=RATE
        )
    access = {"channels": 4, "width_hz": 200e3, "users": 3, "amc_every": 50, "false_alarm": 1e-6}
    values = support.settings(
        "{name}.sigmf-meta",
        support.SQUARE[:2],
        interval_s=SLOT_S,
        band={"center_hz": 915e6},
        access=access,
    )
    lines = support.json_lines(
        support.semsense("run", support.write_site(tmp_path, values), "--erasure", erasure).stdout
    )
    assert len(lines) == 40
    assert erasure == 0 or {len(line["receivers"]) for line in lines} == {0, 1, 2}
    for line in lines:
        whole = len(line["receivers"]) == 2
        assert {g["freq_hz"] for g in line["grants"]} == ({914.9e6, 915.3e6} if whole else set())
        assert (
            line["channels"] == [True, False, True, False]
            if whole
            else False not in line["channels"]
        )


def test_a_live_site_grants_ahead_of_time():
    access = {"channels": 10, "width_hz": 20e3, "latency_slots": 8, "quiet": 0.5}
    site = support.site(
        "synthetic:",
        support.SQUARE[:2],
        interval_s=0.1,
        band={"center_hz": 1e8, "sample_rate": 200e3},
        access=access,
    )
    node = semsense.fusion(site)
    flowgraph = semsense.site_flowgraph(site, node)
    grants, retunes = Tap(flowgraph, node, "grants"), Tap(flowgraph, node, "retune")
    runner = threading.Thread(target=semsense.run, args=(flowgraph,))
    runner.start()
    try:
        support.wait_for(lambda: retunes.values)
    finally:
        flowgraph.stop()
        runner.join()
    first = next(message["grants"][0] for message in grants.values if message["grants"])
    assert retunes.values[0] == {"freq": first["freq_hz"]}
    assert first["start_s"] - first["sensed_s"] == pytest.approx(0.8, abs=1e-4)


def test_with_queues_unwired_every_user_has_a_packet_and_it_is_said(caplog):
    flowgraph, detector = gr.top_block(), semsense.occupancy(RATE, *PLAN, SLOT_S, false_alarm=1e-6)
    access = semsense.spectrum_access(100e6, *PLAN, SLOT_S, SLOT_S / 2, users=2, live=False)
    flowgraph.connect(blocks.vector_source_c(band_iq(5, lambda _: [])), detector)
    flowgraph.msg_connect(detector, "channels", access, "channels")
    grants = Tap(flowgraph, access, "grants")
    semsense.run(flowgraph)
    assert [len(message["grants"]) for message in grants.values] == [2] * 5
    assert caplog.text.count("every user counts as having a packet") == 1


def classified(iq, rate, *plan, slot_s=0.01, live=False, **options):
    flowgraph = gr.top_block()
    classifier = semsense.amc(rate, *plan, **options)
    detector = semsense.occupancy(rate, *plan, slot_s, slot_s / 4, 1e-6, live=live)
    flowgraph.connect(blocks.vector_source_c(iq), detector, classifier)
    taps = [Tap(flowgraph, classifier, port) for port in ("modulations", "channels")]
    semsense.run(flowgraph)
    return [tap.values for tap in taps]


@pytest.mark.parametrize("name", ["dmr_tier3_control_48k", "dmr_call_48k"])
def test_real_dmr_is_gathered_until_it_is_4fsk_and_its_skirts_are_not_named(name):
    iq = np.fromfile(support.shared(f"iq/{name}.sigmf-data"), np.complex64)
    found, _ = classified(iq, 48e3, 3, 12.5e3)
    named = [(m["channel"], m["modulation"]) for m in found if m["modulation"] != "unknown"]
    assert set(named) == {(1, "4FSK")} and len(named) >= 10


def test_a_users_own_signal_between_sensings_is_not_taken_for_the_primary():
    band = SimulatedBand(np.random.default_rng(0), ChannelPlan.make(8, 12.5e3), 1e5, 40_000)
    iq = band.noise() + band.signal(2, "2FSK", 20)
    iq[250:1000] += band.signal(2, "QPSK", 50)[250:1000]
    found, _ = classified(iq, 1e5, 8, 12.5e3)
    assert {m["modulation"] for m in found if m["channel"] == 2} == {"unknown", "2FSK"}


def test_classification_keeps_to_its_budget_and_every_channel_gets_its_turn():
    iq = band_iq(50, lambda _: [(channel, "QPSK", 15) for channel in range(3)])
    found, states = classified(iq, RATE, *PLAN, slot_s=SLOT_S, every=1, most_per_s=25)
    turns = np.bincount([m["channel"] for m in found])
    assert len(states) == 50 and 25 <= turns.sum() <= 25 + PLAN[0] and np.ptp(turns) <= 1


def test_live_a_state_goes_out_before_its_classification():
    iq = band_iq(10, lambda _: [(1, "QPSK", 15)])
    _, states = classified(iq, RATE, *PLAN, slot_s=SLOT_S, live=True)
    first = next(state for state in states if state["busy"][1] == 1)
    assert np.isnan(first["entropy"]).all()


def test_with_no_time_left_nothing_is_classified_until_there_is():
    plan, iq = ChannelPlan.make(*PLAN), band_iq(2, lambda _: [(1, "QPSK", 15)])
    detector, classifier = OccupancyDetector(plan, RATE, SLOT_S), ChannelClassifier(plan, RATE)
    found = []
    for (end, state), spare_s in zip(detector.push(iq), (0, 600), strict=True):
        classifier.hear(iq[end - SAMPLES : end])
        found.append(classifier.classify(state, SAMPLES, time.monotonic() + spare_s)[1])
    assert [[f.modulation.modulation for f in some] for some in found] == [[], ["QPSK"]]
