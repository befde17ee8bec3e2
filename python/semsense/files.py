"""Reading and writing users' files, with failures put in their terms."""

import errno
import fcntl
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

import tomlkit
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from tomlkit.exceptions import TOMLKitError

from semsense.errors import BadValue, SemsenseError, explain
from semsense.units import typed

LARGEST_SETTINGS_BYTES = 4 << 20
# Endings by which other programs decide how to open a file.
_FORMATS = frozenset(
    f".{end}"
    for ends in (
        "csv tsv xls xlsx ods parquet feather json jsonl ndjson xml yaml yml toml html htm pdf",
        "geojson kml kmz gpx shp gpkg sqlite sqlite3 db npy npz mat h5 hdf5 pkl",
        "png jpg jpeg svg gif tif tiff webp eps wav gz bz2 xz zst zip",
    )
    for end in ends.split()
)
WhenExists = Literal["refuse", "overwrite", "append"]


class Table(BaseModel):
    """A table of settings, which refuses unknown keys. A number may be typed with its unit."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _read_units(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        values = dict(values)
        for key in values.keys() & cls.model_fields.keys():
            try:
                values[key] = typed(key, values[key])
            except ValueError as error:
                raise BadValue(key, error) from None
        return values


T = TypeVar("T", bound=BaseModel)


def decode(data: bytes) -> str:
    """Text as editors and spreadsheets save it: Unicode, or else Windows' Western code page."""
    if data.isascii():  # which saves a receiver 5 MB
        return data.decode()
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_settings(
    path: Path, schema: type[T], largest_bytes: int = LARGEST_SETTINGS_BYTES, as_json: bool = False
) -> T:
    """A TOML or JSON file, checked against its schema."""
    try:
        if path.stat().st_size > largest_bytes:
            raise SemsenseError(
                f"{path}: larger than {largest_bytes >> 20} MB, the limit for its kind"
            )
        text = re.sub(r"\r\n?", "\n", decode(path.read_bytes()))
        as_json = as_json or path.suffix == ".json"
        data = json.loads(text) if as_json else tomlkit.parse(text).unwrap()
        return schema.model_validate(data)
    except OSError as error:
        raise SemsenseError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        raise SemsenseError(f"{path}: {explain(error)}") from None
    except json.JSONDecodeError as error:
        raise SemsenseError(f"{path}: not JSON ({error})") from None
    except (ValueError, TOMLKitError, RecursionError) as error:
        raise SemsenseError(f"{path}: {error}") from None


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Stop before `path` would be replaced. An empty file or folder, or a device, holds nothing."""
    holds_data = any(path.iterdir()) if path.is_dir() else path.is_file() and path.stat().st_size
    if holds_data and not overwrite:
        raise SemsenseError(
            f"{path} already exists; choose another name, or ask to overwrite it (--overwrite)"
        )


def check_target(path: Path, overwrite: bool) -> None:
    """Stop before long work whose result could not be written."""
    if path.is_dir() or not path.parent.is_dir():
        raise SemsenseError(f"cannot write {path}: it must name a file in a folder that exists")
    refuse_existing(path, overwrite)


def check_format(path: Path, *suffixes: str) -> None:
    """Stop if the name promises another format than those that `suffixes` stand for."""
    if (suffix := path.suffix.lower()) in _FORMATS and suffix not in suffixes:
        raise SemsenseError(
            f"{path}: this result cannot be written as {suffix}; end its name in {' or '.join(suffixes)}"
        )


def check_room(folder: Path, needed_bytes: float) -> None:
    if needed_bytes > shutil.disk_usage(folder).free:
        raise SemsenseError(
            f"the recordings need {needed_bytes / 1e9:.1f} GB, more than {folder} has free"
        )


def when_exists(overwrite: bool, append: bool = False) -> WhenExists:
    return "append" if append else "overwrite" if overwrite else "refuse"


def replace_text(path: Path, text: str) -> None:
    """A failure leaves the old file as it was."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise SemsenseError(f"cannot write {path}: {error.strerror}") from None


class LineFile:
    """A file of whole lines, or standard output for "-". An old one is replaced only by the first write.

    One process at a time may write it. If log rotation moves or empties it, it starts afresh.
    """

    suffixes: tuple[str, ...] = (".log", ".jsonl")  # the names of formats that it may end in

    def __init__(self, path: Path, exists: WhenExists = "refuse") -> None:
        self._path, self._exists, self._place = path, exists, path.absolute()
        self._descriptor: int | None = None
        self._regular = self._begun = False
        self._ending = ""
        if str(path) != "-":
            check_format(path, *self.suffixes)
            check_target(path, exists != "refuse")
            if path.is_file():
                with self._explained(), path.open("rb") as file:
                    self._lock(file.fileno(), fcntl.LOCK_SH)
        self.fresh = not (exists == "append" and path.is_file() and path.stat().st_size)

    def write(self, text: str, first: str | None = None, ending: str = "") -> None:
        """`first` goes in place of `text` into an empty file, so it can carry a heading.

        `ending` closes the file until the next write, which replaces it.
        """
        first = text if first is None else first
        if str(self._path) == "-":
            print(text if self._begun else first, end="", flush=True)
        else:
            with self._explained():
                descriptor = self._open(appending=not ending)
                if self._regular:
                    self._extend(descriptor, text.encode(), first.encode(), ending.encode())
                else:
                    _write_all(descriptor, (text if self._begun else first).encode())
        self._begun, self._ending = True, ending

    def close(self) -> None:
        if self._ending and not self._regular:  # a pipe cannot take an ending back, so it waited
            self.write(self._ending)
        self._release()

    def _release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise SemsenseError(f"cannot write {self._path}: {error.strerror}") from None

    def _lock(self, descriptor: int, how: int) -> None:
        try:
            fcntl.flock(descriptor, how | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SemsenseError(
                f"another process is writing {self._path}; stop it, or choose another name"
            ) from None
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOTSUP):  # some network shares have none
                raise

    def _open(self, appending: bool) -> int:
        if self._descriptor is not None and self._regular and self._moved(self._descriptor):
            self._release()
        if self._descriptor is None:
            self._regular = self._place.is_file() or not self._place.exists()
            flags = os.O_RDWR | os.O_CREAT if self._regular else os.O_WRONLY
            self._descriptor = os.open(self._place, flags | os.O_APPEND * appending, 0o666)
            try:
                if self._regular:
                    self._lock(self._descriptor, fcntl.LOCK_EX)
                    refuse_existing(self._place, self._exists != "refuse")
                    if self._exists == "overwrite":
                        os.ftruncate(self._descriptor, 0)
            except BaseException:
                self._release()
                raise
            self._exists = "append"
        return self._descriptor

    def _moved(self, descriptor: int) -> bool:
        try:
            return not os.path.samestat(self._place.stat(), os.fstat(descriptor))
        except FileNotFoundError:
            return True

    def _extend(self, descriptor: int, text: bytes, first: bytes, ending: bytes) -> None:
        size = os.fstat(descriptor).st_size
        start, last = max(size - len(ending), 0), ending or b"\n"
        if not size:
            text = first
        elif os.pread(descriptor, len(last), max(size - len(last), 0)) not in (last, b""):
            if ending:
                raise SemsenseError(f"cannot write {self._path}: something else has changed it")
            text = b"\n" + text
        try:
            os.lseek(descriptor, start, os.SEEK_SET)
            _write_all(descriptor, text + ending)
        except OSError:  # a full disk leaves no half of a line
            os.ftruncate(descriptor, start)
            os.pwrite(descriptor, ending if size else b"", start)
            raise
        if size and os.fstat(descriptor).st_size == len(text) > 0 and not ending:
            # It was emptied just before the write, so what it holds lacks the heading.
            os.ftruncate(descriptor, 0)
            _write_all(descriptor, first)


def _write_all(descriptor: int, data: bytes) -> None:
    left = memoryview(data)
    while left:
        left = left[os.write(descriptor, left) :]


def check_apart(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Not even --overwrite lets a result replace an input, or another result."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken and not path.is_char_device():
            raise SemsenseError(f"{path} is named twice; each result needs a file of its own")
        taken.add(path.resolve())
