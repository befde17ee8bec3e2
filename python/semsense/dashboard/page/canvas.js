// What the band and the spectrum share: a sharp canvas, the theme's colours, and axes.

const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const DAY_S = 86_400;

export function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pixels = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const style = getComputedStyle(canvas);
  return { pen, width, height, theme: (name) => style.getPropertyValue(`--${name}`) };
}

export function whenChanged(canvas, draw) {
  new ResizeObserver(draw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((n) => n * power >= least);
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.max(Math.floor(high / step) - first + 1, 0) }, (_, k) => (first + k) * step);
}

// Pairs of a value and its label, at most `most` of them.
export function ticks(low, high, most, unit = 1) {
  const step = roundStep((high - low) / Math.max(most, 1));
  const digits = Math.max(0, -Math.floor(Math.log10(step / unit) + 1e-9));
  return multiples(low, high, step).map((value) => [value, (value / unit).toFixed(digits)]);
}

export function timeTicks(since, until, most) {
  const least = (until - since) / Math.max(most, 1);
  const step =
    least < 0.5 ? roundStep(least) : (TIME_STEPS_S.find((s) => s >= least) ?? DAY_S * Math.ceil(least / DAY_S));
  return multiples(since, until, step).map((s) => {
    const text = new Date(Math.round(s * 1000)).toISOString();
    if (step >= 60) return [s, s % DAY_S ? text.slice(11, 16) : text.slice(0, 10)];
    return [s, step < 1 ? text.slice(14, 23) : text.slice(11, 19)];
  });
}
