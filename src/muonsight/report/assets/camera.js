// The 3D view's camera, and how a mouse, fingers, keys and buttons steer it.

const PIXELS_A_RADIAN = 100;
const KEY_STEP = 10; // pixels
const KEY_ZOOM = 1.25;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** The middle of one or two pointers, and the distance between them. */
function gripOf(pointers) {
  const [a, b = a] = pointers.values();
  return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, width: Math.hypot(a.x - b.x, a.y - b.y) };
}

/** A camera that starts at some angles, and calls `changed` whenever it has been steered. */
function steeredCamera(figure, angles, changed) {
  const home = { ...angles, zoom: 1, shift: [0, 0] };
  const [camera, pointers] = [{ ...home }, new Map()];
  const canvas = figure.querySelector("canvas");
  let before;

  function set(changes) {
    Object.assign(camera, changes);
    changed();
  }
  const zoom = (factor) => set({ zoom: clamp(camera.zoom * factor, 0.5, 30) });
  const pan = (...pixels) => set({ shift: camera.shift.map((at, i) => at + pixels[i] / camera.zoom) });
  const turn = (right, down) =>
    set({
      azimuth: camera.azimuth - right / PIXELS_A_RADIAN,
      elevation: clamp(camera.elevation + down / PIXELS_A_RADIAN, -Math.PI / 2, Math.PI / 2),
    });

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, { x: event.x, y: event.y });
    before = { ...camera };
  };
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const from = gripOf(pointers);
    const to = gripOf(pointers.set(event.pointerId, { x: event.x, y: event.y }));
    (pointers.size > 1 || event.shiftKey ? pan : turn)(to.x - from.x, to.y - from.y);
    if (from.width) zoom(to.width / from.width);
  };
  canvas.onlostpointercapture = (event) => pointers.delete(event.pointerId);
  canvas.onpointercancel = () => set(before); // the finger was scrolling the page
  canvas.ontouchmove = (event) => {
    if (event.touches.length > 1) event.preventDefault();
  };
  canvas.onwheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400));
  };

  const actions = { "+": () => zoom(KEY_ZOOM), "-": () => zoom(1 / KEY_ZOOM), 0: () => set(home) };
  actions["="] = actions["+"]; // the same key, without Shift
  canvas.onkeydown = (event) => {
    const step = ARROWS[event.key]?.map((sign) => sign * KEY_STEP);
    const action = step ? () => (event.shiftKey ? pan : turn)(...step) : actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
  for (const button of figure.querySelectorAll(".tools button")) button.onclick = actions[button.value];
  return camera;
}
