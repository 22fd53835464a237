// The 3D view: a parallel projection, painted from back to front on a plain canvas. It needs no
// WebGL, so it also works on a remote desktop and on paper.

const SPACE_WIDTH = 620;
const SPACE_HEIGHT = 470;
const SPACE_MARGIN = 34;
const LIGHT = [-0.35, -0.6, 0.72]; // to the right, down, and towards the viewer
const SHADES = 48;
const LONGEST_LABEL = 32;
const WIDE_MARGIN = 120;

const floorCorners = (bounds) =>
  [0, 1, 2, 3].map((i) => [bounds[i & 1][0], bounds[i >> 1][1], bounds[0][2]]);

/** A function from mm to [right, down, towards the viewer], which fits the bounds on the canvas. */
function projection([low, high], { azimuth, elevation, zoom }) {
  const [ca, sa] = [Math.cos(azimuth), Math.sin(azimuth)];
  const [ce, se] = [Math.cos(elevation), Math.sin(elevation)];
  const middle = low.map((value, axis) => (value + high[axis]) / 2);
  const across = Math.hypot(high[0] - low[0], high[1] - low[1]);
  const tall = across * Math.abs(se) + (high[2] - low[2]) * ce;
  const room = [SPACE_WIDTH - 3 * SPACE_MARGIN, SPACE_HEIGHT - SPACE_MARGIN];
  const scale = zoom * Math.min(room[0] / across, room[1] / tall);
  return (point) => {
    const [x, y, z] = point.map((value, axis) => (value - middle[axis]) * scale);
    const near = x * sa - y * ca;
    const down = near * se - z * ce;
    return [SPACE_WIDTH / 2 + x * ca + y * sa, SPACE_HEIGHT / 2 - 8 + down, near * ce + z * se];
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
      write(context, formatted(value), beside(at, 15));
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

/** A label stands in the margin if that is wide, or else above its point, clear of the others. */
function drawLabels(context, labels, bounds, project) {
  const right = Math.max(...floorCorners(bounds).map((corner) => project(corner)[0]));
  const inMargin = SPACE_WIDTH - right > WIDE_MARGIN;
  const placed = [];
  const anchored = labels.map((label) => ({ ...label, anchor: project(label.at) }));
  for (const { text: full, anchor, colour } of anchored.sort((a, b) => b.anchor[1] - a.anchor[1])) {
    const text = full.length > LONGEST_LABEL ? `${full.slice(0, LONGEST_LABEL)}…` : full;
    const width = pillWidth(context, text);
    const x = Math.min(inMargin ? right + 8 + width / 2 : anchor[0], SPACE_WIDTH - width / 2 - 1);
    let y = anchor[1] + (inMargin ? 3 * labels.length : -32);
    const overlaps = (other) =>
      Math.abs(other.x - x) < (other.width + width) / 2 + 2 && Math.abs(other.y - y) < PILL_HEIGHT + 2;
    while (placed.some(overlaps)) y -= 4;
    placed.push({ text, x, y, width, colour });
    strokeLine(context, [anchor, [inMargin ? x - width / 2 : x, y]], MUTED);
  }
  for (const { text, x, y, colour } of placed) drawPill(context, text, [x, y], colour);
}

function startSpace(figure) {
  const { bounds, surfaces, lines, labels } = contentOf(figure);
  const canvas = figure.querySelector("canvas");
  const camera = { azimuth: 0.5, elevation: 0.42, zoom: 1 };
  let frame;

  function draw() {
    const context = blankContext(canvas, SPACE_WIDTH, SPACE_HEIGHT);
    const project = projection(bounds, camera);
    drawAxes(context, bounds, project);
    for (const group of lines) drawLines(context, group, project);
    drawSurfaces(context, surfaces, project);
    drawLabels(context, labels, bounds, project);
  }

  function move(event, right, down, closer = 0) {
    event.preventDefault();
    camera.azimuth -= right / 100;
    camera.elevation = clamp(camera.elevation + down / 100, -Math.PI / 2, Math.PI / 2);
    camera.zoom = clamp(camera.zoom * Math.exp(closer / 400), 0.5, 30);
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  const keys = { ArrowLeft: [-10, 0], ArrowRight: [10, 0], ArrowUp: [0, -10], ArrowDown: [0, 10] };
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => {
    if (event.buttons) move(event, event.movementX, event.movementY);
  };
  canvas.onwheel = (event) => {
    if (event.ctrlKey) move(event, 0, 0, -event.deltaY);
  };
  canvas.onkeydown = (event) => {
    if (event.key in keys) move(event, ...keys[event.key]);
  };
  draw();
  figure.classList.add("ready");
}

document.querySelectorAll("figure.space").forEach(startSpace);
