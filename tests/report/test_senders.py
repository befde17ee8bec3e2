"""Through real sockets: hosts with other receiver orders, and the backlog of a stall."""

from collections import Counter

import pytest

import support
from semsense.report import frame
from semsense.report.control import Status, name_tag
from semsense.report.frame import Kind
from semsense.report.publisher import Publisher, Vitals
from semsense.report.subscriber import Subscriber
from semsense.site import Site


@pytest.fixture(params=[{}, {"keys": "keys"}], ids=["plain", "keys"])
def link(request, tmp_path):
    """Sends reports from receivers whose hosts list them in given orders, and gives what passes."""
    settings = support.settings("synthetic:", link=request.param, interval_s=0.1)
    site = support.keyed_site(support.write_site(tmp_path, settings))
    subscriber, publishers, received = Subscriber(site, "tcp://127.0.0.1:0"), {}, []

    def count(kind):
        received.extend(map(frame.decode, subscriber.receive(256)))
        return Counter(f.receiver for f in received if f.kind == kind)

    def carry(orders, reports):
        for name, order in orders.items():
            own = settings | {"receiver": settings["receiver"][::order]}
            own = Site.load(support.write_site(tmp_path, own, f"{name}.toml"))
            status = Status(name_tag(name), 1e6, 1e8, 0.1, bytes(4))
            publishers[name] = Publisher(own, name, status, Vitals(), subscriber.address), own
            publishers[name][0].open()
        support.wait_for(lambda: len(count(Kind.STATUS)) == len(orders), 30)
        for name, (publisher, own) in publishers.items():
            frames = [
                frame.encode(Kind.LATENTS, own.number(name), 0, i, name.encode())
                for i in range(reports)
            ]
            publisher.publish(range(reports), frames)
        support.wait_for(lambda: count(Kind.LATENTS).total() == reports * len(orders), 30)
        assert not +subscriber.dropped
        return {(f.receiver, f.payload) for f in received if f.kind == Kind.LATENTS}

    yield carry
    for publisher, _ in publishers.values():
        publisher.close()
    subscriber.close()


def test_a_host_with_another_order_is_named_and_nobody_is_dropped(link, caplog):
    assert link({"rx1": 1, "rx4": -1}, 5) == {(0, b"rx1"), (3, b"rx4")}
    assert "receiver 'rx4' is number 1 in its own site file" in caplog.text
    assert "'rx1' is number" not in caplog.text


def test_ten_seconds_of_reports_and_channel_states_at_once_are_no_flood(link):
    assert link({"rx1": 1}, 220) == {(0, b"rx1")}
