// The panel of the picked track or receiver.

import "./spectrum.js";
import { get, inTurn, post, Refusal } from "./api.js";
import { $, complain, setText, Table } from "./dom.js";
import * as f from "./format.js";
import { drawMap } from "./map.js";
import { hold } from "./sweep.js";
import { condition, lastHeard } from "./tables.js";
import { onChange, pick, pickedTrack, shown, view } from "./view.js";

const FULL_BAR_DB = 50;
const TIMING_MS = 2500;
const form = $("#label");
const pairs = [
  { kind: "left", text: (pair) => pair[0] },
  { kind: "words", text: (pair) => pair[1] },
];
const [trackFacts, receiverFacts] = ["#track-facts", "#receiver-facts"].map((id) => new Table($(id), pairs));
const levels = new Table($("#levels"), [
  { kind: "name", text: ([name]) => f.isolated(name) },
  {
    kind: "bar",
    text: ([, db]) => (db === undefined ? "not heard" : `${f.decibels(db)} SNR`),
    paint: (cell, [, db]) => cell.style.setProperty("--share", `${(100 * Math.max(db ?? 0, 0)) / FULL_BAR_DB}%`),
  },
]);
let refused = null; // the track that the server last did not know, and its words

function locatedBy(method, why) {
  return method === "time" ? "time differences" : method && `power${why ? `, since ${why}` : ""}`;
}

function drawTrack(state, detail) {
  const now = state.tracks.find((t) => t.track === detail.track);
  const place = now ?? detail;
  const heard = new Map(detail.snr_db.toSorted((a, b) => b[1] - a[1]));
  setText($("#picked-title"), `Track ${f.title(detail)}`);
  setText($("#position"), f.position(place));
  $("#picked").style.setProperty("--track", f.colour(detail.track));
  $("#time-it").hidden = !(state.can_time && now?.active && view.at === null);
  const facts = {
    State: state.unknown
      ? "unknown"
      : now?.active
        ? `on the air since ${f.clock(now.start_s, state.time_s)}`
        : "silent; at its last place",
    Frequency: `${f.megahertz(place.freq_hz)} MHz, ${f.kilohertz(place.bandwidth_hz)} kHz wide${detail.hopping ? ", hopping" : ""}`,
    Modulation: now?.modulation,
    "90 % radius": f.metres(place.radius_m) + (place.outside ? ", outside the site" : ""),
    "Located by": locatedBy(place.located_by, detail.untimed),
    "Stated position": state.misplaced?.includes(detail.station) && "wrong, by the other references",
    Bearing: Number.isFinite(place.bearing_deg) && `${Math.round(place.bearing_deg)}° from the site's middle`,
    "True error": now?.error_m !== undefined && f.metres(now.error_m),
    "Shaded region": detail.region.length && "holds it 9 times in 10, as last heard",
    "First heard": f.moment(detail.first_s),
    "Last heard": f.moment(detail.last_s),
    "In all": `${f.plural(detail.transmissions, "transmission")}, ${f.seconds(detail.on_air_s)}`,
    "Merged with": detail.merged.join(", "),
  };
  trackFacts.draw(Object.entries(facts).filter(([, text]) => text));
  const silent = state.receivers.filter((r) => !heard.has(r.name)).map((r) => [r.name]);
  levels.draw([...heard, ...silent], "", ([, db]) => (db === undefined ? "quiet" : ""));
}

function drawReceiver(state) {
  const own = state.receivers.find((r) => r.name === view.receiver);
  setText($("#picked-title"), `Receiver ${f.isolated(view.receiver)}`);
  $("#picked").style.removeProperty("--track");
  if (!own) return receiverFacts.draw([], "It was not part of the site at this time");
  const raw = state.band && (2 * (state.band[1] - state.band[0])) / own.bytes_a_second; // at 8 bits
  const facts = {
    State: condition(own),
    Heard: lastHeard(own),
    Position: "x_m" in own ? f.position(own) : "not announced yet",
    Loss: f.percent(own.loss),
    Noise: f.decibels(own.noise_db) + (own.noise_rise_db ? `, risen by ${f.decibels(own.noise_rise_db)}` : ""),
    Gain: f.decibels(own.gain_db),
    Clipped: f.percent(own.clipped),
    "Clock ahead by": f.seconds(own.clock_offset_s),
    Overflows: f.count(own.overflows),
    Reopened: f.count(own.reopened),
    "Intervals skipped": f.count(own.skipped),
    Sent: `${f.count(own.bytes_a_second)} B/s${Number.isFinite(raw) ? `, 1/${f.count(Number(raw.toPrecision(2)))} of raw IQ` : ""}`,
  };
  receiverFacts.draw(Object.entries(facts));
}

export function drawPicked(state) {
  const track = pickedTrack();
  $("#track").hidden = $("#locate").hidden = !track;
  $("#receiver").hidden = Boolean(track) || view.receiver === null;
  $("#picked").hidden = view.track === null && view.receiver === null;
  if (track) drawTrack(state, track);
  else if (view.receiver !== null) drawReceiver(state);
  else setText($("#picked-title"), refused?.asked === view.track ? refused.message : `Track ${view.track}`);
}

export const refreshPicked = inTurn(async () => {
  const asked = view.track;
  if (asked === null || !shown.state?.tracks) return;
  try {
    const found = { ...(await get("track", { track: asked, at: view.at })), asked };
    if (shown.detail?.asked !== asked) {
      form.station.value = found.station ?? "";
      form.note.value = found.note;
      setText($("#saved"), "");
    }
    shown.detail = found;
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 400)) return;
    refused = { asked, message: error.message };
  }
  if (!shown.state.tracks) return;
  drawPicked(shown.state);
  drawMap(shown.state);
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const name = form.station.value.trim();
  try {
    // A name that was left alone stays the site file's.
    await post("label", {
      track: shown.detail.track,
      name: name === (shown.detail.station ?? "") ? null : name,
      note: form.note.value,
    });
    setText($("#saved"), shown.state.temporary ? "Saved until this stops, as there is no history file" : "Saved");
    document.dispatchEvent(new Event("labelled"));
  } catch (error) {
    complain(error);
  }
});
$("#copy").addEventListener("click", ({ target }) => {
  // The newer clipboard is closed to a page that another host serves over plain HTTP.
  getSelection().selectAllChildren($("#position"));
  target.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  if (target.textContent === "Copied") getSelection().empty();
  setTimeout(() => setText(target, "Copy"), 1500);
});
$("#time-it").addEventListener("click", async ({ target }) => {
  target.disabled = true;
  await post("time", { track: shown.detail.track }).catch(complain);
  setTimeout(() => target.removeAttribute("disabled"), TIMING_MS);
});
$("#hold-track").addEventListener("click", () => hold(Math.round(shown.detail.freq_hz / 100) * 100));
$("#unpick").addEventListener("click", () => pick(null));
addEventListener("keydown", ({ key, target }) => key === "Escape" && !target.matches("input") && pick(null));
onChange(["track"], refreshPicked);
