// The tables. Cells are set as text, and rows are reused, so that a click or a selection survives.

import * as f from "./format.js";

function fill(table, headings, rows, nothing) {
  if (!table.tHead) {
    const head = table.createTHead().insertRow();
    for (const heading of headings) head.appendChild(document.createElement("th")).textContent = heading;
    table.createTBody();
  }
  const body = table.tBodies[0];
  if (!rows.length) rows = [{ cells: [nothing], kind: "quiet" }];
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach(({ cells, kind = "", track, bad = [] }, i) => {
    const row = body.rows[i] ?? body.insertRow();
    row.className = kind;
    row.tabIndex = kind.includes("switch") ? 0 : -1;
    headings.forEach((_, j) => {
      const cell = row.cells[j] ?? row.insertCell();
      const text = String(cells[j] ?? "");
      cell.className = bad.includes(j) ? "bad" : "";
      if (cell.textContent === text) return;
      cell.textContent = cell.title = text;
      if (j === 0 && track !== undefined) {
        const chip = document.createElement("i");
        chip.style.background = f.colour(track);
        cell.prepend(chip);
      }
    });
  });
}

export function drawEmitters(table, state) {
  const listed = new Set(state.tracks.map((t) => t.id));
  const fresh = (state.emitters ?? []).filter((e) => !listed.has(e.track)).map((e) => ({ ...e, id: e.track, active: true }));
  const rows = [...state.tracks, ...fresh].map((t) => ({
    track: t.id,
    kind: t.active ? "" : "quiet",
    cells: [t.id ?? "–", f.megahertz(t.freq_hz), f.kilohertz(t.bandwidth_hz), t.modulation ?? "–",
      f.position(t) + (t.outside ? " (outside)" : ""), f.metres(t.radius_m), t.active ? "now" : f.clock(t.last_seen)],
  }));
  fill(table, ["Track", "MHz", "kHz wide", "Modulation", "Position", "Within", "Last seen"], rows, state.emitters ? "None" : "Unknown");
}

export function drawTransmissions(table, state) {
  const rows = state.transmissions.toSorted((a, b) => a.ago_s - b.ago_s).slice(0, 30).map((t) => {
    const [name, snr] = Object.entries(t.snr_db).sort((a, b) => b[1] - a[1])[0] ?? [];
    return {
      track: t.track,
      cells: [t.track, f.clock(t.start), f.seconds(t.duration_s) + (t.on ? " …" : ""), f.megahertz(t.freq_hz), f.position(t),
        name === undefined ? "–" : `${name.slice(0, 16)}, ${Math.round(snr)} dB`],
    };
  });
  fill(table, ["Track", "Start", "Length", "MHz", "Position", "Loudest at"], rows, "None yet");
}

export function drawReceivers(table, state) {
  const rawBytes = 2 * state.band.sample_rate; // even at 8 bits
  const rows = state.receivers.map((r) => {
    const trouble = f.trouble(r, state);
    const sent = r.bytes_a_second;
    return {
      kind: state.controls ? "switch" : "",
      bad: [trouble && 1, r.loss > 0.5 && 3, r.clock_off && 4, r.clipped > 0.1 && 6],
      cells: [r.name, trouble || (r.crowded ? "crowded" : "ok"), r.heard_ago_s === 0 ? "now" : f.seconds(r.heard_ago_s), f.percent(r.loss),
        f.seconds(r.clock_offset_s), f.decibels(r.noise_db), f.percent(r.clipped),
        sent ? `${Math.round(sent).toLocaleString("en")} B/s` : "–", sent && rawBytes ? `1/${Number((rawBytes / sent).toPrecision(2)).toLocaleString("en")}` : "–"],
    };
  });
  fill(table, ["Name", "State", "Heard", "Loss", "Clock", "Noise", "Clipped", "Sent", "Of raw IQ"], rows, "None");
}
