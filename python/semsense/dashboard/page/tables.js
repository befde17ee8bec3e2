// The emitters, the receivers and the alerts of the moment on show.

import { post } from "./api.js";
import { $, complain, element, setText, Table } from "./dom.js";
import * as f from "./format.js";
import { change, during, pick, pickReceiver, shown, view } from "./view.js";

const LATELY_S = 3;

export const trackColumn = {
  head: "Track",
  kind: "name chip",
  text: f.title,
  paint: (cell, { track }) => cell.style.setProperty("--track", f.colour(track)),
};
const isOff = (receiver) => shown.state.controls?.off.includes(receiver.name);
export const isBad = (receiver) => receiver.problem || isOff(receiver);

export function condition(receiver) {
  if (isOff(receiver)) return "switched off";
  if (!receiver.known) return "unknown";
  return receiver.problem ?? (receiver.uncalibrated ? "uncalibrated" : receiver.crowded ? "crowded" : "ok");
}

export function lastHeard({ heard_ago_s: ago, known }) {
  if (ago === null) return known ? "never" : "–";
  return ago < LATELY_S + shown.state.interval_s ? "now" : `${f.seconds(ago)} ago`;
}

const emitters = new Table(
  $("#emitters"),
  [
    trackColumn,
    { head: "MHz", text: (t) => f.megahertz(t.freq_hz) },
    { head: "kHz wide", kind: "widest", text: (t) => f.kilohertz(t.bandwidth_hz) },
    { head: "Mode", kind: "wide modulation", text: (t) => t.modulation ?? "–" },
    { head: "Position", kind: "place", text: (t) => f.position(t) + (t.outside ? " (outside)" : "") },
    { head: "90 % radius", text: (t) => f.metres(t.radius_m) },
    { head: "True error", kind: "truth", text: (t) => f.metres(t.error_m) },
    {
      head: "Heard",
      kind: "wide",
      text: (t) =>
        t.active ? "now" : t.active === null ? "unknown" : `${f.seconds(shown.state.time_s - t.end_s)} ago`,
    },
  ],
  { key: (t) => t.track, onPick: (t) => pick(t.track) },
);

function paintSwitch(cell, receiver) {
  const button = cell.firstChild ?? cell.appendChild(element("button"));
  setText(button, isOff(receiver) ? "Switch on" : "Switch off");
  button.onclick = () => post("controls", { receiver: receiver.name, off: !isOff(receiver) }).catch(complain);
}

const receivers = new Table(
  $("#receivers"),
  [
    { head: "Name", kind: "name", text: (r) => f.isolated(r.name) },
    { head: "State", kind: "words state", text: condition },
    { head: "Heard", text: lastHeard },
    { head: "Loss", text: (r) => f.percent(r.loss) },
    { head: "Noise", kind: "wide", text: (r) => f.decibels(r.noise_db) },
    { head: "Sent", kind: "widest", text: (r) => (r.known ? `${f.count(r.bytes_a_second)} B/s` : "–") },
    { head: "", kind: "switch", paint: paintSwitch },
  ],
  { key: (r) => r.name, onPick: (r) => pickReceiver(r.name) },
);

function alertEnd({ start_s: start, end_s: end }) {
  return end === null || end > shown.state.time_s ? "still on" : f.seconds(end - start);
}

const alerts = new Table(
  $("#alerts"),
  [
    { head: "Start", kind: "left", text: (a) => f.clock(a.start_s, shown.state.time_s) },
    { head: "Rule", kind: "words wide", text: (a) => a.rule },
    { head: "What", kind: "words", text: (a) => a.text },
    { head: "Lasted", kind: "state", text: alertEnd },
  ],
  {
    key: (a) => a.id,
    onPick: (a) => change({ at: during(a.start_s), end: null, track: a.track, receiver: a.track ? null : a.receiver }),
  },
);

export function drawTables(state) {
  const { tracks, loose } = state;
  // Beside tracks, a signal that has none yet would only flicker.
  const listed = tracks.some((t) => t.active) ? tracks : [...tracks, ...loose];
  $("#emitters").classList.toggle("no-truth", !state.truth);
  $("#emitters").classList.toggle("no-modulation", !listed.some((t) => t.modulation));
  $("#receivers").classList.toggle("no-switch", !state.controls);
  emitters.draw(listed, state.unknown ? `Unknown: ${state.unknown}` : "None on the air", (t) => {
    return `${t.active ? "" : "quiet"} ${t.track !== null && t.track === view.track ? "picked" : ""}`;
  });
  receivers.draw(state.receivers, "", (r) => {
    return `${isBad(r) ? "bad" : r.known ? "" : "quiet"} ${r.name === view.receiver ? "picked" : ""}`;
  });
  alerts.draw(state.alerts, "None by this time", (a) => (alertEnd(a) === "still on" ? "bad" : ""));
  const dropped = Object.entries(state.dropped ?? {}).map(([why, n]) => `${f.count(n)} ${why}`);
  setText($("#dropped"), dropped.length ? `frames dropped: ${dropped.join(", ")}` : "");
}
