"""The site file's [link] table."""

import ipaddress
import socket

from pydantic import Field, field_validator

from semsense.files import Table

# What the report frame allows.
MOST_RECEIVERS = 1 << 12
THIN_BYTES, MOST_BYTES = (
    51,
    2032,
)  # of one report: what the slowest LoRaWAN frame holds, and 16 frames


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.removeprefix("tcp://").rpartition(":")
    if not (address.startswith("tcp://") and host and port.isdecimal() and int(port) < 65536):
        raise ValueError(f"'{address}' is not of the form tcp://HOST:PORT")
    return host, int(port)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def listening_host(host: str, keyed: bool) -> str:
    """The number to bind to for `host`, since ZeroMQ takes no names. Raises OSError."""
    number = "0.0.0.0" if host == "*" else socket.gethostbyname(host)
    if is_loopback(host) or not is_loopback(number):
        return number
    # Debian gives a host's own name as 127.0.1.1, where no other host could reach it.
    if not keyed:
        raise OSError(
            f"on this host '{host}' is {number}, which no other host can reach; the link has no "
            "keys, so say in link.bind which of this host's addresses may listen"
        )
    return "0.0.0.0"


class Link(Table):
    address: str = "tcp://127.0.0.1:5599"
    bind: str | None = None
    deadline_s: float = Field(default=0.5, gt=0, le=60)
    status_s: float = Field(default=1.0, ge=0.1, le=3600)
    keys: str | None = None  # their folder; naming it asks for keys on loopback too
    unencrypted: bool = False

    @field_validator("address", "bind")
    @classmethod
    def _formed(cls, address: str | None) -> str | None:
        if address is not None:
            split_address(address)
        return address

    def needs_keys(self, *addresses: str) -> bool:
        """`addresses` are any that a block was given in place of the table's."""
        every = filter(None, (self.address, self.bind, *addresses))
        remote = not all(is_loopback(split_address(address)[0]) for address in every)
        return not self.unencrypted and (remote or self.keys is not None)
