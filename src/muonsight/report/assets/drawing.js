// What the 3D view and the slices share.

const INK = "#1f2933";
const MUTED = "#616e7c";
const RULE = "#d9dee4";
const FONT = "system-ui, sans-serif";
const AXES = ["x", "y", "z"];

const contentOf = (figure) => JSON.parse(figure.querySelector("script").textContent);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Show a figure's live parts in place of its still picture. */
const goLive = (figure) => figure.classList.add("ready");

function formatted(value, digits = 6) {
  const text = (value + 0).toLocaleString("en", { maximumSignificantDigits: digits });
  return text.replace("-", "−");
}

/** A clear context of this size in CSS pixels, with enough real pixels for print. */
function blankContext(canvas, width, height) {
  const sharpness = Math.max(2, devicePixelRatio);
  canvas.width = width * sharpness;
  canvas.height = height * sharpness;
  const context = canvas.getContext("2d");
  context.scale(sharpness, sharpness);
  context.lineJoin = "round";
  context.textBaseline = "middle";
  return context;
}

/** Round numbers from low to high, at most about `count` of them. */
function ticks(low, high, count) {
  const rough = (high - low) / Math.max(count, 1);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function trace(context, points) {
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
}

function strokeLine(context, points, colour) {
  trace(context, points);
  context.strokeStyle = colour;
  context.stroke();
}

function write(context, text, [x, y], { align = "center", colour = MUTED, weight = 400 } = {}) {
  context.font = `${weight} 12px ${FONT}`;
  context.textAlign = align;
  context.fillStyle = colour;
  context.fillText(text, x, y);
}

const PILL_HEIGHT = 20;

function pillWidth(context, text) {
  context.font = `600 12px ${FONT}`;
  return Math.max(context.measureText(text).width + 12, PILL_HEIGHT);
}

function drawPill(context, text, [x, y], colour) {
  const width = pillWidth(context, text);
  context.beginPath();
  context.roundRect(x - width / 2, y - PILL_HEIGHT / 2, width, PILL_HEIGHT, 5);
  context.fillStyle = colour;
  context.fill();
  context.strokeStyle = "white";
  context.stroke();
  write(context, text, [x, y + 0.5], { colour: "white", weight: 600 });
}
