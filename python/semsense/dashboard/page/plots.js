// The map, and the band over time.

import { colour, inert, megahertz, metres, theme, trouble } from "./format.js";

const CONFIG = { displayModeBar: false, responsive: true, doubleClick: "reset" };

const layout = (more) => ({
  paper_bgcolor: "rgba(0,0,0,0)",
  plot_bgcolor: "rgba(0,0,0,0)",
  font: { family: "system-ui, sans-serif", size: 11, color: theme("faint") },
  showlegend: false,
  uirevision: "kept",
  hovermode: "closest",
  ...more,
});
const axis = (more) => ({ gridcolor: theme("line"), zeroline: false, ...more });
const dots = (places, more) => ({ x: places.map((p) => p.x_m), y: places.map((p) => p.y_m), mode: "markers", hoverinfo: "skip", ...more });

function circle(track) {
  const { x_m: x, y_m: y, radius_m: r } = track;
  return {
    type: "circle", layer: "below", x0: x - r, x1: x + r, y0: y - r, y1: y + r,
    fillcolor: colour(track.id) + (track.active ? "1f" : "00"),
    line: { color: colour(track.id) + (track.active ? "cc" : "66"), width: 1, dash: track.active ? "solid" : "dot" },
  };
}

// A round length, at the foot of whatever is in view.
function scaleBar([low, high]) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const length = power * [5, 2, 1].find((n) => n * power <= (high - low) / 4);
  const x0 = low + 0.03 * (high - low);
  return {
    shape: { type: "line", yref: "paper", x0, x1: x0 + length, y0: 0.03, y1: 0.03, line: { color: theme("ink"), width: 3 } },
    label: { yref: "paper", x: x0 + length / 2, y: 0.035, yanchor: "bottom", showarrow: false, font: { color: theme("ink") },
      text: length < 1000 ? `${length} m` : `${length / 1000} km` },
  };
}

export function drawMap(element, state) {
  const { tracks, receivers } = state;
  const emitters = state.emitters ?? [];
  const [[x0, x1], [y0, y1]] = state.area;
  const pad = 0.04 * Math.max(x1 - x0, y1 - y0);
  const bar = scaleBar(element.layout?.xaxis.range ?? [x0, x1]);
  const troubles = receivers.map((r) => trouble(r, state));
  const traces = [
    ...tracks.map((t) => ({ x: t.trail.map((p) => p[0]), y: t.trail.map((p) => p[1]), mode: "lines", hoverinfo: "skip",
      line: { color: colour(t.id) + "88", width: 2 } })),
    dots(state.truth ?? [], { marker: { symbol: "x-thin", size: 9, line: { color: theme("ink"), width: 2 } } }),
    dots(emitters, { marker: { size: 5, color: emitters.map((e) => colour(e.track)) } }),
    dots(tracks, {
      mode: "markers+text", text: tracks.map((t) => inert(t.id)), textposition: "top right", hoverinfo: "text",
      textfont: { size: 13, color: tracks.map((t) => colour(t.id)) },
      hovertext: tracks.map((t) => inert(`Track ${t.id}: ${megahertz(t.freq_hz)} MHz, within ${metres(t.radius_m)}`)),
      marker: { size: 12, color: tracks.map((t) => colour(t.id)), symbol: tracks.map((t) => (t.active ? "circle" : "circle-open")), line: { width: 1.5, color: theme("card") } },
    }),
    dots(receivers, {
      mode: receivers.length > 40 ? "markers" : "markers+text", textposition: "bottom center", hoverinfo: "text",
      text: receivers.map((r) => inert(r.name.slice(0, 24))), customdata: receivers.map((_, i) => i),
      hovertext: receivers.map((r, i) => inert(`${r.name} ${troubles[i]}`)),
      marker: { size: 14, symbol: receivers.map((r) => (r.heard_ago_s === 0 ? "triangle-up" : "triangle-up-open")),
        color: troubles.map((t) => theme(t ? "bad" : "ink")), line: { width: 1.5, color: theme("card") } },
    }),
  ];
  const area = { type: "rect", layer: "below", x0, x1, y0, y1, line: { color: theme("faint"), width: 1, dash: "dot" } };
  const images = (state.tiles ?? []).map((tile) => ({ ...tile, xref: "x", yref: "y", layer: "below", sizing: "stretch", opacity: 0.7 }));
  return Plotly.react(element, traces, layout({
    margin: { l: 0, r: 0, t: 0, b: 0 }, dragmode: "pan", images,
    xaxis: axis({ range: [x0 - pad, x1 + pad], showticklabels: false, showgrid: !images.length }),
    yaxis: axis({ range: [y0 - pad, y1 + pad], showticklabels: false, showgrid: !images.length, scaleanchor: "x" }),
    shapes: [area, ...tracks.map(circle), bar.shape], annotations: [bar.label],
  }), { ...CONFIG, scrollZoom: true });
}

function occupancy(state, low, high) {
  const { history, interval_s: step, channel_width_hz: width } = state;
  const order = state.channels_hz.map((hz, i) => [hz, i]).sort((a, b) => a[0] - b[0]);
  // Rows alternate between what lies outside the channels, and a channel.
  const edges = [low, ...order.flatMap(([hz]) => [(hz - 0.48 * width) / 1e6, (hz + 0.48 * width) / 1e6]), high];
  const level = { b: 0, g: 1, u: 2 };
  const z = edges.slice(1).map((_, row) =>
    history.map((letters) => (letters === null ? level.u : row % 2 ? (level[letters[order[row >> 1][1]]] ?? null) : null)));
  return {
    type: "heatmap", z, y: edges, x0: -(history.length - 0.5) * step, dx: step, zmin: 0, zmax: 2, showscale: false, hoverinfo: "skip",
    colorscale: [[0, theme("busy")], [0.5, theme("granted")], [1, theme("unknown")]],
  };
}

export function drawBand(element, state) {
  const { center_hz: center, sample_rate: rate } = state.band;
  const [low, high] = [-0.5, 0.5].map((side) => (center + side * (rate ?? 1e6)) / 1e6);
  const span = state.window * state.interval_s;
  const byColour = new Map();
  for (const run of state.transmissions.filter((t) => t.ago_s - t.duration_s < span)) {
    const half = Math.max(run.bandwidth_hz / 2e6, (high - low) / 160);
    const [t0, t1, f] = [-run.ago_s, run.duration_s - run.ago_s, run.freq_hz / 1e6];
    const fill = colour(run.track);
    if (!byColour.has(fill)) byColour.set(fill, { x: [], y: [], mode: "none", fill: "toself", fillcolor: fill, hoverinfo: "skip" });
    byColour.get(fill).x.push(t0, t1, t1, t0, t0, null);
    byColour.get(fill).y.push(f - half, f - half, f + half, f + half, f - half, null);
  }
  const annotations = state.tracks.filter((t) => t.active).slice(0, 16).map((t) => ({
    xref: "paper", x: 1, xanchor: "left", y: t.freq_hz / 1e6, showarrow: false, font: { color: colour(t.id), size: 12 },
    text: inert(`${t.id} ${t.modulation ?? ""}`),
  }));
  return Plotly.react(element, [occupancy(state, low, high), ...byColour.values()], layout({
    margin: { l: 58, r: 72, t: 4, b: 22 }, annotations,
    xaxis: axis({ range: [-span, 0], ticksuffix: " s", fixedrange: true }),
    yaxis: axis({ range: [low, high], title: { text: "MHz", standoff: 4 }, fixedrange: true, showgrid: !state.channels_hz.length }),
  }), CONFIG);
}
