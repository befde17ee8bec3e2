// The map itself: its view, its background, and where a place lies on it.

import { $, element, setText } from "./dom.js";
import { change, onChange, shown, view } from "./view.js";

// A site with no degrees is laid on the equator, where the map's metres are true.
const DEGREE_M = 111_319.49;
const fingers = matchMedia("(pointer: coarse)").matches;
export const map = L.map("map", {
  zoomSnap: 0,
  minZoom: 3,
  maxZoom: 20,
  wheelPxPerZoomLevel: 90,
  dragging: !fingers, // one finger scrolls the page
  attributionControl: false,
  trackResize: false,
});
L.control.scale({ imperial: false }).addTo(map);
const area = L.polygon([], { className: "area", interactive: false });
const tiles = { failed: 0, loaded: 0 };
let framed = null; // the area that the view was last fitted to
let steering = false;

export function at({ lat, lon, x_m: x, y_m: y }) {
  const origin = shown.state.origin;
  if (!origin || (lat ?? null) === null) return L.latLng(y / DEGREE_M, x / DEGREE_M);
  return L.latLng(lat, lon - 360 * Math.round((lon - origin.lon) / 360));
}

// The page's own moves are not the user's choice.
function steer(move) {
  steering = true;
  move();
  steering = false;
}

function follow() {
  if (!shown.state?.area) return;
  const { lat, lon, zoom } = view;
  const places = [...shown.state.area, ...shown.state.receivers.filter((r) => "x_m" in r)];
  if (lat === null || lon === null || zoom === null) {
    steer(() => map.fitBounds(L.latLngBounds(places.map(at)), { padding: [20, 20], animate: false }));
  } else steer(() => map.setView([lat, lon], zoom, { animate: false }));
}

function addBackground(source) {
  L.gridLayer({ className: "grid", tileSize: 64 }).addTo(map);
  area.addTo(map);
  if (!source) return;
  const credit = L.control({ position: "bottomright" });
  credit.onAdd = () => element("div", "credit", source.credit);
  credit.addTo(map);
  const layer = L.tileLayer(source.template, { className: "tiles", maxZoom: 20, maxNativeZoom: 19, zIndex: 2 });
  layer.on("loading", () => Object.assign(tiles, { failed: 0, loaded: 0 }));
  layer.on("tileerror tileload", ({ type }) => {
    tiles[type === "tileerror" ? "failed" : "loaded"] += 1;
    note();
  });
  layer.addTo(map);
}

function note() {
  const { controls, calibrated, tiles: source } = shown.state;
  const usual = controls ? "a simulated town" : calibrated ? "calibrated" : "not calibrated";
  const failure = `${tiles.loaded ? "some" : "the"} tiles from ${source?.host} do not load`;
  setText($("#map-note"), tiles.failed && source ? `${usual}; ${failure}` : usual);
  $("#map-note").classList.toggle("warning", tiles.failed > 0);
}

export function drawBase(state) {
  const corners = JSON.stringify(state.area);
  if (corners !== framed) {
    const first = framed === null;
    framed = corners;
    if (first || view.zoom === null) follow();
    if (first) addBackground(state.origin && state.tiles);
    area.setLatLngs(state.area.map(at));
  }
  note();
}

let reporting = false;
map.on("moveend", () => {
  if (steering) return;
  const { lat, lng } = map.getCenter();
  reporting = true;
  change({ lat: Number(lat.toFixed(6)), lon: Number(lng.toFixed(6)), zoom: Number(map.getZoom().toFixed(3)) });
  reporting = false;
});
new ResizeObserver(() => {
  if (framed === null) return;
  steer(() => map.invalidateSize({ animate: false }));
  if (view.zoom === null) follow();
}).observe($("#map"));
onChange(["lat", "lon", "zoom"], () => reporting || follow());
$("#map-reset").addEventListener("click", () => change({ lat: null, lon: null, zoom: null }));
