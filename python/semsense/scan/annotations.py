"""Signals as SigMF annotations.

SigMF finds a recording's samples beside its metadata: under the same name if they are plain, and
otherwise by `core:dataset`, which may name neither a folder nor a .sigmf-data file. Where the
samples are not so placed, a link to them is made.
"""

import json
import logging
import os
import re
from pathlib import Path
from typing import Any

from semsense.errors import SemsenseError
from semsense.files import refuse_existing, replace_text
from semsense.recordings import Recording
from semsense.recordings.opening import is_sigmf
from semsense.recordings.sigmf_files import DATA, META, first_index, read_metadata
from semsense.scan.scanner import Signal
from semsense.values import moment_of

log = logging.getLogger(__name__)
_VERSION = "1.2.0"
_PLACING = ("core:dataset", "core:metadata_only", "core:trailing_bytes", "core:collection")


def check_name(source: Path, target: Path) -> None:
    if target.suffix != META:
        raise SemsenseError(f"annotations go to a file that ends in {META}")
    if source.is_file() and not is_sigmf(source):
        return
    own = source.with_suffix(META) if is_sigmf(source) else Path(f"{source}{META}")
    if target.exists() and own.exists() and target.samefile(own):
        raise SemsenseError(
            f"{target} is the recording's own metadata; annotations go to a new file"
        )


class Annotated:
    """New metadata for a recording's samples, with all that `source` states."""

    def __init__(self, source: Path, recording: Recording, target: Path) -> None:
        self._recording, self._target = recording, target
        self._meta = _stated(source, recording)
        self._link: Path | None = None
        whole, captures = self._meta["global"], self._meta["captures"]
        for key in _PLACING:
            whole.pop(key, None)
        data = recording.path
        unusual = re.search("24|f16", recording.datatype)
        if recording.spooled or unusual or (len(recording.extents) > 1 and not is_sigmf(source)):
            self._disown()  # SigMF cannot point into such a file
            return
        if header := int(recording.extents[0, 0]):
            captures[0]["core:header_bytes"] = header
        if trailing := data.stat().st_size - int(recording.extents[-1].sum()):
            whole["core:trailing_bytes"] = trailing
        plain = not (trailing or any(capture.get("core:header_bytes") for capture in captures))
        if not plain:
            whole.pop("core:sha512", None)
        if data.suffix.lower() != DATA and data.parent.samefile(target.parent):
            whole["core:dataset"] = data.name
            return
        self._link = target.with_suffix(DATA if plain else ".dat")
        if not plain:
            whole["core:dataset"] = self._link.name
        if self._link.exists() and self._link.samefile(data):
            self._link = None
        elif self._link.exists() and not self._link.is_symlink():
            raise SemsenseError(
                f"{self._link} holds other samples; choose another name for {target}"
            )

    def write(self, signals: list[Signal], overwrite: bool) -> None:
        refuse_existing(self._target, overwrite)
        if self._link:
            self._make_link(self._link, overwrite)
        meta = self._meta
        rate = self._recording.sample_rate
        first = first_index(
            meta["global"].get("core:offset", 0), [meta["captures"][0]["core:sample_start"]]
        )
        added = [
            {
                "core:sample_start": first + round(signal.start_s * rate),
                "core:sample_count": round(signal.duration_s * rate),
                "core:freq_lower_edge": signal.freq_hz - signal.bandwidth_hz / 2,
                "core:freq_upper_edge": signal.freq_hz + signal.bandwidth_hz / 2,
                "core:label": signal.modulation,
                "core:comment": f"model-labelled: family {signal.family}, confidence {signal.confidence}",
                "core:generator": "gr-semsense",
            }
            for signal in signals
        ]
        notes = _in_order([*meta["annotations"], *added])
        replace_text(self._target, json.dumps(meta | {"annotations": notes}, indent=1) + "\n")

    def _make_link(self, link: Path, overwrite: bool) -> None:
        refuse_existing(link, overwrite)
        try:
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(self._recording.path.resolve(), link.parent.resolve()))
        except OSError as error:
            log.warning(
                "cannot link %s (%s), so the annotations name no samples", link, error.strerror
            )
            self._disown()

    def _disown(self) -> None:
        whole = self._meta["global"]
        for key in _PLACING:
            whole.pop(key, None)
        for capture in self._meta["captures"]:
            capture.pop("core:header_bytes", None)
        whole["core:metadata_only"] = True
        whole["core:datatype"] = re.sub("(?<=i)24|(?<=f)16", "32", whole["core:datatype"])


def _stated(source: Path, recording: Recording) -> dict[str, Any]:
    meta: dict[str, Any] = {"global": {}}
    source = source if source.exists() else Path(f"{source}{META}")
    if is_sigmf(source) and (source.suffix.lower() != DATA or source.with_suffix(META).exists()):
        meta = read_metadata(source)
    captures = _in_order(meta.get("captures")) or [{"core:sample_start": 0}]
    meta = {
        "global": meta["global"],
        "captures": captures,
        "annotations": _in_order(meta.get("annotations")),
    }
    kind, _, order = recording.datatype.partition("_")
    meta["global"] |= {
        "core:version": _VERSION,
        "core:datatype": kind if kind.endswith("8") else f"{kind}_{order or 'le'}",
        "core:sample_rate": recording.sample_rate,
    }
    first, centers = recording.captures[0], {capture.center_hz for capture in recording.captures}
    if len(centers) == 1 and first.center_hz is not None:
        for capture in captures:
            capture["core:frequency"] = first.center_hz
    if first.start_s is not None and recording.start and recording.start.utc:
        time = moment_of(first.start_s)
        captures[0].setdefault(
            "core:datetime", time.replace(".000000", "") if recording.start.whole_seconds else time
        )
    _conform(meta)
    return meta


def _in_order(parts: object) -> list[dict[str, Any]]:
    listed = [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
    for part in listed:
        start = part.get("core:sample_start")
        part["core:sample_start"] = int(start) if isinstance(start, int | float) else 0
    return sorted(listed, key=lambda part: part["core:sample_start"])


def _conform(meta: dict[str, Any]) -> None:
    """Leaves out what another writer put in against SigMF's schema, and declares its extensions."""
    from jsonschema import Draft7Validator
    from sigmf.schema import get_schema

    left_out = set()
    for error in list(Draft7Validator(get_schema()).iter_errors(meta)):
        section, *path = error.absolute_path or [""]
        if len(path) > (section != "global"):
            part, key = (
                (meta[section], path[0])
                if section == "global"
                else (meta[section][path[0]], path[1])
            )
            part.pop(key, None)
            left_out.add(key)
    if left_out:
        log.warning(
            "the recording's %s is not valid SigMF, and is left out", ", ".join(sorted(left_out))
        )
    whole = meta["global"]
    parts = whole, *meta["captures"], *meta["annotations"]
    used = {key.partition(":")[0] for part in parts for key in part if ":" in key}
    declared = {"core", *(extension["name"] for extension in whole.get("core:extensions", []))}
    for name in sorted(used - declared):
        extension = {"name": name, "version": "0.0.0", "optional": True}
        whole.setdefault("core:extensions", []).append(extension)
