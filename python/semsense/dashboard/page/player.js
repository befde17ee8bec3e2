// Plays the evidence of a transmission.

import { blob } from "./api.js";
import { $, complain, element } from "./dom.js";

const player = $("#player");

async function play({ track, evidence_s: at }) {
  const sound = await blob("sound", { track, at });
  URL.revokeObjectURL(player.src);
  player.src = URL.createObjectURL(sound);
  player.hidden = false;
  await player.play();
}

export const listenColumn = {
  head: " ",
  paint(cell, transmission) {
    if (transmission.evidence_s === null) return cell.replaceChildren();
    if (cell.firstChild) return;
    cell.append(Object.assign(element("button", "", "▶"), { title: "Listen", ariaLabel: "Listen" }));
    cell.firstChild.addEventListener("click", () => play(cell.parentElement.item).catch(complain));
  },
};
