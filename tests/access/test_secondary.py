"""The link's protocol, over a channel that only loses frames."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semsense.access.policy import SERVICES
from semsense.access.secondary import frames
from semsense.access.secondary.frames import Header, Receipt
from semsense.access.secondary.inbox import Inbox
from semsense.access.secondary.outbox import Outbox
from semsense.errors import SemsenseError
from semsense.plan import AccessPlan


class End:
    def __init__(self, node, session=1, acknowledged=True, **options):
        self.outbox = Outbox(Header(0, node, session, 0, acknowledged, Receipt(), 0), **options)
        self.inbox, self.got = Inbox(1.0), []

    def data(self, service):
        return [packet.data for packet in self.got if packet.service == service]


class Link:
    """A frame sent in one slot is known to the peer two slots later, as on the air."""

    def __init__(self, *ends, rooms=((200,), (200,)), delay=2):
        self.ends, self.rooms, self.delay = list(ends or (End(0), End(1))), rooms, delay
        self.slot, self.flying, self.sent = 0, [], 0

    def play(self, slots, loss=0.0, seed=0):
        rng = np.random.default_rng(seed)
        for _ in range(slots):
            while self.flying and self.flying[0][0] <= self.slot - self.delay:
                slot, to, body = self.flying.pop(0)
                end, header = self.ends[to], frames.read_header(body)
                end.got += end.inbox.take(header, frames.read_pieces(body, header), slot)
                end.outbox.hear(header, self.slot)
            for node, end in enumerate(self.ends):
                for bodies, sizes in zip(
                    end.outbox.frames(self.slot, self.rooms), self.rooms, strict=True
                ):
                    assert all(len(b) <= size for b, size in zip(bodies, sizes, strict=False))
                    self.sent += len(bodies)
                    self.flying += [
                        (self.slot, 1 - node, b) for b in bodies if rng.random() >= loss
                    ]
            self.slot += 1


@given(
    st.lists(
        st.tuples(st.integers(0, 1), st.sampled_from(SERVICES), st.integers(0, 900)), max_size=25
    ),
    st.sampled_from([0, 0.1, 0.4]),
    st.sampled_from([((40,), (64,)), ((512, 512),), ((200,),) * 4]),
    st.integers(2, 7),
)
def test_packets_arrive_once_whole_and_in_order_whatever_is_lost(packets, loss, rooms, delay):
    link, rng, offered = Link(rooms=rooms, delay=delay), np.random.default_rng(0), []
    for node, service, size in packets:
        offered.append((node, service, rng.bytes(size)))
        link.ends[node].outbox.add(offered[-1][2], service, link.slot)
        link.play(1, loss, link.slot)
    while any(end.outbox.held_bytes for end in link.ends):
        link.play(20, loss, link.slot)
        assert link.slot < 20_000
    link.play(delay + 1)
    for node, peer in enumerate(link.ends[::-1]):
        sent = {s: [d for n, kind, d in offered if (n, kind) == (node, s)] for s in SERVICES}
        assert (peer.data("embb"), peer.data("mmtc")) == (sent["embb"], sent["mmtc"])
        urgent = {p.number: p.data for p in peer.got if p.service == "urllc"}
        assert urgent.items() <= dict(enumerate(sent["urllc"])).items()
        assert len(urgent) == len(peer.data("urllc"))
        assert len(urgent) >= len(sent["urllc"]) - link.ends[node].outbox.counts.expired


def test_with_no_loss_nothing_is_sent_twice_though_the_numbers_wrap():
    link = Link(rooms=((200,) * 12,) * 4)
    link.ends[0].outbox._number = frames.FRAME_NUMBERS - 100
    for _ in range(2):
        link.ends[0].outbox.add(bytes(50_000), "embb", 0)
    link.play(30)
    counts = link.ends[0].outbox.counts
    assert len(link.ends[1].got) == 2
    assert counts.frames > 500 and counts.retries == 0


def test_urllc_goes_first_and_the_others_share_by_their_weights():
    link = Link()
    for _ in range(500):
        link.ends[0].outbox.add(bytes(100), "embb", 0)
        link.ends[0].outbox.add(bytes(100), "mmtc", 0)
    link.play(100)
    link.ends[0].outbox.add(b"now", "urllc", link.slot)
    link.play(3)
    peer = link.ends[1]
    assert [packet.delay_s for packet in peer.got if packet.service == "urllc"] == [0]
    assert len(peer.data("embb")) / len(peer.data("mmtc")) == pytest.approx(1.5, abs=0.05)


def test_with_no_peer_urllc_expires_and_the_rest_waits_with_few_probes():
    link, data = Link(), np.random.default_rng(0).bytes(20_000)
    link.ends[0].outbox.add(b"stale", "urllc", 0)
    link.ends[0].outbox.add(data, "embb", 0)
    link.play(500, loss=1)
    assert link.sent < 150 and link.ends[0].outbox.counts.expired == 1
    link.play(100)
    assert [packet.data for packet in link.ends[1].got] == [data]


@pytest.mark.parametrize("node", [0, 1])
def test_either_node_may_start_again_in_the_middle_of_a_packet(node):
    link, data = Link(), np.random.default_rng(0).bytes(5000)
    link.ends[0].outbox.add(b"first", "embb", 0)
    link.ends[0].outbox.add(data, "embb", 0)
    link.play(8)
    link.ends[node] = End(node, session=2)
    link.ends[0].outbox.add(b"last", "embb", 8)
    link.play(60)
    assert link.ends[1].data("embb") == ([data, b"last"] if node else [b"first", b"last"])


def test_unacknowledged_packets_go_once_and_their_loss_is_counted():
    link = Link(End(0, acknowledged=False), End(1), rooms=((130,),))
    for number in range(200):
        link.ends[0].outbox.add(bytes([number]) * 104, "embb", 0)
    link.play(199, loss=0.2)
    link.play(5)
    counts = link.ends[1].inbox.counts
    assert link.sent == counts.packets + counts.lost == 200 and 20 < counts.lost < 60


def test_a_full_queue_refuses_and_bad_packets_are_named():
    outbox = End(0, queue_bytes=1000).outbox
    assert [outbox.add(bytes(400), "embb", 0) for _ in range(3)] == [True, True, False]
    assert outbox.add(bytes(400), "urllc", 0) and outbox.counts.refused == 1
    assert outbox.demand(3, 4, 500) == [("urllc", 3), ("embb", 3), ("embb", 3), None]
    with pytest.raises(SemsenseError, match="at most 65,535 bytes"):
        outbox.add(bytes(70_000), "embb", 0)
    with pytest.raises(SemsenseError, match="no service 'voice'"):
        outbox.add(b"", "voice", 0)


@given(st.binary(max_size=80), st.integers(0, 3))
def test_any_bytes_are_read_or_refused(tail, pieces):
    body = frames.pack(Header(0, 0, 1, 0, True, Receipt(), pieces), []) + tail
    try:
        header = frames.read_header(body)
        read = frames.read_pieces(body, header)
    except ValueError:
        return
    assert len(Inbox(1.0).take(header, read, 0)) <= len(read) == pieces


@pytest.mark.parametrize(
    ("changes", "excluded"),
    [
        ({}, []),
        ({"live": True}, [0, 1, 2, 3]),
        ({"live": True, "permitted_hz": [100.15e6, (99.79e6, 100.05e6)]}, [2]),
    ],
)
def test_a_live_plan_permits_only_what_it_names(changes, excluded):
    assert AccessPlan(1e6, 100e6, 4, 100e3, **changes).excluded == excluded


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"permitted_hz": [3]}, "3 in permitted_hz names no channel"),
        ({"permitted_hz": [("a", "b")]}, "names no channel"),
        ({"permitted_hz": 100.05e6}, "must be a list"),
        ({"sense_s": 0}, "sensing must take"),
        ({"channels": [100e6]}, "offsets"),
        ({"channels": [0, 50e3]}, "overlap"),
        ({"guard_s": 0.01}, "two guards"),
    ],
)
def test_a_bad_plan_is_named(changes, words):
    with pytest.raises(SemsenseError, match=words):
        AccessPlan(
            **{"sample_rate": 1e6, "center_hz": 100e6, "channels": 4, "width_hz": 1e5} | changes
        )
