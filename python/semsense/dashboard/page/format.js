// Colours and numbers, as the plots and the tables both show them.

const PALETTE = ["#3b82f6", "#f97316", "#a855f7", "#14b8a6", "#ec4899", "#ca8a04", "#ef4444", "#0ea5e9", "#65a30d"];

export const colour = (track) => PALETTE[(Math.abs(Math.trunc(track) || 1) - 1) % PALETTE.length];
export const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Plotly reads tags in text.
export const inert = (text) => String(text).replace(/[&<>]/g, (c) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[c]);

// What is unknown is a dash, never a zero.
const known = (spell) => (value) => (value === null || value === undefined ? "–" : spell(value));
export const megahertz = known((hz) => (hz / 1e6).toFixed(3));
export const kilohertz = known((hz) => (hz / 1e3).toFixed(0));
export const metres = known((m) => `${Math.round(m)} m`);
export const percent = known((share) => `${Math.round(100 * share)} %`);
export const decibels = known((db) => `${db.toFixed(1)} dB`);
export const clock = known((time) => String(time).slice(11, 21));
export const seconds = known((s) => {
  const size = Math.abs(s);
  if (size < 1) return `${Math.round(s * 1000)} ms`;
  return size < 120 ? `${s.toFixed(1)} s` : `${Math.round(s / 60)} min`;
});
export const position = (p) =>
  p.lat === undefined ? `${Math.round(p.x_m)}, ${Math.round(p.y_m)} m` : `${p.lat.toFixed(5)}, ${p.lon.toFixed(5)}`;

export function trouble(r, state) {
  if (state.controls?.off.includes(state.receivers.indexOf(r))) return "switched off";
  if (r.refused) return r.refused;
  if (r.clock_off) return "wrong clock";
  if (r.silent_s > 1 && r.age_s < 5) return "radio lost";
  if (r.heard_ago_s === null) return "never heard";
  if (r.heard_ago_s > 20 * state.interval_s) return "silent";
  if (r.clipped > 0.1) return "clipping";
  return r.uncalibrated ? "uncalibrated" : "";
}
