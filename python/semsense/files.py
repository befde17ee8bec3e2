"""Reading and writing users' files, with failures put in their terms."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypeVar

import tomlkit
from pydantic import BaseModel, ConfigDict, ValidationError
from tomlkit.exceptions import TOMLKitError

from semsense.errors import SemsenseError, explain

LARGEST_SETTINGS_BYTES = 4 << 20
WhenExists = Literal["refuse", "overwrite", "append"]


class Table(BaseModel):
    """A table of settings, which refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


T = TypeVar("T", bound=BaseModel)


def read_settings(
    path: Path, schema: type[T], largest_bytes: int = LARGEST_SETTINGS_BYTES, as_json: bool = False
) -> T:
    """A TOML or JSON file, checked against its schema."""
    try:
        if path.stat().st_size > largest_bytes:
            raise SemsenseError(
                f"{path}: larger than {largest_bytes >> 20} MB, the limit for its kind"
            )
        text = path.read_text(encoding="utf-8-sig")
        as_json = as_json or path.suffix == ".json"
        data = json.loads(text) if as_json else tomlkit.parse(text).unwrap()
        return schema.model_validate(data)
    except OSError as error:
        raise SemsenseError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        raise SemsenseError(f"{path}: {explain(error)}") from None
    except UnicodeDecodeError:
        raise SemsenseError(f"{path}: not UTF-8 text") from None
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
    """A file of whole lines, or standard output for "-". An old one is replaced only by the first write."""

    def __init__(self, path: Path, exists: WhenExists = "refuse") -> None:
        self._path, self._exists = path, exists
        self._descriptor: int | None = None
        self._size: int | None = None  # of the whole lines, in a regular file
        if str(path) != "-":
            check_target(path, exists != "refuse")
        self.fresh = not (exists == "append" and path.is_file() and path.stat().st_size)

    def write(self, text: str, ending: str = "") -> None:
        """`ending` closes the file until the next write, which replaces it."""
        if str(self._path) == "-":
            print(text, end="", flush=True)
            return
        try:
            self._write(text.encode(), ending.encode())
        except BrokenPipeError:
            raise
        except OSError as error:
            raise SemsenseError(f"cannot write {self._path}: {error.strerror}") from None

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None

    def _write(self, data: bytes, ending: bytes) -> None:
        if self._descriptor is None:
            refuse_existing(self._path, self._exists != "refuse")
            flags = os.O_RDWR if self._path.is_file() else os.O_WRONLY
            flags |= os.O_CREAT | (0 if self._exists == "append" else os.O_TRUNC)
            self._descriptor, self._exists = os.open(self._path, flags, 0o666), "append"
            if self._size is None and self._path.is_file():
                self._size = self._path.stat().st_size
                if self._size and os.pread(self._descriptor, 1, self._size - 1) != b"\n":
                    data = b"\n" + data
        if self._size is not None:
            # Log rotation may have emptied it.
            self._size = min(self._size, os.fstat(self._descriptor).st_size)
            os.lseek(self._descriptor, self._size, os.SEEK_SET)
        left = memoryview(data + ending)
        try:
            while left:
                left = left[os.write(self._descriptor, left) :]
        except OSError:
            if self._size is not None:  # a full disk leaves no half of a line
                os.ftruncate(self._descriptor, self._size)
                os.pwrite(self._descriptor, ending, self._size)
            raise
        if self._size is not None:
            self._size += len(data)


def check_apart(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Not even --overwrite lets a result replace an input, or another result."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken and not path.is_char_device():
            raise SemsenseError(f"{path} is named twice; each result needs a file of its own")
        taken.add(path.resolve())
