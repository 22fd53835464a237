// Three slices through one point, at one scale.

const PANEL_WIDTH = 340;
const EDGE = { left: 46, right: 10, top: 12, bottom: 40 };
const SCALE_WIDTH = 1020;
const VIEWS = [
  { across: 0, up: 1, cut: 2 },
  { across: 0, up: 2, cut: 1 },
  { across: 1, up: 2, cut: 0 },
];
const UNREACHED = [191, 191, 191, 255];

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
  const bottom = EDGE.top + Math.max(size[1], size[2]) * scale;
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

function drawSlice(canvas, grid, view, cell, colourOf, objects) {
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
  for (const { name, center, size, colour } of objects) {
    if (Math.abs(point[cut] - center[cut]) > size[cut] / 2) continue;
    const above = y(center[up] + size[up] / 2) - PILL_HEIGHT / 2 - 3;
    drawPill(context, name, [x(center[across]), Math.max(above, PILL_HEIGHT / 2)], colour);
  }
}

function drawScale(canvas, { quantity, units, top, landmarks }, colours) {
  const context = blankContext(canvas, SCALE_WIDTH, 56);
  const [left, width] = [290, 560];
  const x = (value) => left + width * Math.sqrt(value / top);
  colours.forEach((colour, step) => {
    context.fillStyle = `rgb(${colour.slice(0, 3)})`;
    context.fillRect(left + (width * step) / colours.length, 22, width / colours.length + 0.5, 12);
  });
  const title = units ? `${quantity} (${units})` : quantity;
  write(context, title, [left - 12, 28], { align: "right", colour: INK });
  const [, step] = ticks(0, top, 6);
  for (const value of [step / 10, step / 2, ...ticks(0, top, 6)]) {
    strokeLine(context, [[x(value), 34], [x(value), 38]], MUTED);
    write(context, formatted(value), [x(value), 47]);
  }
  let taken = -Infinity;
  for (const [value, name] of landmarks) {
    const half = context.measureText(name).width / 2;
    if (value > top || x(value) - half < taken + 6) continue;
    taken = x(value) + half;
    strokeLine(context, [[x(value), 18], [x(value), 22]], MUTED);
    write(context, name, [x(value), 10]);
  }
}

async function startSlices(figure) {
  const content = contentOf(figure);
  const { layers, colours, objects } = content;
  const grid = gridOf(content);
  const panels = figure.querySelectorAll(".panel");
  const cellAt = (point) => point.map((mm, axis) => grid.index(axis, mm));
  await Promise.all(layers.map(async (each) => (each.values = await unpacked(each.values))));
  let [cell, layer] = [cellAt(content.start), layers[0]];

  function colourOf(at) {
    const value = layer.values[grid.offset(at)];
    if (Number.isNaN(value)) return UNREACHED;
    return colours[Math.round(Math.sqrt(clamp(value / layer.top, 0, 1)) * (colours.length - 1))];
  }

  function read(at) {
    const valueOf = (title) => layers.find((each) => each.title === title)?.values[grid.offset(at)];
    const [value, error, muons] = ["Image", "Uncertainty", "Coverage"].map(valueOf);
    const place = at.map((index, axis) => formatted(grid.centre(axis, index))).join(", ");
    const spread = Number.isFinite(error) ? ` ± ${formatted(error, 2)}` : "";
    const count = muons === undefined ? "" : `, from ${formatted(muons, 9)} muons`;
    const reading = `${formatted(value, 3)}${spread} ${layers[0].units}${count}`;
    const text = `At (${place}) mm: ${Number.isNaN(value) ? "no muon" : reading}`;
    figure.querySelector(".readout").value = text;
  }

  function moveTo(at) {
    cell = at;
    VIEWS.forEach((view, number) => {
      const [canvas, slider, label] = partsOf(panels[number]);
      drawSlice(canvas, grid, view, cell, colourOf, objects);
      slider.value = cell[view.cut];
      label.value = `${AXES[view.cut]} = ${formatted(grid.centre(view.cut, cell[view.cut]))} mm`;
    });
    read(cell);
  }

  VIEWS.forEach((view, number) => {
    const [canvas, slider] = partsOf(panels[number]);
    slider.max = grid.shape[view.cut] - 1;
    slider.oninput = () => moveTo(cell.with(view.cut, slider.valueAsNumber));
    canvas.onpointerleave = () => read(cell);
    canvas.onpointermove = canvas.onpointerdown = (event) => {
      const stretch = PANEL_WIDTH / canvas.clientWidth;
      const [a, b] = frameOf(grid, view).mm(event.offsetX * stretch, event.offsetY * stretch);
      const { across, up } = view;
      const at = cell.with(across, grid.index(across, a)).with(up, grid.index(up, b));
      (event.buttons ? moveTo : read)(at);
    };
  });

  const buttons = layers.map((each) => {
    const button = document.createElement("button");
    button.textContent = each.title;
    button.onclick = () => {
      layer = each;
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      drawScale(figure.querySelector(".scale"), layer, colours);
      moveTo(cell);
    };
    return button;
  });
  figure.querySelector(".layers").append(...buttons);
  buttons[0].click();

  for (const badge of document.querySelectorAll("[data-object]")) {
    badge.onclick = () => {
      moveTo(cellAt(objects[badge.dataset.object].center));
      figure.scrollIntoView({ behavior: "smooth", block: "nearest" });
    };
  }
  figure.classList.add("ready");
}

const partsOf = (panel) => ["canvas", "input", "output"].map((name) => panel.querySelector(name));

document.querySelectorAll("figure.slices").forEach(startSlices);
