// The status, the way through time, and the demo's loss slider.

import { keepToken, post } from "./api.js";
import { $, complain, setNotice, setText } from "./dom.js";
import * as f from "./format.js";
import { change, shown, view } from "./view.js";

const PLAY_MS = 200;
const SETTLE_MS = 1000; // for the server to report a change to the slider back
const [scrubber, time, loss] = [$("#scrubber"), $("#time"), $("#loss input")];
let playing = null;
let lossSetAt = -Infinity;

function setStatus(text, tone) {
  setText($("#status"), text);
  $("#status").dataset.tone = tone;
  document.body.classList.toggle("stale", tone === "gone");
}

export function showFailure({ status, message }) {
  $("#login").hidden = status !== 401;
  setStatus(status === 401 ? "locked" : status ? "unavailable" : "disconnected", "gone");
  setNotice(status === 401 ? "" : status ? message : "The node does not answer. This page keeps trying.");
}

function statusOf(state) {
  if (state.time_s === null || (state.waiting && view.at === null)) return ["waiting", "bad"];
  if (state.stale && view.at === null) return ["stale", "gone"];
  if (state.unknown) return [state.unknown, "bad"];
  return view.at === null && state.mode !== "saved"
    ? [state.mode, "good"]
    : [state.mode === "saved" ? "saved" : "past", "past"];
}

export function drawHeader(state) {
  $("#login").hidden = true;
  setStatus(...statusOf(state));
  setNotice(state.notice);
  $("#loss").hidden = !state.controls;
  if (state.controls && performance.now() - lossSetAt > SETTLE_MS) showLoss(Math.round(100 * state.controls.erasure));
  if (state.time_s === null) return setText($("#summary"), "nothing recorded yet");
  const on = state.tracks.filter((t) => t.active).length || state.loose.length;
  const well = state.receivers.filter((r) => r.known && !r.problem).length;
  const receivers = state.receivers.some((r) => r.known)
    ? `${well} of ${f.plural(state.receivers.length, "receiver")} well`
    : "receivers unknown";
  setText($("#summary"), `${state.unknown ? "emitters unknown" : `${on} on the air`} · ${receivers}`);
  setText($("#latest"), state.mode === "saved" ? "End" : "Now");
  $("#latest").disabled = view.at === null && view.end === null;
  if (document.activeElement !== time) time.value = f.moment(state.time_s);
  if (!scrubber.matches(":active")) {
    const [first, last] = state.extent;
    scrubber.value = ((view.at ?? last) - first) / (last - first);
  }
}

function play(on) {
  clearInterval(playing);
  playing = null;
  setText($("#play"), on ? "Pause" : "Play");
  if (!on) return;
  const { extent, interval_s: interval } = shown.state;
  if (view.at === null) change({ at: extent[0] + interval, end: null });
  // Intervals too short to follow are played one at a time.
  const step = interval < 0.03 ? interval : PLAY_MS / 1000;
  playing = setInterval(() => {
    const next = (view.at ?? Infinity) + step;
    if (next >= shown.state.extent[1]) play(false);
    change({ at: playing ? Number(next.toFixed(6)) : null, end: null });
  }, PLAY_MS);
}

function showLoss(percent) {
  loss.value = percent;
  setText($("#loss output"), `${percent} %`);
}

$("#play").addEventListener("click", () => shown.state?.extent && play(!playing));
$("#latest").addEventListener("click", () => change({ at: null, end: null, before: null }));
scrubber.addEventListener("input", () => {
  if (!shown.state?.extent) return;
  const [first, last] = shown.state.extent;
  const at = Math.max(first + scrubber.value * (last - first), first + shown.state.interval_s);
  change({ at: at >= last ? null : Number(at.toFixed(6)), end: null, before: null });
});
$("#when").addEventListener("submit", (event) => {
  event.preventDefault();
  const at = f.typedTime(time.value, shown.state?.time_s ?? 0, shown.state?.extent?.[1]);
  if (!(at >= 0))
    return complain(new Error("Give a time in UTC, such as 2027-01-31 14:30 or 14:30, or a time ago, such as 2h."));
  complain(null);
  time.blur();
  change({ at, end: null, before: null });
});
loss.addEventListener("input", () => {
  lossSetAt = performance.now();
  showLoss(loss.value);
  post("controls", { erasure: loss.value / 100 }).catch(complain);
});
$("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(encodeURIComponent($("#token").value.trim()));
  location.reload();
});
