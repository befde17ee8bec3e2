// Paints the band: time runs to the right, and frequency upwards.

import { prepare, ticks, timeTicks } from "./canvas.js";
import * as f from "./format.js";

const MARGIN = { left: 56, right: 46, top: 16, bottom: 20 };
const LEAST_PX = { wide: 1.5, high: 3 };
const LABEL_PX = 12;
const SLOT_COLOURS = { b: "busy", g: "granted", u: "unknown" };

// Between a window of time and frequency, and the canvas's pixels.
export function frameOf(canvas, { since, until, low, high }) {
  const { left, top } = MARGIN;
  const width = Math.max(canvas.clientWidth - left - MARGIN.right, 1);
  const height = Math.max(canvas.clientHeight - top - MARGIN.bottom, 1);
  const x = (s) => left + ((s - since) / (until - since)) * width;
  const y = (hz) => top + ((high - hz) / (high - low)) * height;
  const box = ([start, end, hz, wide]) => {
    const [x0, x1] = [Math.max(x(start), 0), Math.min(x(end), left + width + 1)];
    const tall = Math.max(y(hz - wide / 2) - y(hz + wide / 2), LEAST_PX.high);
    return [x0, y(hz) - tall / 2, x1 < x0 ? 0 : Math.max(x1 - x0, LEAST_PX.wide), tall];
  };
  const time = (px) => since + ((px - left) / width) * (until - since);
  const freq = (py) => high - ((py - top) / height) * (high - low);
  return { since, until, low, high, left, top, width, height, x, y, box, time, freq };
}

function hatching(pen, theme) {
  const tile = new OffscreenCanvas(8, 8).getContext("2d");
  tile.fillStyle = theme("unknown");
  tile.fillRect(0, 0, 8, 8);
  tile.strokeStyle = theme("hatch");
  tile.moveTo(0, 8);
  tile.lineTo(8, 0);
  tile.stroke();
  return pen.createPattern(tile.canvas, "repeat");
}

function axes(pen, theme, frame) {
  const { left, top, width, height } = frame;
  const mark = (line, label, x, y) => {
    pen.fillStyle = theme("line");
    pen.fillRect(...line);
    pen.fillStyle = theme("faint");
    pen.fillText(label, x, y);
  };
  pen.textAlign = "right";
  mark([left, top + height, width, 1], "MHz", left - 6, 5);
  for (const [hz, label] of ticks(frame.low, frame.high, height / 30, 1e6)) {
    mark([left, Math.round(frame.y(hz)), width, 1], label, left - 6, frame.y(hz));
  }
  pen.textAlign = "center";
  for (const [s, label] of timeTicks(frame.since, frame.until, width / 75)) {
    mark([Math.round(frame.x(s)), top, 1, height], label, frame.x(s), top + height + 12);
  }
}

function slots(pen, theme, frame, channels, interval) {
  const colours = Object.fromEntries(Object.entries(SLOT_COLOURS).map(([letter, name]) => [letter, theme(name)]));
  for (const [start, letters] of channels.slots) {
    const x0 = Math.round(frame.x(start));
    const wide = Math.max(Math.round(frame.x(start + interval)) - x0, 1);
    channels.centres_hz.forEach((hz, k) => {
      if (!colours[letters[k]]) return;
      const [, y, , tall] = frame.box([start, start, hz, 0.94 * channels.width_hz]);
      pen.fillStyle = colours[letters[k]];
      pen.fillRect(x0, y, wide, tall);
    });
  }
}

function labels(pen, frame, tracks, picked) {
  const taken = [];
  pen.textAlign = "left";
  pen.font = "600 11px system-ui, sans-serif";
  for (const { track, freq_hz: hz, active } of tracks.toSorted((a, b) => (b.track === picked) - (a.track === picked))) {
    const y = frame.y(hz);
    if (!active || hz < frame.low || hz > frame.high || taken.some((other) => Math.abs(other - y) < LABEL_PX)) continue;
    taken.push(y);
    pen.fillStyle = f.colour(track);
    pen.fillText(String(track), frame.left + frame.width + 5, y);
  }
}

export function paint(canvas, frame, data, state, { track: picked, at }) {
  const { pen, theme } = prepare(canvas);
  const { left, top, width, height } = frame;
  axes(pen, theme, frame);
  labels(pen, frame, state.tracks, picked);
  pen.rect(left, top, width, height);
  pen.clip();
  slots(pen, theme, frame, data.channels, state.interval_s);
  pen.fillStyle = hatching(pen, theme);
  for (const [start, end, , share] of data.outages) {
    const [x, , wide] = frame.box([start, end, 0, 0]);
    pen.globalAlpha = Math.max(share, 0.25);
    pen.fillRect(x, top, wide, height);
  }
  pen.globalAlpha = 0.7;
  for (const [start, end, low, high] of data.unheard) {
    const [x0, x1] = [Math.max(frame.x(start), left), Math.min(frame.x(end), left + width)];
    const [y0, y1] = [Math.max(frame.y(high), top), Math.min(frame.y(low), top + height)];
    if (x0 < x1 && y0 < y1) pen.fillRect(x0, y0, x1 - x0, y1 - y0);
  }
  for (const mark of data.marks) {
    const [track, share] = mark.slice(4);
    pen.globalAlpha = (picked === null || picked === track ? 1 : 0.3) * Math.min(0.3 + 0.7 * Math.sqrt(share), 1);
    pen.fillStyle = f.colour(track);
    pen.fillRect(...frame.box(mark));
  }
  pen.globalAlpha = 1;
  pen.fillStyle = theme("ink");
  if (at !== null) pen.fillRect(frame.x(at) - 1, top, 2, height);
}
