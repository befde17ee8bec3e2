"""The one exception that users are meant to read."""

from pydantic import ValidationError


class SemsenseError(Exception):
    """Bad input or a failed run. The message names the cause, and needs no traceback."""


class DriverStuck(SemsenseError):
    """A radio's driver holds its device for good, so only a new process can open it."""


def explain(error: ValidationError) -> str:
    """A validation failure as one line, with keys as the user typed them."""
    problems: list[str] = []
    for item in error.errors():
        parts = (f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in item["loc"])
        key = "".join(parts).lstrip(".")
        if item["type"] == "extra_forbidden":
            problems.insert(0, f"unknown key '{key}'")
        elif item["type"] == "missing":
            problems.append(f"missing key '{key}'")
        else:
            reason = item["msg"].removeprefix("Value error, ")
            problems.append(f"'{key}': {reason}" if key else reason)
    return "; ".join(problems[:5])
