import json
import os
import shutil
import socket

import pytest
from paho.mqtt import client as mqtt

import support
from history.made import Hook


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.sqlite"


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Hook() as server:
        yield server
        server.free.set()
        server.shutdown()


@pytest.fixture
def broker(spawn):
    """A real one, and what it has published."""
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "the tests need mosquitto; run scripts/setup.sh dev"
    port = int(support.free_address().rpartition(":")[2])
    spawn(program, "-p", port)  # with no settings, it listens only on loopback

    def listening():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    support.wait_for(listening)
    client, published, ready = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), [], []
    client.on_message = lambda _, __, message: published.append(json.loads(message.payload))
    client.on_subscribe = lambda *_: ready.append(True)
    client.connect("127.0.0.1", port)
    client.subscribe("site/alerts", qos=1)
    client.loop_start()
    support.wait_for(lambda: ready)
    yield f"mqtt://user:s3cret@127.0.0.1:{port}/site/alerts", published
    client.disconnect()
    client.loop_stop()
