"""A site's keys: one file for the fusion node, and one for each receiver."""

import hmac
import os
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from urllib.parse import quote

import zmq
from pydantic import Field

from semsense.errors import SemsenseError
from semsense.files import Table, read_settings

TAG_BYTES = 8
_Curve = Annotated[str, Field(pattern=r"^[-0-9a-zA-Z.:+=^!/*?&<>()\[\]{}@%$#]{40}$")]
_Shared = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class ReceiverKey(Table):
    format: Literal[1] = 1
    name: str
    secret: _Curve
    fusion: _Curve  # its public key
    datagram: _Shared


class Admitted(Table):
    public: _Curve
    datagram: _Shared


class FusionKey(Table):
    format: Literal[1] = 1
    secret: _Curve
    receivers: dict[str, Admitted | None] = {}  # None is revoked


K = TypeVar("K", ReceiverKey, FusionKey)


def fusion_file(folder: Path) -> Path:
    return folder / "fusion.key"


def receiver_file(folder: Path, name: str) -> Path:
    return folder / f"receiver-{quote(name, safe='')[:200]}.key"


def read_key(path: Path, kind: type[K]) -> K:
    if not path.is_file():
        raise SemsenseError(
            f"this link needs the key {path}; `semsense keys SITE` makes a site's keys"
        )
    if path.stat().st_mode & 0o077:
        raise SemsenseError(f"other users can read {path}; run chmod 600 on it")
    return read_settings(path, kind, as_json=True)


def read_receiver_key(folder: Path, name: str) -> ReceiverKey:
    key = read_key(receiver_file(folder, name), ReceiverKey)
    if key.name != name:
        raise SemsenseError(
            f"{receiver_file(folder, name)} is the key of '{key.name}', not of '{name}'"
        )
    return key


def make_keys(folder: Path, names: Sequence[str], renew: Sequence[str] = ()) -> list[str]:
    """Keys for the receivers that never had one, and for `renew`. Gives their names."""
    if fusion_file(folder).exists():
        node = read_key(fusion_file(folder), FusionKey)
    elif any(folder.glob("receiver-*.key")):
        raise SemsenseError(f"{folder} has no fusion.key; make keys on the host that holds it")
    else:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        node = FusionKey(secret=zmq.curve_keypair()[1].decode())
        _write(fusion_file(folder), node)
    fusion = zmq.curve_public(node.secret.encode()).decode()
    made = [name for name in names if name in renew or name not in node.receivers]
    for name in made:
        public, secret = (key.decode() for key in zmq.curve_keypair())
        key = ReceiverKey(name=name, secret=secret, fusion=fusion, datagram=secrets.token_hex(32))
        _write(receiver_file(folder, name), key)
        node.receivers[name] = Admitted(public=public, datagram=key.datagram)
    _write(fusion_file(folder), node)
    return made


def revoke(folder: Path, names: Sequence[str]) -> None:
    node = read_key(fusion_file(folder), FusionKey)
    if unknown := [name for name in names if name not in node.receivers]:
        raise SemsenseError(f"{fusion_file(folder)} has no key for '{unknown[0]}'")
    node.receivers.update(dict.fromkeys(names))
    _write(fusion_file(folder), node)


def seal(key: bytes, data: bytes) -> bytes:
    return data + hmac.digest(key, data, "sha256")[:TAG_BYTES]


def unseal(key: bytes, datagram: bytes) -> bytes | None:
    data = datagram[:-TAG_BYTES]
    return data if hmac.compare_digest(seal(key, data), datagram) else None


def _write(path: Path, key: Table) -> None:
    """Only its owner can ever read it, and a running node never sees half of it."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(key.model_dump_json(indent=1) + "\n")
        file.flush()
        os.fsync(file.fileno())
    if (
        path.exists() and os.geteuid() == 0
    ):  # root may revoke for a service that runs as another user
        os.chown(file.name, path.stat().st_uid, path.stat().st_gid)
    Path(file.name).replace(path)
