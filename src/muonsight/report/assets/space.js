// The 3D view: a parallel projection, painted from back to front on a plain canvas. It needs no
// WebGL, so it also works on a remote desktop and on paper.

const SPACE_MARGIN = 34;
const LIGHT = [-0.35, -0.6, 0.72]; // to the right, down, and towards the viewer
const SHADES = 48;
const LONGEST_LABEL = 32;
const WIDE_MARGIN = 120;
// With less room than this for each, down the margin or across the picture, labels are short.
const ROOM = { down: 28, across: 100 };
const LONGEST_LEADER = 70; // of a short label, which further off would only hide the picture

const floorCorners = (bounds) =>
  [0, 1, 2, 3].map((i) => [bounds[i & 1][0], bounds[i >> 1][1], bounds[0][2]]);

/** A function from mm to [right, down, towards the viewer], which fits the bounds on the canvas. */
function projection([low, high], { azimuth, elevation, zoom, shift }, [width, height]) {
  const [ca, sa] = [Math.cos(azimuth), Math.sin(azimuth)];
  const [ce, se] = [Math.cos(elevation), Math.sin(elevation)];
  const middle = low.map((value, axis) => (value + high[axis]) / 2);
  const across = Math.hypot(high[0] - low[0], high[1] - low[1]);
  const tall = across * Math.abs(se) + (high[2] - low[2]) * ce;
  const room = [width - 3 * SPACE_MARGIN, height - 2 * SPACE_MARGIN];
  const scale = zoom * Math.min(room[0] / across, room[1] / tall);
  const origin = [width / 2 + zoom * shift[0], height / 2 - 8 + zoom * shift[1]];
  return (point) => {
    const [x, y, z] = point.map((value, axis) => (value - middle[axis]) * scale);
    const near = x * sa - y * ca;
    const down = near * se - z * ce;
    return [origin[0] + x * ca + y * sa, origin[1] + down, near * ce + z * se];
  };
}

/** A grid on the floor, with scales along its two nearest edges and up its leftmost corner. */
function drawAxes(context, bounds, project) {
  const [low, high] = bounds;
  const corners = floorCorners(bounds);
  const least = (score) => corners.reduce((a, b) => (score(project(a)) <= score(project(b)) ? a : b));
  const [nearest, leftmost] = [least((p) => -p[2]), least((p) => p[0])];
  const centre = project([(low[0] + high[0]) / 2, (low[1] + high[1]) / 2, low[2]]);
  const moved = (point, axis, value) => project(point.with(axis, value));
  strokeLine(context, [0, 1, 3, 2, 0].map((i) => project(corners[i])), RULE);

  const written = [];
  for (const axis of [0, 1, 2]) {
    const start = axis === 2 ? leftmost : nearest;
    const [first, last] = bounds.map((corner) => moved(start, axis, corner[axis]));
    const length = Math.hypot(last[0] - first[0], last[1] - first[1]);
    if (length < 40) continue;
    const middle = [0, 1].map((i) => (first[i] + last[i]) / 2);
    let outward = [(last[1] - first[1]) / length, (first[0] - last[0]) / length];
    if (outward[0] * (middle[0] - centre[0]) + outward[1] * (middle[1] - centre[1]) < 0) {
      outward = outward.map((value) => -value);
    }
    const beside = ([x, y], gap) => [x + 1.5 * gap * outward[0], y + gap * outward[1]];
    strokeLine(context, [first, last], MUTED);
    for (const value of ticks(low[axis], high[axis], length / 42)) {
      const at = moved(start, axis, value);
      const line = [corners[0], corners[3]].map((corner) => moved(corner, axis, value));
      if (axis < 2) strokeLine(context, line, RULE);
      strokeLine(context, [at, beside(at, 3)], MUTED);
      const [x, y] = beside(at, 15);
      if (written.some(([a, b]) => Math.abs(a - x) < 34 && Math.abs(b - y) < 12)) continue;
      written.push([x, y]);
      write(context, formatted(value), [x, y]);
    }
    const title = axis === 2 ? [last[0], last[1] - 18] : beside(middle, 38);
    write(context, `${AXES[axis]} (mm)`, title, { colour: INK });
  }
}

function shadesOf({ colour, opacity }) {
  const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return Array.from({ length: SHADES + 1 }, (_, step) => {
    const light = step / SHADES;
    const lit = channels.map((value) => value * (0.5 + 0.5 * light) + 55 * light ** 2);
    return `rgb(${lit.join(" ")} / ${opacity})`;
  });
}

/** The faces that look towards the viewer, each with its colour and depth. */
function visibleFaces(surface, project) {
  const [points, shades] = [surface.points.map(project), shadesOf(surface)];
  return surface.faces.flatMap((numbers) => {
    const corners = numbers.map((number) => points[number]);
    const [u, v] = [0, 1].map((i) => corners[i + 2].map((value, axis) => value - corners[i][axis]));
    // The screen's axes are left-handed, so the outward normal is v × u.
    const normal = [v[1] * u[2] - v[2] * u[1], v[2] * u[0] - v[0] * u[2], v[0] * u[1] - v[1] * u[0]];
    if (normal[2] <= 0) return [];
    const light = normal.reduce((sum, n, axis) => sum + n * LIGHT[axis], 0) / Math.hypot(...normal);
    const colour = shades[Math.round(clamp(light, 0, 1) * SHADES)];
    const depth = corners.reduce((sum, corner) => sum + corner[2], 0);
    return { corners, colour, depth, opaque: surface.opacity === 1 };
  });
}

function drawSurfaces(context, surfaces, project) {
  const faces = surfaces.flatMap((surface) => visibleFaces(surface, project));
  for (const { corners, colour, opaque } of faces.sort((a, b) => a.depth - b.depth)) {
    trace(context, corners);
    context.closePath();
    context.fillStyle = context.strokeStyle = colour;
    context.fill();
    if (opaque) context.stroke(); // closes the hairlines between neighbours
  }
}

function drawLines(context, { paths, colour, opacity, dots }, project) {
  context.fillStyle = colour;
  for (const path of paths) {
    const points = path.map(project);
    context.globalAlpha = opacity;
    strokeLine(context, points, colour);
    context.globalAlpha = 1;
    if (dots) for (const [x, y] of points) context.fillRect(x - 1.25, y - 1.25, 2.5, 2.5);
  }
}

/**
 * A label stands in the margin if that is wide, or else near its point, clear of the others.
 * Returns how many of those whose point is in view found no room.
 */
function drawLabels(context, labels, bounds, project, [width, height]) {
  const inView = labels
    .map((label) => ({ ...label, anchor: project(label.at) }))
    .filter(({ anchor: [x, y] }) => x === clamp(x, 0, width) && y === clamp(y, 0, height));
  const right = Math.max(...floorCorners(bounds).map((corner) => project(corner)[0]));
  const inMargin = width - right > WIDE_MARGIN && inView.length * ROOM.down < height;
  const crowded = !inMargin && inView.length * ROOM.across > width;
  const placed = [];
  for (const { anchor, colour, ...texts } of inView.sort((a, b) => b.anchor[1] - a.anchor[1])) {
    const full = crowded ? texts.short : texts.text;
    const text = full.length > LONGEST_LABEL ? `${full.slice(0, LONGEST_LABEL)}…` : full;
    const half = pillWidth(context, text) / 2 + 1;
    const x = clamp(inMargin ? right + 8 + half : anchor[0], half, width - half);
    const beside = placed.filter((other) => Math.abs(other.x - x) < other.half + half);
    const rise = inMargin ? -3 * inView.length : crowded ? 14 : 32;
    const y = freeHeight(anchor[1] - rise, beside, height);
    if (y === undefined || (crowded && Math.abs(y - anchor[1]) > LONGEST_LEADER)) continue;
    placed.push({ text, x, y, half, colour });
    strokeLine(context, [anchor, [inMargin ? x - half : x, y]], MUTED);
  }
  for (const { text, x, y, colour } of placed) drawPill(context, text, [x, y], colour);
  return inView.length - placed.length;
}

/** A height near the wanted one, and rather above it, that is clear of the other labels. */
function freeHeight(wanted, others, height) {
  const [step, edge] = [PILL_HEIGHT + 2, PILL_HEIGHT / 2 + 1];
  const cost = (y) => Math.abs(y - wanted) * (y > wanted ? 2 : 1);
  return [clamp(wanted, edge, height - edge), ...others.flatMap(({ y }) => [y - step, y + step])]
    .filter((y) => y === clamp(y, edge, height - edge))
    .sort((a, b) => cost(a) - cost(b))
    .find((y) => others.every((other) => Math.abs(other.y - y) > step - 1));
}

function startSpace(figure) {
  const { bounds, surfaces, lines, labels, camera: angles } = contentOf(figure);
  const canvas = figure.querySelector("canvas");
  const camera = steeredCamera(figure, angles, () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  });
  let frame;

  function draw() {
    const size = [canvas.clientWidth, canvas.clientHeight];
    if (!size[0]) return;
    const context = blankContext(canvas, ...size);
    const project = projection(bounds, camera, size);
    drawAxes(context, bounds, project);
    for (const group of lines) drawLines(context, group, project);
    drawSurfaces(context, surfaces, project);
    const left = drawLabels(context, labels, bounds, project, size);
    const note = `There is no room for ${left} of the ${labels.length} labels. Zoom in to see them.`;
    figure.querySelector(".crowded").textContent = left ? note : "";
  }

  goLive(figure);
  draw();
  new ResizeObserver(draw).observe(canvas);
}

document.querySelectorAll("figure.space").forEach(startSpace);
