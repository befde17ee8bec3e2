// A receiver's spectrum and waterfall. Asking is what makes it send, so this asks only while on show.

import { get, inTurn } from "./api.js";
import { prepare, ticks, whenChanged } from "./canvas.js";
import { $, setText } from "./dom.js";
import { onChange, shown, view } from "./view.js";

const [POLL_MS, FRESH_S, PATIENCE_MS] = [250, 5, 6000];
const [LEFT, TRACE_PX, AXIS_PX, ROWS] = [34, 130, 20, 60];
const canvas = $("#spectrum");
let sweeps = []; // the newest first
let since = performance.now();

function waterfall(bottom, top) {
  const image = new ImageData(sweeps[0].levels_db.length, ROWS);
  sweeps.forEach(({ levels_db: levels }, row) => {
    levels.slice(0, image.width).forEach((db, bin) => {
      if (db === null) return;
      const s = Math.max((db - bottom) / (top - bottom), 0);
      image.data.set([510 * s - 150, 20 + 260 * s, 70 + 480 * s * (1 - 1.1 * s), 255], 4 * (row * image.width + bin));
    });
  });
  const sheet = new OffscreenCanvas(image.width, ROWS);
  sheet.getContext("2d").putImageData(image, 0, 0);
  return sheet;
}

function draw() {
  const { pen, width, height, theme } = prepare(canvas);
  if (!sweeps.length || !shown.state?.band) return;
  const all = sweeps
    .flatMap((sweep) => sweep.levels_db)
    .filter((db) => db !== null)
    .sort((a, b) => a - b);
  const bottom = 10 * Math.floor(all[all.length >> 3] / 10 - 0.5);
  const top = Math.max(10 * Math.ceil(all.at(-1) / 10), bottom + 30);
  const [low, high] = shown.state.sweep?.spectrum ?? shown.state.band;
  const wide = width - LEFT;
  const y = (db) => 6 + Math.min((top - db) / (top - bottom), 1) * (TRACE_PX - 6);
  pen.textAlign = "right";
  for (const [db, label] of ticks(bottom, top, 5)) {
    pen.fillStyle = theme("line");
    pen.fillRect(LEFT, y(db), wide, 1);
    pen.fillStyle = theme("faint");
    pen.fillText(label, LEFT - 5, y(db));
  }
  pen.textAlign = "center";
  for (const [hz, label] of ticks(low, high, wide / 55, 1e6)) {
    pen.fillText(label, LEFT + ((hz - low) / (high - low)) * wide, TRACE_PX + AXIS_PX / 2 + 1);
  }
  const levels = sweeps[0].levels_db;
  levels.forEach((db, bin) => {
    if (db !== null)
      pen[(levels[bin - 1] ?? null) === null ? "moveTo" : "lineTo"](LEFT + (bin / levels.length) * wide, y(db));
  });
  pen.strokeStyle = theme("accent");
  pen.stroke();
  pen.imageSmoothingEnabled = false;
  pen.drawImage(waterfall(bottom, top), LEFT, TRACE_PX + AXIS_PX, wide, height - TRACE_PX - AXIS_PX);
}

const look = inTurn(async () => {
  const { receiver } = view;
  if (receiver === null || document.hidden || !shown.state) return;
  let note = "A spectrum is not stored. A live node's page shows it at the present time.";
  const possible = view.at === null && shown.state.mode === "live";
  try {
    const sweep = possible && (await get("spectrum", { receiver }));
    if (receiver !== view.receiver) return;
    if (sweep.age_s < FRESH_S && sweep.came_s !== sweeps[0]?.came_s) {
      sweeps = [sweep, ...sweeps].slice(0, ROWS);
      draw();
    }
    if (sweep.age_s < FRESH_S) note = "Live, in MHz. It is sent only while this is open.";
    else if (sweep && performance.now() - since < PATIENCE_MS) note = "Asking the receiver…";
    else if (sweep)
      note = "No answer. The receiver is off or of an older release, or its reports leave no bytes to spare.";
  } catch (error) {
    note = error.message;
  }
  $("#spectrum-plot").hidden = !(possible && sweeps.length);
  setText($("#spectrum-note"), note);
});

onChange(["receiver"], () => {
  [sweeps, since] = [[], performance.now()];
  $("#spectrum-plot").hidden = true;
  look();
});
whenChanged(canvas, draw);
setInterval(look, POLL_MS);
