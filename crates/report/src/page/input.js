// What the mouse, a finger and the keyboard do to a chart.

/** A pointer that moves fewer pixels than this has clicked, or has not meant that direction. */
const SLIP = 8;
const FINGER = 12;

/** The first mark of the series after that of the mark at `at`. */
function nextSeries(marks, at) {
  const groups = [...new Set(marks.map((mark) => mark.group))];
  const group = groups[(groups.indexOf(marks[at]?.group) + 1) % groups.length];
  return marks.find((mark) => mark.group === group);
}

const KEYS = {
  "+": (view) => view.zoomBy(0.5),
  "=": (view) => view.zoomBy(0.5),
  "-": (view) => view.zoomBy(2),
  0: (view) => view.zoomTo(null),
  arrowleft: (view) => view.panBy(-view.frame.width / 4, 0),
  arrowright: (view) => view.panBy(view.frame.width / 4, 0),
  arrowup: (view) => view.panBy(0, -view.frame.height / 4),
  arrowdown: (view) => view.panBy(0, view.frame.height / 4),
  n: (view) => view.step((marks, at) => marks[(at + 1) % marks.length]),
  p: (view) => view.step((marks, at) => marks.at(Math.max(at, 0) - 1)),
  s: (view) => view.step(nextSeries),
  escape: (view) => view.choose(null),
};

function takeInput(view) {
  view.area.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    // With nowhere to move to, the arrows scroll the page.
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, key) || (key.startsWith("arrow") && !view.zoom)) return;
    event.preventDefault();
    KEYS[key](view);
  });
  for (const button of view.node.querySelectorAll("[data-key]")) button.addEventListener("click", () => KEYS[button.dataset.key](view));
  view.area.addEventListener("dblclick", () => view.zoomTo(null));
  takePointer(view);
}

/** A drag zooms to a box. It moves a zoomed chart instead if it is by a finger, or with the shift key. */
function takePointer(view) {
  const { area } = view;
  const band = area.appendChild(element("div", { className: "band", hidden: true }));
  let drag = null;
  const pixelOf = (event) => {
    const box = area.getBoundingClientRect();
    return [clamp(event.clientX - box.left, 0, box.width), clamp(event.clientY - box.top, 0, box.height)];
  };
  /** A drag along one axis leaves the other as it is. */
  const boxTo = (at) =>
    [view.frame.width, view.frame.height].flatMap((size, axis) => {
      const ends = [drag.from[axis], at[axis]].sort((a, b) => a - b);
      return ends[1] - ends[0] < 2 * SLIP && ends[1] - ends[0] < Math.abs(drag.from[1 - axis] - at[1 - axis]) ? [0, size] : ends;
    });
  const stop = () => ([drag, band.hidden] = [null, true]);
  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    const from = pixelOf(event);
    drag = { from, last: from, moved: false, pans: view.zoom !== null && (event.shiftKey || event.pointerType === "touch") };
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => {
    if (!event.isPrimary) return;
    const at = pixelOf(event);
    if (!drag) return view.showTip(markAt(view.marks, view.frame, at, 0), at);
    drag.moved ||= Math.hypot(at[0] - drag.from[0], at[1] - drag.from[1]) >= SLIP;
    if (!drag.moved) return;
    if (drag.pans) view.panBy(drag.last[0] - at[0], drag.last[1] - at[1]);
    else setBox(band, boxTo(at)).hidden = false;
    drag.last = at;
  });
  area.addEventListener("pointerup", (event) => {
    if (!drag || !event.isPrimary) return;
    const at = pixelOf(event);
    if (!drag.moved) view.choose(markAt(view.marks, view.frame, at, event.pointerType === "touch" ? FINGER : 0));
    else if (!drag.pans) {
      const box = boxTo(at);
      const range = (letter, ends) => ends.map((pixel) => view.frame.placeAt(letter, pixel)).sort((a, b) => a - b);
      if (box[1] > box[0] && box[3] > box[2]) view.zoomTo({ x: range("x", box.slice(0, 2)), y: range("y", box.slice(2)) });
    }
    stop();
  });
  area.addEventListener("pointercancel", stop);
  area.addEventListener("pointerleave", () => view.showTip(view.chosen));
  area.addEventListener("blur", () => (view.tip.hidden = true));
}
