import os
import random
import socket
import threading
import time

import pytest
import zmq

import support
from semsense.errors import SemsenseError
from semsense.fusion.node import FusionNode
from semsense.inputs import open_model
from semsense.report import frame, keys
from semsense.report.control import End, Status
from semsense.report.frame import Kind
from semsense.report.publisher import Publisher, Vitals
from semsense.report.subscriber import Subscriber
from semsense.report.uplinks import LONGEST_STALL_S, REPORT_FRAMES, StreamUplink
from semsense.site import Site
from semsense.site.link import split_address
from support import free_address, wait_for

STATUS = Status(1, 1e6, 1e8, 0.1, bytes(4))
ANY_PORT = "tcp://127.0.0.1:0"


def publishing(site, address):
    publisher = Publisher(site, "rx1", STATUS, Vitals(), address)
    publisher.open()
    return publisher


def report(receiver, interval=0):
    return frame.encode(Kind.LATENTS, receiver, 0, interval, bytes(8))


@pytest.fixture
def keyed(tmp_path):
    """A live site with keys, whose second receiver sends datagrams, and its subscriber."""
    settings = support.settings("synthetic:", link={"keys": "keys"}, interval_s=0.1)
    settings["receiver"][1]["datagrams"] = True
    site = support.keyed_site(support.write_site(tmp_path, settings))
    subscriber = Subscriber(site, ANY_PORT)
    yield site, subscriber
    subscriber.close()


def connect(subscriber, key, expected=True):
    uplink, end = (
        StreamUplink(subscriber.address, key, True, 0.5),
        time.monotonic() + (60 if expected else 0.5),
    )
    while not uplink.connected and time.monotonic() < end:
        subscriber.receive(9)
        uplink.listen()
    assert uplink.connected == expected
    return uplink


def test_a_replay_loses_nothing_to_a_late_and_slow_subscriber():
    site, address, count = support.site(), free_address(), 60_000
    publisher = publishing(site, address)
    frames = [frame.encode(Kind.LATENTS, 0, 0, i, bytes(100)) for i in range(count)]
    assert publisher.publish([0], frames[:1]) == 0

    def send():
        done = 0
        while done < count:
            done += publisher.publish(range(done, count), frames[done:])
        publisher.close()

    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    subscriber, received = Subscriber(site, address), []
    while len(received) < count + 3:
        wait_for(lambda: received.extend(got := subscriber.receive(7)) or got)
    sender.join()
    subscriber.close()
    assert received[2:-1] == frames
    assert Status.unpack(frame.decode(received[1]).payload) == STATUS
    assert End.unpack(frame.decode(received[-1]).payload) == End(count)


def test_live_reports_are_dropped_while_nobody_listens():
    publisher = publishing(support.site("synthetic:"), free_address())
    assert publisher.publish([1, 2], [b"x", b"y"]) == 2
    assert (publisher.sent, publisher.dropped) == (0, 2)
    publisher.close()


def test_a_replay_notices_that_fusion_is_gone():
    subscriber = Subscriber(support.site(), ANY_PORT)
    publisher = publishing(support.site(), subscriber.address)
    wait_for(lambda: subscriber.receive(9) is None or publisher.publish([0], [b"x"]))
    subscriber.close()
    with pytest.raises(SemsenseError, match="went away"):
        wait_for(lambda: publisher.publish([1], [b"x"]) < 0)
    publisher.close("gone")


def test_a_port_in_use_is_named():
    first = Subscriber(support.site(), ANY_PORT)
    with pytest.raises(SemsenseError, match="already in use"):
        Subscriber(support.site(), first.address)
    first.close()


def test_beyond_loopback_nothing_opens_without_keys(tmp_path):
    site = Site.load(support.write_site(tmp_path, support.settings("synthetic:")))
    assert not site.link.needs_keys()
    with pytest.raises(SemsenseError, match="semsense keys"):
        Subscriber(site, "tcp://0.0.0.0:0")


def test_key_files_are_private_and_never_replaced_unasked(keyed):
    site, _ = keyed
    before = {path: path.read_text() for path in site.keys_folder.iterdir()}
    assert len(before) == 5 and not any(
        p.stat().st_mode & 0o077 for p in (site.keys_folder, *before)
    )
    assert keys.make_keys(site.keys_folder, site.names) == []
    assert before == {path: path.read_text() for path in site.keys_folder.iterdir()}
    keys.receiver_file(site.keys_folder, "rx1").chmod(0o644)
    with pytest.raises(SemsenseError, match="chmod 600"):
        keys.read_receiver_key(site.keys_folder, "rx1")


def test_a_key_speaks_only_for_its_receiver_and_a_stranger_for_none(keyed):
    site, subscriber = keyed
    key = keys.read_receiver_key(site.keys_folder, "rx1")
    for wrong in (None, key.model_copy(update={"secret": zmq.curve_keypair()[1].decode()})):
        connect(subscriber, wrong, expected=False).close(report(0), 0)
    uplink, received, before = connect(subscriber, key), [], subscriber.dropped["wrong key"]
    assert uplink.send(report(2)) and uplink.send(report(0))
    wait_for(lambda: received.extend(subscriber.receive(9)) or received)
    assert received == [report(0)] and subscriber.dropped["wrong key"] == before + 1 > 1
    uplink.close(b"", 0)


def test_a_flood_is_cut_off_and_starves_nobody(keyed):
    site, subscriber = keyed
    loud, quiet = (
        connect(subscriber, keys.read_receiver_key(site.keys_folder, n)) for n in ("rx1", "rx3")
    )
    received = []
    for interval in range(10):
        for _ in range(1500):
            loud.send(report(0))
        quiet.send(report(2, interval))
        wait_for(
            lambda i=interval: received.extend(subscriber.receive(256)) or report(2, i) in received
        )
    while subscriber.dropped["flood"] <= received.count(report(0)):
        assert len(received) < 50_000
        for _ in range(256):
            loud.send(report(0))
        received += subscriber.receive(256)
    for uplink in (loud, quiet):
        uplink.close(b"", 0)


def test_full_reports_that_waited_through_a_stall_are_no_flood(keyed):
    site, subscriber = keyed
    uplink, received = connect(subscriber, keys.read_receiver_key(site.keys_folder, "rx1")), []
    frames = [
        frame.encode(Kind.LATENTS, 0, 0, interval, bytes(frame.LONGEST_BYTES - frame.HEADER_BYTES))
        for interval in range(round(LONGEST_STALL_S / site.interval_s))
        for _ in range(REPORT_FRAMES + 1)
    ]
    assert all(map(uplink.send, frames))
    wait_for(
        lambda: (
            received.extend(subscriber.receive(256))
            or len(received) + subscriber.dropped["flood"] == len(frames)
        )
    )
    assert received == frames
    uplink.close(b"", 0)


def mutate(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, how = rng.randrange(len(data) + 1), rng.randrange(4)
        if how < 2 and at < len(data):
            data[at] ^= 1 << rng.randrange(8) if how else rng.randrange(1, 256)
        else:
            data[at : at + rng.randrange(4) * (how - 1)] = rng.randbytes(rng.randrange(4))
    return bytes(data)


def test_no_mutated_frame_is_believed_and_no_forged_one_crashes():
    site, rng = support.site("synthetic:", model="field", interval_s=0.1), random.Random(0)
    node, tag = FusionNode(site), frame.model_tag(open_model(site).digest)
    payloads = {
        Kind.LATENTS: bytes(29),
        Kind.DETECTIONS: bytes(60),
        Kind.STATUS: STATUS.pack(),
        Kind.HEALTH: bytes(26),
        Kind.END: bytes(9),
    }
    good = [frame.encode(kind, 1, tag, 1000, payload) for kind, payload in payloads.items()]
    bad = [data for _ in range(110_000) if (data := mutate(rng, rng.choice(good))) not in good]
    assert not list(node.push(bad, 100.0))
    assert node.dropped.total() == len(bad) > 100_000

    # With a right checksum, any payload must be survived.
    lines = []
    for interval in range(1000, 1300):
        frames = [
            frame.encode(
                kind,
                rng.randrange(5),
                tag,
                interval,
                rng.randbytes(len(payloads[kind]) + (rng.random() < 0.1)),
            )
            for kind in rng.choices(list(payloads), k=12)
        ]
        lines += [
            line.to_dict() for batch in node.push(frames, (interval + 1) / 10) for line in batch
        ]
    assert any(line["emitters"] for line in lines)
    support.strict_json(lines)


def test_only_sealed_datagrams_pass(keyed):
    site, subscriber = keyed
    rng, key = (
        random.Random(0),
        bytes.fromhex(keys.read_receiver_key(site.keys_folder, "rx2").datagram),
    )
    sealed, received = keys.seal(key, report(1)), []
    bad = [
        report(1),
        keys.seal(key, report(0)),
        keys.seal(os.urandom(32), report(1)),
        bytes(2000),
        b"",
    ]
    bad += [data for _ in range(2000) if (data := mutate(rng, sealed)) != sealed]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for number, data in enumerate([*bad, sealed]):
            sender.sendto(data, split_address(subscriber.address))
            received += subscriber.receive(9) if number % 100 == 0 else []
    wait_for(lambda: received.extend(subscriber.receive(9)) or received)
    assert received == [report(1)] and subscriber.dropped["wrong key"] == len(bad)
