"""Where alerts go: a webhook, an MQTT broker, or any service that Apprise knows.

An address is a secret. No message here holds one, nor any library's own words, which may.
"""

import json
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

from semsense.errors import SemsenseError
from semsense.files import decode
from semsense.site import Site
from semsense.site.keeping import Rule
from semsense.values import Line

TIMEOUT_S = 5.0
_WORTH_RETRYING = 408, 425, 429
_MQTT_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Undelivered(Exception):
    def __init__(self, reason: str, final: bool = False) -> None:
        super().__init__(reason)
        self.final = final  # whether trying again is pointless


@dataclass(frozen=True)
class Endpoint:
    label: str  # safe to show
    send: Callable[[Line], None]  # raises Undelivered


def endpoints(site: Site, rule: Rule) -> list[Endpoint]:
    for library in ("apprise", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    found = []
    for number, secret in enumerate(rule.notify, 1):
        label = f"address {number} of alert '{rule.title}'"
        address = _resolve(site, secret.get_secret_value().strip(), label)
        try:
            kind, send = _sender(address)
        except ValueError:
            raise SemsenseError(
                f"{label} is not understood; give https://HOST/PATH, mqtt://HOST/TOPIC, or an "
                "address for Apprise, with any special characters of a password written as %XX"
            ) from None
        found.append(Endpoint(f"{label} ({kind})", send))
    return found


def _resolve(site: Site, address: str, label: str) -> str:
    """Every host has the site file, so it may name a variable or a file that only the node has."""
    kind, _, name = address.partition(":")
    if kind == "env":
        if not os.environ.get(name):
            raise SemsenseError(f"{label} names an environment variable that is not set")
        return os.environ[name].strip()
    if kind == "file":
        try:
            return decode(site.path(name).read_bytes()).strip()
        except OSError as error:
            raise SemsenseError(
                f"{label} names a file that cannot be read: {error.strerror}"
            ) from None
    return address


def _sender(address: str) -> tuple[str, Callable[[Line], None]]:
    scheme = address.partition("://")[0].lower()
    if scheme in (*_MQTT_PORTS, "http", "https"):
        parts = urlsplit(address)
        if not parts.hostname or parts.port == 0:
            raise ValueError
    if scheme in _MQTT_PORTS:
        topic = unquote(parts.path[1:])
        if not topic or "+" in topic or "#" in topic + address or parts.query:
            raise ValueError
        return "MQTT", partial(_publish, address, topic)
    import apprise

    # It knows the webhooks of Slack, Discord and the like by their own addresses too.
    if service := apprise.Apprise.instantiate(address):
        return str(service.service_name), partial(_notify, service)
    if scheme in ("http", "https"):
        return "webhook", partial(_post, address)
    raise ValueError


def _post(address: str, alert: Line) -> None:
    import requests

    try:
        # A redirect would turn the POST into a GET, which delivers nothing and looks like success.
        with requests.post(
            address, json=alert, timeout=TIMEOUT_S, allow_redirects=False, stream=True
        ) as response:
            status = response.status_code
    except requests.exceptions.SSLError:
        raise Undelivered("its certificate is not trusted") from None
    except (requests.RequestException, ValueError):
        raise Undelivered("it does not answer") from None
    if status >= 300:
        raise Undelivered(f"it answers {status}", status < 500 and status not in _WORTH_RETRYING)


def _publish(address: str, topic: str, alert: Line) -> None:
    """Not through Apprise, which does not wait for the broker to accept its connection."""
    from paho.mqtt import client as mqtt
    from paho.mqtt.enums import CallbackAPIVersion

    parts, answers = urlsplit(address), list[Any]()
    client = mqtt.Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
    client.connect_timeout = TIMEOUT_S
    client.on_connect = lambda *said: answers.append(said[3])
    if parts.username:
        client.username_pw_set(unquote(parts.username), parts.password and unquote(parts.password))
    if parts.scheme == "mqtts":
        client.tls_set()
    try:
        client.connect(parts.hostname or "", parts.port or _MQTT_PORTS[parts.scheme], keepalive=10)
        client.loop_start()
        sent = client.publish(topic, json.dumps(alert), qos=1)
        sent.wait_for_publish(TIMEOUT_S)
        delivered = sent.is_published()
    except (OSError, RuntimeError, ValueError):
        delivered = False
    finally:
        client.disconnect()
        client.loop_stop()
    if not delivered:
        refused = answers and answers[0].is_failure
        raise Undelivered(f"it says: {answers[0]}" if refused else "it does not answer")


def _notify(service: Any, alert: Line) -> None:
    import apprise

    kind = apprise.NotifyType.WARNING if alert["state"] == "start" else apprise.NotifyType.INFO
    title = f"semsense: {alert['rule']}"
    # Told that it is text, Apprise escapes it for services that read markup.
    if not apprise.Apprise(service).notify(alert["text"], title, kind, apprise.NotifyFormat.TEXT):
        raise Undelivered("it does not answer, or refuses")
