"""Results as text for a terminal."""

from semsense.values import Emitter, Result, Track


def describe(result: Result, receivers: int) -> str:
    """A few rows for one interval."""
    head, notes = f"{result.time[11:-1]}  {len(result.receivers)}/{receivers} heard  ", result.notes
    nothing = "unknown" if result.emitters is None else "no emitter"
    rows = [describe_emitter(emitter) for emitter in result.emitters or ()] or [nothing]
    rows += [
        f"{key}: {', '.join(notes[key][:10])}" for key in ("crowded", "clipped") if key in notes
    ]
    if "channels" in notes:
        band = "".join({True: "#", False: ".", None: "?"}[busy] for busy in notes["channels"])
        grants = ", ".join(f"{g['user']}:{g['channel']}" for g in notes["grants"]) or "none"
        rows.append(f"channels {band}  grants {grants}")
        if named := [f"{c}:{name}" for c, name in enumerate(notes.get("modulations", ())) if name]:
            rows.append(f"modulations {', '.join(named)}")
    return head + ("\n" + " " * len(head)).join(rows)


def describe_emitter(emitter: Emitter | Track) -> str:
    text = f"x {emitter.x_m:6.0f} m  y {emitter.y_m:6.0f} m"
    if emitter.lat is not None:
        text = f"{emitter.lat:.5f}, {emitter.lon:.5f}"
    text += " " * 10 if emitter.radius_m is None else f"  ±{emitter.radius_m:5.0f} m"
    if emitter.freq_hz is not None and emitter.bandwidth_hz is not None:
        text += f"  {emitter.freq_hz / 1e6:9.4f} MHz  {emitter.bandwidth_hz / 1e3:5.0f} kHz wide"
    if isinstance(emitter, Emitter) and emitter.track:
        text += f"  track {emitter.track}"
    if emitter.station:
        text += f"  {emitter.station}"
    if emitter.radius_m and emitter.outside is not False:
        text += "  outside the area" if emitter.outside else "  perhaps outside"
    return text + (
        f", bearing {emitter.bearing_deg:.0f}°" if emitter.bearing_deg is not None else ""
    )
