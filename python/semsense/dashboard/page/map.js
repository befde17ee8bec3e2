// What stands on the map: receivers, tracks, the demo's truth, and the picked track's region.

import { $, element } from "./dom.js";
import * as f from "./format.js";
import { at, drawBase, map } from "./map-base.js";
import { condition, isBad } from "./tables.js";
import { pick, pickedTrack, pickReceiver, shown, view } from "./view.js";

const MOST_CIRCLES = 12; // with more, only the picked track has one
const TRAIL_POINTS = 120;
const JUMP_S = 10; // a longer step in time starts the trails again
const SIDES = ["right", "left", "below", "above"];
const layers = new Map();
let wanted = new Set();
let trails = new Map();
let drawnAt = null;

// A layer lasts for as long as each drawing asks for it, so that a click or the focus survives.
function keep(key, make) {
  if (!layers.has(key)) layers.set(key, make().addTo(map));
  wanted.add(key);
  return layers.get(key);
}

function pin(key, place, { kind, label = "", hint = "", colour = "", rank = 0, onPick }) {
  const marker = keep(key, () => {
    const html = element("div");
    html.append(element("b"), element("span", "label"));
    const icon = L.divIcon({ html, className: "pin", iconSize: [28, 28] });
    const made = L.marker(at(place), {
      icon,
      interactive: Boolean(onPick),
      keyboard: Boolean(onPick),
      autoPanOnFocus: false,
    });
    return made.on(
      "click keypress",
      ({ originalEvent: { key } }) => [undefined, "Enter", " "].includes(key) && onPick(),
    );
  });
  const [node, body] = [marker.getElement(), marker.options.icon.options.html];
  marker.setLatLng(at(place)).setZIndexOffset(1000 * rank);
  marker.rank = rank;
  body.className = kind;
  body.style.setProperty("--track", colour);
  if (body.lastChild.textContent !== label) body.lastChild.textContent = label;
  node.title = node.ariaLabel = hint;
}

const line = (key, points, style) =>
  keep(key, () => L.polyline([], { interactive: false, ...style })).setLatLngs(points);

function drawTrack(track, circled) {
  const [key, colour, picked] = [`track ${track.track}`, f.colour(track.track), track.track === view.track];
  pin(key, track, {
    kind: `emitter ${track.active ? "on" : track.active === null ? "unknown" : "silent"} ${picked ? "picked" : ""}`,
    label: f.title({ ...track, station: track.station && f.short(track.station) }),
    hint: `Track ${f.title(track)}, ${f.megahertz(track.freq_hz)} MHz`,
    colour,
    rank: picked ? 5 : track.active ? 2 : 1,
    onPick: () => pick(track.track),
  });
  if (track.radius_m && (circled || picked)) {
    keep(`${key} circle`, () => L.circle(at(track), { radius: 1, color: colour, weight: 1, interactive: false }))
      .setLatLng(at(track))
      .setRadius(track.radius_m)
      .setStyle({
        fillOpacity: track.active && view.track === null ? 0.07 : 0,
        opacity: 0.6,
        dashArray: track.active ? null : "2 4",
      });
  }
}

function extendTrails(state) {
  const follows = state.time_s >= drawnAt && state.time_s - drawnAt < JUMP_S;
  trails = new Map(state.tracks.map(({ track }) => [track, (follows && trails.get(track)) || []]));
  drawnAt = state.time_s;
  for (const track of state.tracks) {
    const trail = trails.get(track.track);
    if (!trail.length || trail.at(-1).distanceTo(at(track)) > track.radius_m / 8) trail.push(at(track));
    if (trail.length > TRAIL_POINTS) trail.shift();
    if (trail.length > 1)
      line(`trail ${track.track}`, trail, { color: f.colour(track.track), weight: 2, opacity: 0.4 });
  }
}

function drawTruth(state) {
  state.truth?.forEach((truth, k) => {
    const found = [...state.tracks, ...state.loose].find((signal) => signal.truth === k);
    pin(`truth ${k}`, truth, { kind: "truth", label: found ? `${f.metres(found.error_m)} off` : "" });
    if (found)
      line(`miss ${k}`, [at(found), at(truth)], { weight: 1.5, dashArray: "3 3" }).setStyle({
        color: f.colour(found.track),
      });
  });
  $("#truth-key").hidden = !state.truth;
}

function drawRegion(state) {
  const detail = pickedTrack();
  if (!detail) return;
  const corner = ([x, y]) => at(detail.region_in_degrees ? { lon: x, lat: y } : { x_m: x, y_m: y });
  const rings = detail.region.map((polygon) => polygon.map((ring) => ring.map(corner)));
  const style = {
    color: f.colour(detail.track),
    weight: 2,
    fillOpacity: 0.16,
    className: "region",
    interactive: false,
  };
  keep(`region ${detail.track}`, () => L.polygon([], style)).setLatLngs(rings);
  if (!state.tracks.some((t) => t.track === detail.track)) drawTrack({ ...detail, active: false }, false);
}

function drawReceivers(state) {
  const names = f.distinct(state.receivers.map((r) => r.name));
  const heard = new Map(pickedTrack()?.snr_db);
  for (const receiver of state.receivers.filter((r) => "x_m" in r)) {
    const { name } = receiver;
    const bad = isBad(receiver);
    pin(`receiver ${name}`, receiver, {
      kind: `receiver ${bad ? "bad" : receiver.known ? "" : "unknown"} ${name === view.receiver ? "picked" : ""}`,
      label: f.isolated(names.get(name)) + (heard.has(name) ? ` ${Math.round(heard.get(name))} dB` : ""),
      hint: `${f.isolated(name)}: ${condition(receiver)}`,
      rank: name === view.receiver ? 5 : bad || heard.has(name) ? 4 : 3,
      onPick: () => pickReceiver(name),
    });
  }
}

// Each label takes a side on which it covers nothing; one that finds none waits for a closer zoom.
function placeLabels() {
  const size = map.getSize();
  const pins = [...layers.values()].filter((layer) => "rank" in layer).sort((a, b) => b.rank - a.rank);
  const items = pins.map((marker) => {
    const label = marker.getElement().querySelector(".label");
    return {
      label,
      wide: label.offsetWidth,
      tall: label.offsetHeight,
      ...map.latLngToContainerPoint(marker.getLatLng()),
    };
  });
  const taken = items.map(({ x, y }) => [x - 6, y - 6, 12, 12]);
  const isFree = ([x, y, w, h]) =>
    x >= 0 &&
    y >= 0 &&
    x + w <= size.x &&
    y + h <= size.y &&
    taken.every(([a, b, c, d]) => x >= a + c || a >= x + w || y >= b + d || b >= y + h);
  for (const { label, wide, tall, x, y } of items) {
    const offsets = {
      right: [9, -tall / 2],
      left: [-9 - wide, -tall / 2],
      below: [-wide / 2, 9],
      above: [-wide / 2, -9 - tall],
    };
    const box = (side) => [x + offsets[side][0] - 1, y + offsets[side][1] - 1, wide + 2, tall + 2];
    const side = wide ? [label.dataset.side, ...SIDES].find((own) => own && isFree(box(own))) : undefined;
    label.dataset.side = side ?? "";
    if (!side) continue;
    taken.push(box(side));
    label.style.translate = `${offsets[side][0]}px ${offsets[side][1]}px`;
  }
}

export function drawMap(state) {
  drawBase(state);
  wanted = new Set();
  extendTrails(state);
  for (const track of state.tracks) drawTrack(track, state.tracks.length <= MOST_CIRCLES && view.track === null);
  state.loose.forEach((signal, k) => {
    pin(`loose ${k}`, signal, { kind: "loose" });
  });
  drawTruth(state);
  drawRegion(state);
  drawReceivers(state);
  for (const [key, layer] of layers) {
    if (wanted.has(key)) continue;
    layer.remove();
    layers.delete(key);
  }
  $("#map").classList.toggle("unknown", Boolean(state.unknown));
  placeLabels();
}

map.on("moveend", placeLabels);
$("#locate").addEventListener("click", () => {
  const [marker, region] = ["track", "region"].map((kind) => layers.get(`${kind} ${shown.detail.track}`));
  map.fitBounds(region.getBounds().extend(marker.getLatLng()), { padding: [30, 30], maxZoom: 17 });
  $("#map-card").scrollIntoView({ block: "start" });
});
