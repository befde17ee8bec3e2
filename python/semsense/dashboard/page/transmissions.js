// The list of transmissions: the latest, a track's, or what a search finds. It is also what downloads.

import { download, get, inTurn, Refusal } from "./api.js";
import { bandQuery } from "./band.js";
import { $, complain, setText, Table } from "./dom.js";
import * as f from "./format.js";
import { listenColumn } from "./player.js";
import { trackColumn } from "./tables.js";
import { change, during, onChange, pick, shown, view } from "./view.js";

const FORMATS = { csv: "CSV", jsonl: "JSON Lines", geojson: "GeoJSON", kml: "KML", html: "Report (HTML)" };
let older = null;

const table = new Table(
  $("#transmissions"),
  [
    trackColumn,
    { head: "Start", kind: "place", text: (t) => f.clock(t.start_s, shown.state.time_s) },
    { head: "Length", text: length },
    { head: "MHz", text: (t) => f.megahertz(t.freq_hz) },
    { head: "Position", kind: "wide place", text: f.position },
    {
      head: "Loudest at",
      kind: "wide words",
      text: ({ loudest }) => (loudest ? `${f.isolated(loudest[0])}, ${Math.round(loudest[1])}\u00a0dB` : "–"),
    },
    listenColumn,
  ],
  { key: (t) => `${t.track} ${t.start_s}`, onPick },
);

// A sweep knows only the least and the most that it can be.
function length({ start_s: start, end_s: end, doubt_s: doubt, unfinished }) {
  const least = f.seconds(end - start);
  if (unfinished) return `${least} +`;
  return doubt ? `${least} to ${f.seconds(end - start + doubt)}` : least;
}

function onPick({ track, start_s: start, end_s: end, unfinished }) {
  const now = shown.state.time_s;
  pick(track, start < now && (unfinished || now <= end) ? {} : { at: during(start), end: null });
}

// A picked track narrows the list, unless the list is a search's.
const filter = () => (view.search ? { search: view.search } : view.track === null ? null : { track: view.track });

export const refreshTransmissions = inTurn(async () => {
  const [chosen, now] = [filter(), shown.state?.time_s ?? null];
  if (now === null) return;
  const query = chosen
    ? { ...chosen, until: view.before }
    : { until: view.before ?? now, at: view.before === null ? now : null };
  let [rows, nothing] = [[], chosen ? "None in the whole history" : "None by this time"];
  try {
    ({ rows, older_s: older } = await get("transmissions", query));
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 400)) return;
    [nothing, older] = [error.message, null];
  }
  table.draw(rows, nothing, (t) => (t.track === view.track && !chosen?.track ? "picked" : ""));
  setText(
    $("#filter"),
    chosen ? `all of ${chosen.search ? `“${f.isolated(chosen.search)}”` : `track ${chosen.track}`}` : "",
  );
  $("#unfilter").hidden = !chosen;
  $("#older").hidden = older === null;
  $("#newest").hidden = view.before === null;
});

function offer(select, query, name) {
  select.append(...Object.entries(FORMATS).map(([format, label]) => new Option(label, format)));
  select.addEventListener("change", async () => {
    const format = select.value;
    select.value = "";
    select.disabled = true;
    await download({ ...query(), format }, name()).catch(complain);
    select.disabled = false;
  });
}

offer(
  $("#download"),
  () => filter() ?? bandQuery(),
  () => "transmissions",
);
offer(
  $("#export"),
  () => ({ track: view.track }),
  () => `track-${view.track}`,
);
$("#download").title = "What the search or the picked track has, or else what the band shows";
$("#older").addEventListener("click", () => change({ before: older }));
$("#newest").addEventListener("click", () => change({ before: null }));
$("#unfilter").addEventListener("click", () => pick(null, { search: null }));
$("#find").addEventListener("submit", (event) => {
  event.preventDefault();
  change({ search: $("#search").value.trim() || null, before: null });
  $("#transmissions-card").scrollIntoView({ block: "nearest" });
});
$("#search").addEventListener("input", ({ target }) => target.value || change({ search: null, before: null }));
$("#search").addEventListener("focus", async () => {
  const names = await get("stations").catch(() => []);
  $("#stations").replaceChildren(...names.map((name) => new Option(name)));
});

const showSearch = () => {
  $("#search").value = view.search ?? "";
};
showSearch();
onChange(["search"], showSearch);
onChange(["search", "track", "before"], refreshTransmissions);
