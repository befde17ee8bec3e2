// What the user has chosen to look at. All of it is in the address, so a link restores it.

const NUMBERS = ["at", "end", "span", "low", "high", "lat", "lon", "zoom", "track", "before"];
const TEXTS = ["receiver", "search"];
const SAVE_MS = 400; // browsers limit how often an address may change
const listeners = [];
let saving;

// null is the default: the latest time, the whole band, the whole site, nothing picked.
export const view = {};
// The server's last word on the site, and on the track that was last picked.
export const shown = { state: null, detail: null };
export const pickedTrack = () => (shown.detail?.asked === view.track ? shown.detail : null);

function fromAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const number = (text) => (text && Number.isFinite(Number(text)) ? Number(text) : null);
  return Object.fromEntries([
    ...NUMBERS.map((key) => [key, number(given.get(key))]),
    ...TEXTS.map((key) => [key, given.get(key) || null]),
  ]);
}

function save() {
  saving = undefined;
  const kept = String(new URLSearchParams(Object.entries(view).filter(([, value]) => value !== null)));
  history.replaceState(null, "", kept ? `#${kept}` : location.pathname);
}

export function change(changes) {
  const changed = Object.keys(changes).filter((key) => view[key] !== changes[key]);
  if (!changed.length) return;
  Object.assign(view, changes);
  if (!saving) saving = setTimeout(save, SAVE_MS);
  for (const [keys, listener] of listeners) if (keys.some((key) => changed.includes(key))) listener();
}

export const onChange = (keys, listener) => listeners.push([keys, listener]);
export const pick = (track, more = {}) => change({ track, receiver: null, before: null, ...more });
export const pickReceiver = (receiver) => change({ receiver, track: null, before: null });

// Just inside what starts at a time.
export const during = (start) => start + (shown.state?.interval_s ?? 0);

Object.assign(view, fromAddress());
addEventListener("hashchange", () => change(fromAddress()));
