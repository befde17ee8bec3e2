// A sweeping site's ranges, and the form that changes what all of its receivers listen to.

import { post } from "./api.js";
import { $, complain, element, setText } from "./dom.js";
import * as f from "./format.js";
import { change, shown, view } from "./view.js";

const form = $("#sweep-form");
let drawn = "";

const megahertz = (hz) => String(Number((hz / 1e6).toFixed(6)));
const asRange = ([low, high]) => `${megahertz(low)}-${megahertz(high)}`;
const asChannel = ([low, high]) =>
  Math.round(high - low) === 12_500 ? megahertz((low + high) / 2) : asRange([low, high]);

// The range that the band shows.
export function shownRange() {
  const { ranges, hold_hz: held } = shown.state.sweep;
  const hz = view.low === null ? held : (view.low + view.high) / 2;
  return ranges.find(([low, high]) => low <= hz && hz <= high) ?? ranges[0];
}

export function drawSweep({ sweep, can_retune: able }) {
  const retunes = able && view.at === null;
  $("#sweep").hidden = !sweep;
  $("#hold-track").hidden = $("#retune").hidden = !(sweep && retunes);
  if (!sweep) return;
  const sweeping = `${f.plural(sweep.steps, "step")}, each heard every ${f.seconds(sweep.revisit_s)} or sooner`;
  setText($("#sweep-note"), sweep.hold_hz ? `Held on ${f.megahertz(sweep.hold_hz)} MHz` : sweeping);
  $("#release").hidden = !(sweep.hold_hz && retunes);
  if (drawn === JSON.stringify(sweep)) return;
  drawn = JSON.stringify(sweep);
  $("#ranges").replaceChildren(
    ...sweep.ranges.map(([low, high]) => {
      const button = element("button", "", `${asRange([low, high])} MHz`);
      button.addEventListener("click", () => change({ low, high }));
      return button;
    }),
  );
  form.ranges.value = sweep.ranges.map(asRange).join("; ");
  form.watch.value = sweep.watch.map(asChannel).join("; ");
  form.hold.value = sweep.hold_hz ? megahertz(sweep.hold_hz) : "";
}

export const hold = (hz) => post("sweep", { hold: hz === null ? "" : megahertz(hz) }).catch(complain);

form.addEventListener("submit", (event) => {
  event.preventDefault();
  post("sweep", Object.fromEntries(new FormData(form))).then(() => complain(null), complain);
});
$("#release").addEventListener("click", () => hold(null));
