"""Packets through the real modem, and what reaches the air."""

import gc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pmt
import pytest
import scipy
from gnuradio import blocks, channels, gr, pdu, semsense

import support
from blocks.messages import Tap
from semsense import dsp
from semsense.errors import SemsenseError
from semsense.evaluation import link
from semsense.plan import AccessPlan
from semsense.simulate.link_flowgraph import LinkFlowgraph

SMALL = AccessPlan(400e3, 915e6, 4, 100e3, users=2, first_share=0.7)


class Witness(gr.sync_block):
    """Keeps every slot of a transmitter's stream that is not all zeros."""

    def __init__(self, flowgraph, node, plan):
        super().__init__("witness", [np.complex64], [])
        self._plan, self._samples = plan, round(plan.slot_s * plan.sample_rate)
        self.slots, self._grants = {}, Tap(flowgraph, node.access, "grants")
        flowgraph.connect(node.transmitter, self)

    def work(self, inputs, outputs):
        slot, at = divmod(self.nitems_read(0), self._samples)
        iq = inputs[0][: self._samples - at]
        if iq.any():
            self.slots.setdefault(slot, np.zeros(self._samples, np.complex64))[at:][: len(iq)] = iq
        return len(iq)

    def check(self):
        """That every sample is inside a grant, and the power inside the granted channels."""
        plan, granted = self._plan, {m["slot"]: m["grants"] for m in self._grants.values}
        bins_hz = plan.center_hz + scipy.fft.fftfreq(self._samples, 1 / plan.sample_rate)
        for slot, iq in self.slots.items():
            first_s, last_s = slot * plan.slot_s + np.flatnonzero(iq)[[0, -1]] / plan.sample_rate
            assert granted[slot] and np.abs(iq).max() <= 1
            assert all(g["start_s"] <= first_s and last_s < g["expiry_s"] for g in granted[slot])
            inside = np.any(
                [abs(bins_hz - g["freq_hz"]) < plan.width_hz / 2 for g in granted[slot]], 0
            )
            power = dsp.power(scipy.fft.fft(iq))
            assert power[~inside].sum() < 1e-3 * power.sum()


class Meddler(gr.basic_block):
    """Passes a node's channel states on, if `allow` says so for their slot."""

    def __init__(self, flowgraph, node, allow):
        super().__init__("meddler", [], [])
        self._allow, port = allow, pmt.intern("channels")
        self.message_port_register_in(port)
        self.message_port_register_out(port)
        self.set_msg_handler(port, self.take)
        flowgraph.msg_disconnect(node.detector, "channels", node.access, "channels")
        flowgraph.msg_connect(node.detector, "channels", self, "channels")
        flowgraph.msg_connect(self, "channels", node.access, "channels")

    def take(self, message):
        if self._allow(pmt.to_python(message)["slot"]):
            self.message_port_pub(pmt.intern("channels"), message)


def joined(tap):
    return b"".join(data.tobytes() for _, data in tap.values)


def run_until(flowgraph, condition):
    semsense.run(flowgraph, lambda: condition() and flowgraph.stop())


def test_a_megabyte_crosses_intact_among_primaries_and_only_inside_grants():
    plan = AccessPlan(2e6, 915e6, 8, 250e3, slot_s=0.04, users=4, first_share=0.9)
    data, air = np.random.default_rng(0).bytes(1 << 20), semsense.simulated_air(plan, slots=600)
    flowgraph = LinkFlowgraph(plan, air)
    sender, peer = flowgraph.nodes
    # A source that ends long before its packets have gone.
    packets = pdu.tagged_stream_to_pdu(gr.types.byte_t, "packet_len")
    cutter = blocks.stream_to_tagged_stream(1, 1, 4096, "packet_len")
    flowgraph.connect(blocks.vector_source_b(list(data)), cutter, packets)
    flowgraph.msg_connect(packets, "pdus", sender.transmitter, "pdus")
    peer.transmitter.send(b"and back", service="mmtc")
    there, back = (Tap(flowgraph, node.receiver, "pdus") for node in (peer, sender))
    witnesses = [Witness(flowgraph, node, plan) for node in flowgraph.nodes]
    run_until(flowgraph, lambda: len(there) == 256)
    assert joined(there) == data and joined(back) == b"and back"
    assert sender.transmitter.counts.retries > 0 and air.harm.hit_s > 0
    for witness in witnesses:
        witness.check()


@pytest.mark.parametrize("trouble", ["sensing stalls", "a jammer"])
def test_a_transmitter_falls_silent_and_then_loses_nothing(trouble):
    data, air = (
        np.random.default_rng(0).bytes(12_000),
        semsense.simulated_air(SMALL, 0.2, slots=2000),
    )
    flowgraph = LinkFlowgraph(SMALL, air, patience_s=0.2 if trouble == "sensing stalls" else 600)
    sender, peer = flowgraph.nodes

    def allow(slot):
        air.set_jammed(trouble == "a jammer" and 20 <= slot < 50)
        return trouble == "a jammer" or not 20 <= slot < 50

    # The jammer starts with the slot after the one that is being sensed, or with the next.
    _meddler, witness = Meddler(flowgraph, sender, allow), Witness(flowgraph, sender, SMALL)
    sender.transmitter.send(data)
    got = Tap(flowgraph, peer.receiver, "pdus")
    run_until(flowgraph, lambda: len(got))
    assert joined(got) == data
    witness.check()
    assert not witness.slots.keys() & range(23, 51) and max(witness.slots) > 50


def test_live_nodes_keep_to_the_hosts_clock_and_to_the_permitted_channels():
    # Grants come a second ahead, so that even a busy host has some in time.
    permitted = [914.95e6, 915.15e6]
    plan = replace(SMALL, slot_s=0.05, latency_slots=20, live=True, permitted_hz=permitted)
    flowgraph = LinkFlowgraph(plan, semsense.simulated_air(plan, load=0, slots=4000))
    flowgraph.nodes[0].transmitter.send(b"now")
    got = Tap(flowgraph, flowgraph.nodes[1].receiver, "pdus")
    run_until(flowgraph, lambda: len(got))
    assert joined(got) == b"now" and got.values[0][0]["channel"] in (1, 3)


def sent_blind(plan, packets):
    """The stream of a transmitter that is granted every channel in turn, and hears nothing."""
    flowgraph, sink = gr.top_block(), blocks.vector_sink_c()
    sender = semsense.packet_transmitter(plan, 0, acknowledged=False)
    access = semsense.spectrum_access.from_plan(plan, "random")
    flowgraph.msg_connect(access, "grants", sender, "grants")
    flowgraph.connect(sender, sink)
    for packet in packets:
        sender.send(packet)
    for slot in range(len(packets) + 2):
        state = {"slot": slot, "busy": [False] * len(plan.band)}
        access.to_basic_block()._post(pmt.intern("channels"), pmt.to_pmt(state))
    access.to_basic_block()._post(
        pmt.intern("system"), pmt.cons(pmt.intern("done"), pmt.from_long(1))
    )
    semsense.run(flowgraph)
    return np.array(sink.data(), np.complex64)


def heard(plan, iq, *through, node=1, network=0):
    flowgraph, receiver = gr.top_block(), semsense.packet_receiver(plan, node, network)
    flowgraph.connect(blocks.vector_source_c(iq), *through, receiver)
    got = Tap(flowgraph, receiver, "pdus")
    semsense.run(flowgraph)
    return got.values


@pytest.fixture(scope="module")
def recording():
    plan = AccessPlan(280e3, 144e6, [-97e3, -40e3, 85e3], 45e3, slot_s=0.08, first_share=1)
    packets = [np.random.default_rng(i).bytes(200) for i in range(24)]
    return plan, packets, sent_blind(plan, packets)


@pytest.mark.parametrize(
    ("tuning_hz", "ppm", "gain"), [(0, 0, 1e-6), (2500, 30, 1), (-2500, -30, 1e3)]
)
def test_a_receiver_alone_finds_packets_on_any_channel_at_any_time(recording, tuning_hz, ppm, gain):
    plan, packets, iq = recording
    air = channels.channel_model(0.25, tuning_hz / 280e3, 1 + ppm * 1e-6, [0.9j, 0.2], 1)
    late = np.concatenate([np.zeros(12_345), iq])
    got = heard(plan, late, air, blocks.multiply_const_cc(gain))
    assert [data.tobytes() for _, data in got] == packets
    assert {meta["channel"] for meta, _ in got} == {0, 1, 2}


def test_frames_of_other_links_and_bad_samples_give_no_packets(recording):
    plan, packets, iq = recording
    assert not heard(plan, iq, node=0) and not heard(plan, iq, network=1)
    spoiled = iq.copy()
    spoiled[np.flatnonzero(iq)[2000]] = np.nan
    assert [data.tobytes() for _, data in heard(plan, spoiled)] == packets[3:]  # one frame's


def test_a_flowgraph_that_is_dropped_gives_back_its_shared_memory():
    def segments():
        for _ in range(3):  # each frees what the one before let go of
            gc.collect()
        return Path("/proc/self/maps").read_text().count("SYSV")

    before = segments()
    semsense.run(LinkFlowgraph(SMALL, semsense.simulated_air(SMALL, slots=2)))
    assert segments() <= before


def test_packets_are_heard_beside_a_real_stations_voice(recording):
    plan, packets, iq = recording
    path = support.shared("bands/one-voice_144.47M_280k.cu8")
    band = (np.fromfile(path, np.uint8) - np.float32(127.5)).view(np.complex64)[280_000:][: len(iq)]
    got = heard(plan, band + 0.3 * band.std() * iq)
    assert [data.tobytes() for _, data in got] == packets


def test_the_study_repeats_exactly_and_gives_each_policy_the_same_traffic(monkeypatch):
    monkeypatch.setattr(link, "EPISODE", 40)
    ours, again, hopping = (
        link.play(link.Case("", p), [1, 1]) for p in ("tacan", "tacan", "random")
    )
    assert ours == again
    assert (ours["offered"], ours["primary_s"]) == (hopping["offered"], hopping["primary_s"])
    assert ours["hit_s"] != hopping["hit_s"] and ours["frames"] >= ours["offered"] > 20


@pytest.mark.parametrize(
    ("plan", "options", "words"),
    [
        (replace(SMALL, first_share=0.95), {"node": 1}, "node 1 has 0.4 ms of each slot"),
        (SMALL, {"node": 2}, "node 0 or 1"),
        (SMALL, {"node": 0, "service": "voice"}, "urllc, mmtc, embb"),
        (SMALL, {"node": 0, "output": "uhd"}, "needs the plan's permitted_hz"),
    ],
)
def test_a_transmitter_that_cannot_work_says_why(plan, options, words):
    with pytest.raises(SemsenseError, match=words):
        semsense.packet_transmitter(plan, **options)
