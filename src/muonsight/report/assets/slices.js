// Three slices through one point, at one scale.

const PANEL_WIDTH = 340;
const EDGE = { left: 46, right: 16, top: 12, bottom: 40 };
const VIEWS = [
  { across: 0, up: 1, cut: 2 },
  { across: 0, up: 2, cut: 1 },
  { across: 1, up: 2, cut: 0 },
];
const UNREACHED = [191, 191, 191, 255];
const MM_PER_M = 1000;

async function unpacked(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Float32Array(await new Response(stream).arrayBuffer());
}

/** The image's voxels: a cell is three indices, and a point is three coordinates in mm. */
function gridOf({ bounds: [low, high], shape }) {
  const voxel = (high[0] - low[0]) / shape[0];
  return {
    low,
    high,
    shape,
    offset: ([x, y, z]) => (x * shape[1] + y) * shape[2] + z,
    index: (axis, mm) => clamp(Math.floor((mm - low[axis]) / voxel), 0, shape[axis] - 1),
    centre: (axis, index) => Number((low[axis] + (index + 0.5) * voxel).toFixed(3)),
  };
}

/** Where a view's picture lies on its canvas. */
function frameOf({ low, high }, { across, up }) {
  const size = high.map((value, axis) => value - low[axis]);
  const scale = (PANEL_WIDTH - EDGE.left - EDGE.right) / Math.max(...size);
  const bottom = EDGE.top + size[up] * scale;
  return {
    height: bottom + EDGE.bottom,
    x: (mm) => EDGE.left + (mm - low[across]) * scale,
    y: (mm) => bottom - (mm - low[up]) * scale,
    mm: (x, y) => [low[across] + (x - EDGE.left) / scale, low[up] + (bottom - y) / scale],
  };
}

function slicePicture(grid, { across, up }, cell, colourOf) {
  const [width, height] = [grid.shape[across], grid.shape[up]];
  const [pixels, at] = [new ImageData(width, height), [...cell]];
  for (at[up] = 0; at[up] < height; at[up]++) {
    for (at[across] = 0; at[across] < width; at[across]++) {
      pixels.data.set(colourOf(at), 4 * ((height - 1 - at[up]) * width + at[across]));
    }
  }
  const picture = new OffscreenCanvas(width, height);
  picture.getContext("2d").putImageData(pixels, 0, 0);
  return picture;
}

function drawSlice(canvas, grid, view, cell, colourOf, marks) {
  const { across, up, cut } = view;
  const { height, x, y } = frameOf(grid, view);
  const context = blankContext(canvas, PANEL_WIDTH, height);
  const [left, right] = [x(grid.low[across]), x(grid.high[across])];
  const [top, bottom] = [y(grid.high[up]), y(grid.low[up])];
  context.imageSmoothingEnabled = false;
  context.drawImage(slicePicture(grid, view, cell, colourOf), left, top, right - left, bottom - top);

  for (const mm of ticks(grid.low[across], grid.high[across], (right - left) / 50)) {
    strokeLine(context, [[x(mm), bottom], [x(mm), bottom + 4]], MUTED);
    write(context, formatted(mm), [x(mm), bottom + 14]);
  }
  for (const mm of ticks(grid.low[up], grid.high[up], (bottom - top) / 40)) {
    strokeLine(context, [[left - 4, y(mm)], [left, y(mm)]], MUTED);
    write(context, formatted(mm), [left - 7, y(mm)], { align: "right" });
  }
  const title = `${AXES[across]} across, ${AXES[up]} up (mm)`;
  write(context, title, [Math.max((left + right) / 2, 80), bottom + 31], { colour: INK });

  const point = cell.map((index, axis) => grid.centre(axis, index));
  context.setLineDash([3, 4]);
  strokeLine(context, [[x(point[across]), top], [x(point[across]), bottom]], "#7fd4ff99");
  strokeLine(context, [[left, y(point[up])], [right, y(point[up])]], "#7fd4ff99");
  context.setLineDash([]);
  const pills = [];
  for (const { letter, bounds: [low, high], colour } of marks) {
    if (point[cut] < low[cut] || point[cut] > high[cut]) continue;
    const middle = clamp(x((low[across] + high[across]) / 2), left, right);
    let level = Math.max(y(high[up]) - PILL_HEIGHT / 2 - 3, PILL_HEIGHT / 2);
    while (pills.some(([a, b]) => Math.hypot(a - middle, b - level) < PILL_HEIGHT + 2)) level += 4;
    pills.push([middle, level]);
    drawPill(context, letter, [middle, level], colour);
  }
}

/** A voxel's value in words. An inverse that cannot be told from zero gives no length. */
function reading({ density, uncertainty, muons }, { units, isInverse }) {
  if (Number.isNaN(density)) return "no muon";
  const spread = Number.isFinite(uncertainty) ? ` ± ${formatted(uncertainty, 2)}` : "";
  const parts = [`${formatted(density, 3)}${spread} ${units}`];
  if (isInverse && density > (uncertainty || 0)) {
    parts.push(`or a radiation length of ${formatted(MM_PER_M / density, 3)} mm`);
  }
  if (muons !== undefined) parts.push(`from ${formatted(muons, 9)} muons`);
  return parts.join(", ");
}

async function startSlices(figure) {
  const content = contentOf(figure);
  const { layers, colours, marks } = content;
  const grid = gridOf(content);
  const [panels, buttons, scales] = [".panel", ".layers button", ".live .scale"].map((name) =>
    figure.querySelectorAll(name),
  );
  const owners = await unpacked(content.owners);
  await Promise.all(layers.map(async (each) => (each.values = await unpacked(each.values))));
  const cellAt = (point) => point.map((mm, axis) => grid.index(axis, mm));
  const markAt = (at) => marks[owners[grid.offset(at)]];
  let [cell, chosen, layer] = [cellAt(content.start), marks[0], layers[0]];

  function colourOf(at) {
    const value = layer.values[grid.offset(at)];
    if (Number.isNaN(value)) return UNREACHED;
    return colours[Math.round(Math.sqrt(clamp(value / layer.top, 0, 1)) * (colours.length - 1))];
  }

  function read(at, mark = markAt(at)) {
    const voxel = Object.fromEntries(layers.map(({ name, values }) => [name, values[grid.offset(at)]]));
    const place = at.map((index, axis) => formatted(grid.centre(axis, index))).join(", ");
    const lines = [`At (${place}) mm: ${reading(voxel, content)}`, mark?.words ?? ""];
    figure.querySelector(".readout").value = lines.join("\n");
  }

  /** A wall that is thinner than a voxel may own none, so its badge names it. */
  function moveTo(at, mark = markAt(at)) {
    [cell, chosen] = [at, mark];
    VIEWS.forEach((view, number) => {
      const [canvas, slider, label] = partsOf(panels[number]);
      const mm = `${formatted(grid.centre(view.cut, cell[view.cut]))} mm`;
      drawSlice(canvas, grid, view, cell, colourOf, marks);
      slider.value = cell[view.cut];
      slider.setAttribute("aria-valuetext", mm);
      label.value = `${AXES[view.cut]} = ${mm}`;
    });
    read(cell, chosen);
  }

  VIEWS.forEach((view, number) => {
    const [canvas, slider] = partsOf(panels[number]);
    const cellUnder = ({ offsetX, offsetY }) => {
      const stretch = PANEL_WIDTH / canvas.clientWidth;
      const [a, b] = frameOf(grid, view).mm(offsetX * stretch, offsetY * stretch);
      return cell.with(view.across, grid.index(view.across, a)).with(view.up, grid.index(view.up, b));
    };
    slider.max = grid.shape[view.cut] - 1;
    slider.oninput = () => moveTo(cell.with(view.cut, slider.valueAsNumber));
    canvas.onclick = (event) => moveTo(cellUnder(event));
    canvas.onpointerleave = () => read(cell, chosen);
    canvas.onpointermove = (event) => {
      // A finger that moves is scrolling the page.
      if (event.pointerType === "mouse") (event.buttons ? moveTo : read)(cellUnder(event));
    };
  });

  buttons.forEach((button, pressed) => {
    button.onclick = () => {
      layer = layers[pressed];
      buttons.forEach((each, number) => each.setAttribute("aria-pressed", number === pressed));
      scales.forEach((each, number) => (each.hidden = number !== pressed));
      moveTo(cell, chosen);
    };
  });
  buttons[0].click();

  for (const badge of document.querySelectorAll("[data-object]")) {
    badge.onclick = () => {
      const mark = marks[badge.dataset.object];
      moveTo(cellAt(mark.point), mark);
      figure.scrollIntoView({ behavior: "smooth", block: "nearest" });
    };
  }
  goLive(figure);
}

const partsOf = (panel) => ["canvas", "input", "output"].map((name) => panel.querySelector(name));

document.querySelectorAll("figure.slices").forEach(startSlices);
