// Asks for the site's state, again while it can change, and has each part draw it.

import { get, inTurn } from "./api.js";
import { forgetBand, refreshBand } from "./band.js";
import { drawHeader, showFailure } from "./header.js";
import { drawMap } from "./map.js";
import { drawPicked, refreshPicked } from "./picked.js";
import { drawSweep } from "./sweep.js";
import { drawTables } from "./tables.js";
import { refreshTransmissions } from "./transmissions.js";
import { onChange, shown, view } from "./view.js";

const [LIVE_MS, STILL_MS] = [400, 2000];
const [LISTS_MS, SEARCH_MS] = [1000, 10_000]; // a search reads the whole history
let timer;
let listed = { at: undefined, when: -Infinity };

function draw() {
  const { state } = shown;
  if (!state) return;
  drawHeader(state);
  if (state.time_s === null) return;
  drawSweep(state);
  drawTables(state);
  drawPicked(state);
  drawMap(state);
}

const refresh = inTurn(async () => {
  clearTimeout(timer);
  const { at } = view;
  const state = document.hidden
    ? null
    : await get("state", { at }).catch((error) => {
        showFailure(error);
        forgetBand(); // whoever answers next may be another run
        return null;
      });
  const changing = !state || state.reading || (at === null && state.mode !== "saved");
  timer = setTimeout(refresh, changing ? LIVE_MS : STILL_MS);
  if (!state) return;
  shown.state = state;
  refreshBand();
  if (at !== listed.at || performance.now() - listed.when > (view.search ? SEARCH_MS : LISTS_MS)) {
    listed = { at, when: performance.now() };
    refreshTransmissions();
    refreshPicked();
  }
  draw();
});

onChange(["at"], refresh);
onChange(["track", "receiver", "end"], draw);
document.addEventListener("labelled", () => {
  listed = { at: undefined, when: -Infinity };
  refresh();
});
refresh();
