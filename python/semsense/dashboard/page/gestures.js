// Mouse, touch and keys on a plot, as moves, zooms and taps. One finger up or down scrolls the page.

const TAP_PX = 6;
const PINCH_PX = 40; // fingers nearer than this along an axis do not zoom it
const KEY_PX = 60;
const KEY_ZOOM = 1.5;

// `zoom` gets a point, and by how much the view widens along x and y.
export function listen(plot, { move, zoom, tap, hover }) {
  const down = new Map();
  let travelled = 0;
  const place = ({ clientX, clientY }) => {
    const { left, top } = plot.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  };

  plot.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    travelled = down.size ? Infinity : 0;
    down.set(event.pointerId, place(event));
    plot.setPointerCapture(event.pointerId);
  });
  plot.addEventListener("pointermove", (event) => {
    const [from, to] = [down.get(event.pointerId), place(event)];
    if (!from) return hover(to);
    const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
    travelled = Math.max(travelled, Math.hypot(to.x - from.x, to.y - from.y));
    if (travelled < TAP_PX) return;
    down.set(event.pointerId, to);
    hover(null);
    if (!other) return move(to.x - from.x, event.pointerType === "touch" ? 0 : to.y - from.y);
    const apart = (point, axis) => Math.max(Math.abs(point[axis] - other[axis]), PINCH_PX);
    zoom(
      { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 },
      ...["x", "y"].map((axis) => apart(from, axis) / apart(to, axis)),
    );
    move((to.x - from.x) / 2, (to.y - from.y) / 2);
  });
  plot.addEventListener("pointerup", (event) => {
    if (down.delete(event.pointerId) && travelled < TAP_PX) tap(place(event), event.pointerType === "touch");
  });
  plot.addEventListener("pointercancel", (event) => down.delete(event.pointerId));
  plot.addEventListener("pointerleave", () => hover(null));
  plot.addEventListener("touchmove", (event) => event.touches.length > 1 && event.preventDefault(), { passive: false });
  plot.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const turned = event.deltaY || event.deltaX; // Shift turns the wheel sideways
      const by = Math.exp((turned * (event.deltaMode ? 30 : 1)) / 400);
      if (event.shiftKey) zoom(place(event), 1, by);
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) move(-event.deltaX, 0);
      else zoom(place(event), by, 1);
    },
    { passive: false },
  );
  plot.addEventListener("keydown", (event) => {
    const middle = { x: plot.clientWidth / 2, y: plot.clientHeight / 2 };
    const action = {
      ArrowLeft: () => move(KEY_PX, 0),
      ArrowRight: () => move(-KEY_PX, 0),
      ArrowUp: () => move(0, KEY_PX),
      ArrowDown: () => move(0, -KEY_PX),
      "+": () => zoom(middle, 1 / KEY_ZOOM, 1),
      "-": () => zoom(middle, KEY_ZOOM, 1),
      PageUp: () => zoom(middle, 1, 1 / KEY_ZOOM),
      PageDown: () => zoom(middle, 1, KEY_ZOOM),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}
