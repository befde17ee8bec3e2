"""Reading and writing users' files, with failures put in their terms."""

import json
from pathlib import Path
from typing import IO, TypeVar

import tomlkit
from pydantic import BaseModel, ConfigDict, ValidationError
from tomlkit.exceptions import TOMLKitError

from semsense.errors import SemsenseError, explain

LARGEST_SETTINGS_BYTES = 4 << 20


class Table(BaseModel):
    """A table of settings, which refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


T = TypeVar("T", bound=BaseModel)


def read_settings(path: Path, schema: type[T]) -> T:
    """A TOML or JSON file, checked against its schema."""
    try:
        if path.stat().st_size > LARGEST_SETTINGS_BYTES:
            raise SemsenseError(f"{path}: larger than 4 MB, so it is not a settings file")
        text = path.read_text(encoding="utf-8-sig")
        data = json.loads(text) if path.suffix == ".json" else tomlkit.parse(text).unwrap()
        return schema.model_validate(data)
    except OSError as error:
        raise SemsenseError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        raise SemsenseError(f"{path}: {explain(error)}") from None
    except UnicodeDecodeError:
        raise SemsenseError(f"{path}: not UTF-8 text") from None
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


def create(path: Path, overwrite: bool) -> IO[str]:
    refuse_existing(path, overwrite)
    try:
        return path.open("w", encoding="utf-8", newline="")
    except OSError as error:
        raise SemsenseError(f"cannot write {path}: {error.strerror}") from None
