"""Model folders: a manifest, and the ONNX networks that it lists by hash."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar

import numpy as np
from pydantic import Field, model_validator

from semsense.errors import SemsenseError
from semsense.files import Table, read_settings

SHIPPED = Path(__file__).parent / "shipped"
MANIFEST = "manifest.json"
_CPU = "CPUExecutionProvider"


class Manifest(Table):
    format: Literal[1] = 1
    sha256: dict[str, str] = {}


class Features(Table):
    kind: Literal["band", "levels", "slices", "stft"]
    size: int = Field(ge=16, le=65536)  # band: the largest
    hop: int = Field(ge=1)  # at that size
    bin_hz: float | None = Field(default=None, gt=0)  # band: the resolution, at any rate
    bins: int | None = None  # levels: after pooling
    slices: int | None = None  # slices: parts of an interval
    frames: int | None = None  # stft: the only length that the encoder takes


_Bits = Annotated[int, Field(ge=1, le=16)]
_Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]  # the SHA-256 of a manifest


class QuantizerRanges(Table):
    bits: _Bits | list[_Bits]  # for every latent, or for each
    low: list[float]
    high: list[float]

    @model_validator(mode="after")
    def _ordered(self) -> "QuantizerRanges":
        if not all(a < b for a, b in zip(self.low, self.high, strict=True)):
            raise ValueError("each low must be below its high")
        if isinstance(self.bits, list) and len(self.bits) != len(self.low):
            raise ValueError("bits must be one number, or one for each latent")
        return self


class MonitorManifest(Manifest):
    """A model that counts and locates."""

    format: Literal[1, 2] = 1  # type: ignore[assignment]
    job: Literal["monitor"] = "monitor"
    features: Features
    quantizer: QuantizerRanges | None = None  # of a model that sends latents
    decoder: Literal["detections", "signals", "powers", "coordinates"]
    # The digests of earlier models whose latents mean the same, so that their logs still fuse.
    also_reads: list[_Digest] | None = None

    @property
    def detects(self) -> bool:
        """Whether its receivers report detections. Those of format 1's "signals" are migrated to."""
        return self.decoder in ("detections", "signals")

    @property
    def gives_frequencies(self) -> bool:
        return self.decoder != "coordinates"

    @model_validator(mode="after")
    def _whole(self) -> "MonitorManifest":
        if (self.decoder == "detections") != (self.features.kind == "band"):
            raise ValueError("features of the kind 'band' go with the decoder 'detections'")
        if (self.decoder == "detections") != (self.quantizer is None):
            raise ValueError("every decoder but 'detections' needs a quantizer")
        return self


class _Job(Table):
    model_config = Table.model_config | {"extra": "ignore"}
    format: int
    job: str


M = TypeVar("M", bound=Manifest)


class Model(Generic[M]):
    def __init__(self, name: str | Path, schema: type[M], relative_to: Path = Path()) -> None:
        """`name` is that of a shipped model, or a folder."""
        self.name = str(name)
        job = schema.model_fields["job"].default
        self.folder = SHIPPED / name if self.name in shipped(job) else relative_to / name
        path = self.folder / MANIFEST
        if not path.is_file():
            raise SemsenseError(
                f"no model '{name}': give {', '.join(shipped(job))}, or a folder with a {MANIFEST}"
            )
        stated = read_settings(path, _Job)
        if stated.format not in (1, 2):
            raise SemsenseError(f"{path} has format {stated.format}; this release reads 1 and 2")
        if stated.job != job:
            raise SemsenseError(f"'{name}' is a model for {stated.job}, not for {job}")
        self.manifest = read_settings(path, schema)
        self.digest = hashlib.sha256(path.read_bytes()).digest()

    def network(self, name: str, **shapes: tuple[int, ...]) -> "Network":
        """Told the only shapes that its inputs will have, a network does less in each call."""
        path = self.folder / f"{name}.onnx"
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.manifest.sha256.get(path.name):
            raise SemsenseError(f"{path} is missing, or does not match the hash in its manifest")
        return load_network(content, tuple(shapes.items()))


class Network:
    """An ONNX network on one thread: the flowgraph's own threads already fill the cores."""

    def __init__(self, content: bytes, shapes: Iterable[tuple[str, tuple[int, ...]]] = ()) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        for name, shape in shapes:
            for axis, size in enumerate(shape):
                options.add_free_dimension_override_by_name(axis_name(name, axis), size)
        provider, offered = (
            os.environ.get("SEMSENSE_PROVIDER") or _CPU,
            onnxruntime.get_available_providers(),
        )
        if provider not in offered:
            raise SemsenseError(
                f"SEMSENSE_PROVIDER is {provider}, and ONNX Runtime here has {', '.join(offered)}"
            )
        self._session = onnxruntime.InferenceSession(
            content, options, list(dict.fromkeys([provider, _CPU]))
        )
        self.shapes: dict[str, list[Any]] = {i.name: i.shape for i in self._session.get_inputs()}

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {name: inputs[name] for name in self.shapes})


def axis_name(input_name: str, axis: int) -> str:
    """Of an axis whose size may vary, in the networks that training writes."""
    return f"{input_name}_{axis}"


# Receivers in one process share a session, which is safe across threads.
load_network = lru_cache(maxsize=8)(Network)


@cache
def shipped(job: str) -> list[str]:
    paths = sorted(SHIPPED.glob(f"*/{MANIFEST}"))
    return [path.parent.name for path in paths if read_settings(path, _Job).job == job]
