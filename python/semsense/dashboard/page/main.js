// Asks for the state a few times a second, and draws it.

import { drawBand, drawMap } from "./plots.js";
import { drawEmitters, drawReceivers, drawTransmissions } from "./tables.js";

const POLL_MS = 300;
const $ = (selector) => document.querySelector(selector);
const [loss, scrubber, play] = [$("#loss input"), $("#scrubber input"), $("#scrubber button")];
let state = null;
let playing = false;

function setStatus(text, stale) {
  $("#status").textContent = text;
  $("#status").classList.toggle("unknown", state?.emitters === null);
  document.body.classList.toggle("stale", stale);
}

async function draw(first) {
  const { emitters, controls, receivers } = state;
  const heard = receivers.filter((r) => r.heard_ago_s === 0).length;
  const count = emitters === null ? "emitters unknown" : `${emitters.length} emitter${emitters.length === 1 ? "" : "s"}`;
  const waiting = state.time === null ? "waiting" : emitters === null ? "no receiver heard" : state.mode;
  setStatus(state.stale && state.time ? "stale" : waiting, state.stale);
  $("#time").textContent = state.time ? `${state.time.slice(0, 10)} ${state.time.slice(11, 21)} UTC` : "";
  $("#summary").textContent = `${count} · ${heard} of ${receivers.length} receivers`;
  $("#map-note").textContent = [
    controls ? "simulated; click a receiver to switch it off" : state.calibrated ? "calibrated" : "not calibrated",
    state.tiles?.length && `tiles from ${new URL(state.tiles[0].source).host}`,
  ].filter(Boolean).join("; ");
  const dropped = Object.entries(state.dropped).map(([why, n]) => `${n} ${why}`);
  $("#dropped").textContent = dropped.length ? `frames dropped: ${dropped.join(", ")}` : "";
  $("#truth-key").hidden = !state.truth;
  $("#loss").hidden = !controls;
  $("#scrubber").hidden = state.mode !== "saved";
  for (const key of document.querySelectorAll(".access")) key.hidden = !state.channels_hz.length;
  if (first && controls) showLoss((loss.value = 100 * controls.erasure));
  if (first && state.mode === "saved") scrubber.value = scrubber.max = state.last;

  drawEmitters($("#emitters"), state);
  drawReceivers($("#receivers"), state);
  drawTransmissions($("#transmissions"), state);
  await Promise.all([drawMap($("#map"), state), drawBand($("#band"), state)]);
  if (first) {
    await drawMap($("#map"), state); // its scale bar needs the range that the first drawing chose
    $("#map").on("plotly_click", ({ points }) => toggle(points[0].customdata));
  }
}

async function poll() {
  const saved = state?.mode === "saved";
  if (playing) scrubber.value = Number(scrubber.value) + Math.max(1, Math.round(POLL_MS / 1000 / Math.max(state.interval_s, 0.03)));
  try {
    if (!document.hidden && !pressed && !(saved && state.at === Number(scrubber.value))) {
      const response = await fetch(saved ? `state?at=${scrubber.value}` : "state", { signal: AbortSignal.timeout(3000) });
      const first = state === null;
      state = await response.json();
      await draw(first);
    }
  } catch (error) {
    console.warn(error);
    setStatus("disconnected", true);
  }
  setTimeout(poll, saved && !playing ? 60 : POLL_MS);
}

const change = (body) => state?.controls && fetch("controls", { method: "POST", body: JSON.stringify(body) });
const toggle = (receiver) => receiver !== undefined && receiver >= 0 && change({ toggle: receiver });
const showLoss = (value) => ($("#loss output").textContent = `${Math.round(value)} %`);

// Redrawing the map under a pressed button would end the drag, or lose the click.
let pressed = false;
$("#map").addEventListener("pointerdown", () => (pressed = true), true);
for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => setTimeout(() => (pressed = false), 50), true);

loss.addEventListener("input", () => {
  showLoss(loss.value);
  change({ erasure: loss.value / 100 });
});
for (const event of ["click", "keydown"]) {
  $("#receivers").addEventListener(event, (e) => (!e.key || e.key === "Enter") && toggle(e.target.closest("tbody tr")?.sectionRowIndex));
}
play.addEventListener("click", () => {
  playing = !playing;
  play.textContent = playing ? "Pause" : "Play";
  if (playing && scrubber.value === scrubber.max) scrubber.value = 0;
});
history.replaceState(null, "", location.pathname); // a token is in a cookie by now
poll();
