"""The one exception that users are meant to read."""

import re

from pydantic import ValidationError

# Where a value may be one of several types, pydantic puts each type's name among the keys.
_TYPE = re.compile(r"(constrained-)?(float|int|str|bool)|[\w-]+\[.*")


class SemsenseError(Exception):
    """Bad input or a failed run. The message names the cause, and needs no traceback."""


class DriverStuck(SemsenseError):
    """A radio's driver holds its device for good, so only a new process can open it."""


class BadValue(ValueError):
    """From a check of a whole table, about one of its keys."""

    def __init__(self, key: str, reason: object) -> None:
        super().__init__(str(reason))
        self.key = key


def explain(error: ValidationError) -> str:
    """A validation failure as one line, with keys as the user typed them."""
    unknown: list[str] = []
    problems: dict[str, str] = {}  # the first for each key
    for item in error.errors():
        place = [*item["loc"]]
        if isinstance(cause := item.get("ctx", {}).get("error"), BadValue):
            place.append(cause.key)
        if item["type"] != "extra_forbidden":
            place = [p for p in place if not _TYPE.fullmatch(str(p))]
        key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in place).lstrip(".")
        if item["type"] == "extra_forbidden":
            unknown.append(f"unknown key '{key}'")
        elif item["type"] == "missing":
            problems.setdefault(key, f"missing key '{key}'")
        else:
            reason = item["msg"].removeprefix("Value error, ").partition(" or instance of")[0]
            problems.setdefault(key, f"'{key}': {reason}" if key else reason)
    return "; ".join([*unknown, *problems.values()][:5])
