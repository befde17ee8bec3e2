"""Output lines as text for a terminal."""

from semsense.values import Line


def describe(line: Line, receivers: int) -> str:
    """A few rows for one interval."""
    head = f"{line['time'][11:-1]}  {len(line['receivers'])}/{receivers} heard  "
    nothing = "unknown" if line["emitters"] is None else "no emitter"
    rows = [describe_emitter(emitter) for emitter in line["emitters"] or ()] or [nothing]
    rows += [f"{key}: {', '.join(line[key][:10])}" for key in ("crowded", "clipped") if key in line]
    if "channels" in line:
        band = "".join({True: "#", False: ".", None: "?"}[busy] for busy in line["channels"])
        grants = ", ".join(f"{g['user']}:{g['channel']}" for g in line["grants"]) or "none"
        rows.append(f"channels {band}  grants {grants}")
        if named := [f"{c}:{name}" for c, name in enumerate(line.get("modulations", ())) if name]:
            rows.append(f"modulations {', '.join(named)}")
    return head + ("\n" + " " * len(head)).join(rows)


def describe_emitter(emitter: Line) -> str:
    text = f"x {emitter['x_m']:6.0f} m  y {emitter['y_m']:6.0f} m"
    if "lat" in emitter:
        text = f"{emitter['lat']:.5f}, {emitter['lon']:.5f}"
    text += " " * 9 if emitter.get("radius_m") is None else f"  ±{emitter['radius_m']:4.0f} m"
    if emitter["freq_hz"] is not None:
        text += (
            f"  {emitter['freq_hz'] / 1e6:9.4f} MHz  {emitter['bandwidth_hz'] / 1e3:5.0f} kHz wide"
        )
    if emitter.get("track"):
        text += f"  track {emitter['track']}"
    if emitter.get("outside"):
        text += "  outside the area"
    elif emitter.get("radius_m") and emitter.get("outside", False) is None:
        text += "  perhaps outside"
    return text + (f", bearing {emitter['bearing_deg']:.0f}°" if "bearing_deg" in emitter else "")
