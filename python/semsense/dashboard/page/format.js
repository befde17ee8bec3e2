// Colours, numbers and names, as every part of the page shows them.

const PALETTE = ["#3b82f6", "#f97316", "#a855f7", "#0d9488", "#ec4899", "#ca8a04", "#ef4444", "#0ea5e9", "#65a30d"];
const LABEL_LETTERS = 16;
const letters = new Intl.Segmenter();

export const colour = (track) => (track === null ? "#8792a2" : PALETTE.at((track - 1) % PALETTE.length));

// What is unknown is a dash, never a zero.
const known = (spell) => (value) => (value === null || value === undefined ? "–" : spell(value));
export const count = known((n) => Math.round(n).toLocaleString("en"));
export const megahertz = known((hz) => (hz / 1e6).toFixed(3));
export const kilohertz = known((hz) => (hz / 1e3).toFixed(0));
export const metres = known((m) => (m < 10_000 ? `${Math.round(m)} m` : `${Math.round(m / 1000)} km`));
export const percent = known((share) => `${Math.round(100 * share)} %`);
export const decibels = known((db) => `${db.toFixed(1)} dB`);
export const moment = known((s) => new Date(Math.round(s * 1000)).toISOString().slice(0, 21).replace("T", " "));
export const seconds = known((s) => {
  const size = Math.abs(s);
  if (size < 1) return `${Math.round(s * 1000)} ms`;
  if (size < 120) return `${s.toFixed(1)} s`;
  if (size < 7200) return `${Math.round(s / 60)} min`;
  return size < 172_800 ? `${(s / 3600).toFixed(1)} h` : `${(s / 86_400).toFixed(1)} days`;
});

// The date is left out on the day that is on show.
export function clock(s, today) {
  const text = moment(s);
  return text.slice(0, 10) === moment(today).slice(0, 10) ? text.slice(11) : text.slice(0, 19);
}

export function position(place) {
  if ((place.lat ?? null) === null) return `${Math.round(place.x_m)}, ${Math.round(place.y_m)} m`;
  return `${place.lat.toFixed(5)}, ${place.lon.toFixed(5)}`;
}

// A name among other text, which right-to-left writing must not reorder.
export const isolated = (name) => `\u2068${name}\u2069`;
export const title = ({ track, station }) => (station ? `${track} ${isolated(station)}` : `${track ?? "new"}`);
export const plural = (n, thing) => `${count(n)} ${thing}${n === 1 ? "" : "s"}`;

export function short(name) {
  const all = Array.from(letters.segment(name), (piece) => piece.segment);
  const half = LABEL_LETTERS / 2;
  return all.length <= LABEL_LETTERS + 1 ? name : `${all.slice(0, half).join("")}…${all.slice(-half).join("")}`;
}

// Short forms, but for names that would then look the same.
export function distinct(names) {
  const groups = Map.groupBy(names, short);
  return new Map(names.map((name) => [name, groups.get(short(name)).length > 1 ? name : short(name)]));
}

const UNITS_S = { s: 1, m: 60, min: 60, h: 3600, d: 86_400 };

// A date with or without a time, a time on the day shown, or a time before the latest. NaN if none.
export function typedTime(text, shown, latest) {
  const ago = text.match(/^\s*-?(\d+(?:\.\d+)?)\s*(s|min|m|h|d)(?:\s+ago)?\s*$/i);
  if (ago) return latest - ago[1] * UNITS_S[ago[2].toLowerCase()];
  const parts = text.match(
    /^\s*(\d{4}-\d\d-\d\d)?[T\s]*(?:(\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?))?\s*(?:Z|UTC|([+-]\d\d:\d\d))?\s*$/i,
  );
  if (!(parts?.[1] || parts?.[2])) return Number.NaN;
  const [, day = moment(shown).slice(0, 10), hour = "0", rest = "00", offset = "Z"] = parts;
  const real = new Date(`${day}T00:00Z`).getUTCDate() === Number(day.slice(8));
  return real ? Date.parse(`${day}T${hour.padStart(2, "0")}:${rest}${offset}`) / 1000 : Number.NaN;
}
