// The band over time: which window is on show, and what the user does with it.

import { get, inTurn } from "./api.js";
import { frameOf, paint } from "./band-paint.js";
import { whenChanged } from "./canvas.js";
import { $, setText } from "./dom.js";
import * as f from "./format.js";
import { listen } from "./gestures.js";
import { shownRange } from "./sweep.js";
import { change, during, onChange, pick, shown, view } from "./view.js";

const USUAL_S = 60;
const [SHORTEST_S, LONGEST_S] = [0.01, 10 * 365 * 86_400];
const NARROWEST_HZ = 5e3;
const AHEAD = 0.25; // of the window, after a time in the past
const COLUMNS = 300; // a window is fetched again once it has moved by one of these
const [canvas, tip] = [$("#band"), $("#tip")];
let data = null;
let asked = null;
let painting = false;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const isReady = () => (shown.state?.time_s ?? null) !== null;

function wholeBand() {
  const { band, sweep, tracks } = shown.state;
  if (sweep) return shownRange();
  if (band) return band;
  // A run that does not say its band shows what was heard.
  const heard = (data?.marks.map((mark) => mark[2]) ?? []).concat(tracks.map((t) => t.freq_hz));
  return heard.length ? [Math.min(...heard) - 2e5, Math.max(...heard) + 2e5] : [0, 1e6];
}

function bandWindow() {
  const [first, last] = shown.state.extent;
  const usual = Math.min(USUAL_S, 600 * shown.state.interval_s, shown.state.mode === "live" ? Infinity : last - first);
  const span = clamp(view.span ?? usual, SHORTEST_S, LONGEST_S);
  const following = view.at === null ? last : Math.min(view.at + AHEAD * span, Math.max(last, view.at));
  const until =
    view.end ?? (view.at === null || view.at < first ? following : Math.max(following, Math.min(first + span, last)));
  const [low, high] = view.low !== null && view.high > view.low ? [view.low, view.high] : wholeBand();
  return { since: until - span, until, low, high };
}

const frame = () => frameOf(canvas, bandWindow());

function draw() {
  if (painting || !data) return;
  painting = true;
  requestAnimationFrame(() => {
    painting = false;
    if (isReady() && canvas.clientWidth && canvas.clientHeight) paint(canvas, frame(), data, shown.state, view);
    canvas.dataset.until = data.until;
  });
}

/** What the server is asked for: the whole band, unless the user has zoomed in. */
export function bandQuery() {
  const { since, until } = bandWindow();
  return { since, until, low: view.low, high: view.high };
}

export const refreshBand = inTurn(async () => {
  if (!isReady()) return;
  const query = bandQuery();
  const { since, until } = query;
  const place = [until, Math.min(shown.state.extent[1], until), since];
  const near = asked?.place.every((s, i) => Math.abs(s - place[i]) < (until - since) / COLUMNS);
  draw();
  if (near && asked.low === view.low && asked.high === view.high) return;
  try {
    data = { ...(await get("band", query)), until };
    asked = { ...query, place };
  } catch {
    return; // the header says why
  }
  setText(
    $("#band-note"),
    `${f.seconds(until - since)}${data.summed ? ", summed: zoom in for each transmission" : ""}`,
  );
  for (const key of document.querySelectorAll(".access")) key.hidden = !data.channels.slots.length;
  draw();
});

export function forgetBand() {
  asked = null;
}

function show({ since, until, low, high }, timeMoved) {
  const [first, last] = shown.state.extent;
  const [bottom, top] = wholeBand();
  const wide = Math.max(high - low, NARROWEST_HZ);
  const from = Math.round(clamp(low, bottom, top - wide));
  const span = Number(clamp(until - since, SHORTEST_S, LONGEST_S).toPrecision(6));
  const end = clamp(until, first + span / 10, last + span / 2);
  const whole = shown.state.sweep ? { low: bottom, high: top } : { low: null, high: null };
  change({
    ...(wide >= top - bottom - 1 ? whole : { low: from, high: Math.round(from + wide) }),
    ...(timeMoved && { span, end: view.at === null && end >= last ? null : Number(end.toFixed(4)) }),
  });
}

function move(dx, dy) {
  const { since, until, low, high, width, height } = frame();
  const [back, up] = [(dx / width) * (until - since), (dy / height) * (high - low)];
  show({ since: since - back, until: until - back, low: low + up, high: high + up }, dx !== 0);
}

function zoom({ x, y }, byX, byY) {
  const now = frame();
  const [alongTime, alongBand] = x < now.left ? [1, byX * byY] : [byX, byY];
  // While the window follows a live node, its right edge stays at the present.
  const follows = view.at === null && view.end === null && shown.state.mode === "live";
  const [s, hz] = [follows ? now.until : now.time(x), now.freq(y)];
  const [since, until] = [now.since, now.until].map((edge) => s + (edge - s) * alongTime);
  const [low, high] = [now.low, now.high].map((edge) => hz + (edge - hz) * alongBand);
  show({ since, until, low, high }, alongTime !== 1);
}

// The smallest, so that a narrow signal inside a wide one can be picked.
function markAt({ x, y }, reach) {
  const { box } = frame();
  const near = data.marks.filter((mark) => {
    const [left, top, wide, tall] = box(mark);
    return wide && x > left - reach && x < left + wide + reach && y > top - reach && y < top + tall + reach;
  });
  return near.toSorted((a, b) => a[3] - b[3] || Math.abs(frame().y(a[2]) - y) - Math.abs(frame().y(b[2]) - y))[0];
}

function tap(point, byFinger) {
  const { time, since, until } = frame();
  const [mark, s] = [markAt(point, byFinger ? 12 : 3), time(point.x)];
  if (!mark) return s >= since && s <= until && change({ at: Number(s.toFixed(3)), end: until });
  const [start, end, , , track] = mark;
  const onNow = shown.state.tracks.some((t) => t.track === track && t.active && t.start_s < end);
  pick(track, onNow ? {} : { at: clamp(s, Math.min(during(start), end), end), end: until });
}

function describe(point) {
  const { time, freq } = frame();
  const [mark, s] = [markAt(point, 3), time(point.x)];
  if (!mark) {
    const outage = data.outages.find(([start, end]) => start <= s && s < end);
    const hz = freq(point.y);
    const away = data.unheard.some(([start, end, low, high]) => start <= s && s < end && low <= hz && hz < high);
    const cause = outage?.[2] ?? (away && "tuned elsewhere");
    return `${f.megahertz(hz)} MHz\n${f.moment(s)}${cause ? `\nUnknown: ${cause}` : ""}`;
  }
  const [start, end, hz, wide, track, share] = mark;
  const name = f.title(shown.state.tracks.find((t) => t.track === track) ?? { track });
  const length = data.summed
    ? `on for ${f.seconds(share * (end - start))} of ${f.seconds(end - start)}`
    : `for ${f.seconds(end - start)}`;
  return `Track ${name}\n${f.megahertz(hz)} MHz, ${f.kilohertz(wide)} kHz wide\n${f.moment(start)}, ${length}`;
}

function hover(point) {
  tip.hidden = !point;
  if (!point) return;
  tip.textContent = describe(point);
  const left = point.x < canvas.clientWidth / 2 ? point.x + 14 : point.x - 14 - tip.offsetWidth;
  tip.style.translate = `${Math.max(left, 0)}px ${clamp(point.y + 14, 0, canvas.clientHeight - tip.offsetHeight)}px`;
}

function pickNext(step) {
  const tracks = [...new Set(data.marks.toSorted((a, b) => a[2] - b[2]).map((mark) => mark[4]))];
  const now = tracks.indexOf(view.track);
  pick(tracks.at(now < 0 ? Math.min(step, 0) : (now + step) % tracks.length) ?? null);
}

const whenReady =
  (action) =>
  (...given) =>
    data && isReady() && action(...given);
listen(canvas, { move: whenReady(move), zoom: whenReady(zoom), tap: whenReady(tap), hover: whenReady(hover) });
canvas.addEventListener(
  "keydown",
  whenReady(({ key }) => ["n", "p"].includes(key) && pickNext(key === "n" ? 1 : -1)),
);
$("#spans").addEventListener(
  "click",
  whenReady(({ target: { value } }) => {
    const [first, last] = shown.state.extent;
    if (value === "all") change({ span: last - first, end: view.at === null ? null : last, low: null, high: null });
    else if (value) change({ span: Number(value), end: null });
  }),
);
whenChanged(canvas, draw);
onChange(["span", "end", "low", "high"], refreshBand);
onChange(["span", "end", "low", "high", "track"], draw);
