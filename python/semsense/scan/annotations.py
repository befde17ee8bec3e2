"""Signals as SigMF annotations."""

import json
from pathlib import Path
from typing import Any

from semsense.errors import SemsenseError
from semsense.files import refuse_existing
from semsense.recordings import Recording, sigmf_files
from semsense.recordings.opening import is_sigmf
from semsense.scan.scanner import Signal


def describe_recording(source: Path, recording: Recording, target: Path) -> dict[str, Any]:
    """Metadata that names the recording's samples from a new file, with all that `source` states."""
    if target.suffix != sigmf_files.META:
        raise SemsenseError(f"annotations go to a file that ends in {sigmf_files.META}")
    own = recording.path.with_suffix(sigmf_files.META)
    if (
        is_sigmf(source)
        and target.exists()
        and any(p.exists() and target.samefile(p) for p in (own, source))
    ):
        raise SemsenseError(
            f"{target} is the recording's own metadata; annotations go to a new file"
        )
    meta: dict[str, Any] = {"global": {"core:version": "1.2.0"}}
    if is_sigmf(source) and (source.suffix.lower() != sigmf_files.DATA or own.exists()):
        meta = sigmf_files.read_metadata(source)
    meta["global"] |= {
        "core:datatype": recording.datatype,
        "core:sample_rate": recording.sample_rate,
        "core:dataset": recording.path.name,
    }
    meta["captures"] = meta.get("captures") or [{"core:sample_start": 0}]
    if len(recording.captures) == 1 and recording.captures[0].center_hz is not None:
        meta["captures"][0]["core:frequency"] = recording.captures[0].center_hz
    if recording.path.suffix.lower() in (".wav", sigmf_files.ARCHIVE):
        if len(recording.extents) > len(meta["captures"]) or "24" in recording.datatype:
            # SigMF cannot point into such a file.
            del meta["global"]["core:dataset"]
            meta["global"] |= {
                "core:metadata_only": True,
                "core:datatype": recording.datatype.replace("24", "32"),
            }
        else:
            meta["global"].pop("core:sha512", None)
            meta["captures"][0]["core:header_bytes"] = int(recording.extents[0, 0])
            meta["global"]["core:trailing_bytes"] = recording.path.stat().st_size - int(
                recording.extents[-1].sum()
            )
    return meta


def write_annotations(
    meta: dict[str, Any], signals: list[Signal], target: Path, overwrite: bool
) -> None:
    rate, first = (
        meta["global"]["core:sample_rate"],
        min(meta["captures"][0].get("core:sample_start", 0), meta["global"].get("core:offset", 0)),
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
    annotations = sorted(
        [*(meta.get("annotations") or []), *added], key=lambda a: a.get("core:sample_start", 0)
    )
    refuse_existing(target, overwrite)
    with target.open("w", encoding="utf-8") as file:
        file.write(json.dumps(meta | {"annotations": annotations}, indent=1) + "\n")
