import threading

import pytest
from semsense.report.sockets import Publisher, Subscriber

from semsense.errors import SemsenseError
from semsense.report import frame
from semsense.report.frame import End, Kind, Status
from support import free_address, wait_for

STATUS = Status("a", 1e6, 1e8, 0.1, bytes(8))


def test_a_replay_loses_nothing_to_a_late_and_slow_subscriber():
    address, count = free_address(), 60_000
    publisher = Publisher(address, 0, STATUS, live=False)
    frames = [frame.encode(Kind.LATENTS, 0, 0, i, bytes(100)) for i in range(count)]
    assert publisher.publish([0], frames[:1]) == 0

    def send():
        done = 0
        while done < count:
            done += publisher.publish(range(done, count), frames[done:])
        publisher.close()

    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    subscriber, received = Subscriber(address), []
    while len(received) < count + 2:
        wait_for(lambda: received.extend(got := subscriber.receive(7)) or got)
    sender.join()
    subscriber.close()
    assert received[1:-1] == frames
    assert Status.unpack(frame.decode(received[0]).payload) == STATUS
    assert End.unpack(frame.decode(received[-1]).payload) == End(count)


def test_live_reports_are_dropped_while_nobody_listens():
    publisher = Publisher(free_address(), 0, STATUS, live=True)
    assert publisher.publish([1, 2], [b"x", b"y"]) == 2
    assert (publisher.sent, publisher.dropped) == (0, 2)
    publisher.close()


def test_a_replay_notices_that_fusion_is_gone():
    subscriber = Subscriber("tcp://127.0.0.1:0")
    publisher = Publisher(subscriber.address, 0, STATUS, live=False)
    wait_for(lambda: subscriber.receive(9) is None or publisher.publish([0], [b"x"]))
    subscriber.close()
    with pytest.raises(SemsenseError, match="went away"):
        wait_for(lambda: publisher.publish([1], [b"x"]) < 0)
    publisher.close("gone")


def test_a_port_in_use_is_named():
    first = Subscriber("tcp://127.0.0.1:0")
    with pytest.raises(SemsenseError, match="already in use"):
        Subscriber(first.address)
    first.close()
