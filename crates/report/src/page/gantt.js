// A Gantt chart has too many rectangles for SVG, so those in view are painted on a picture over plotly's axes.

/** The letters of an id that a chart keeps (runs/gantt.rs). */
const LONGEST_ID = 80;

/** The box of places of a rectangle. */
function tileBox({ x, y, gantt }, [stay, position, height]) {
  const [, start, length] = gantt.stays[stay];
  const [across, down] = [(x.range[1] - x.range[0]) / gantt.steps[0], (y.range[1] - y.range[0]) / gantt.steps[1]];
  const [left, low] = [x.range[0] + start * across, y.range[0] + position * down];
  return [left, left + length * across, low, low + height * down];
}

function ganttImage(figure, frame) {
  const { stays, tiles, classes } = figure.gantt;
  const density = Math.max(2, devicePixelRatio);
  const canvas = element("canvas", { width: frame.width * density, height: frame.height * density });
  // A gap keeps neighbours of one colour apart, where they are large enough to spare it.
  const trimmed = (size) => (size > 3 ? size - 0.7 : Math.max(size, 0.25 / density));
  const pen = Object.assign(canvas.getContext("2d"), { font: `11px ${FONT}`, textBaseline: "middle" });
  pen.scale(density, density);
  for (const tile of tiles) {
    const box = tileBox(figure, tile);
    if (!frame.shows(box)) continue;
    const [left, right, top, bottom] = frame.pixels(box).map((pixel, nth) => clamp(pixel, 0, nth < 2 ? frame.width : frame.height));
    const [name, , , , kind] = stays[tile[0]];
    const colour = classes[kind][1];
    pen.fillStyle = colour;
    pen.fillRect(left, top, trimmed(right - left), trimmed(bottom - top));
    if (bottom - top > 13 && right - left > 12 && right - left > pen.measureText(name).width + 8) {
      const green = parseInt(colour.slice(3, 5), 16);
      pen.fillStyle = green > 140 ? INK : "#fff";
      pen.fillText(name, left + 4, (top + bottom) / 2);
    }
  }
  return { source: canvas.toDataURL(), xref: "paper", yref: "paper", x: 0, y: 1, sizex: 1, sizey: 1, sizing: "stretch", layer: "above" };
}

/** A mark for each stay of a task, in order of start. */
function ganttMarks(figure) {
  const { x, gantt } = figure;
  const seconds = (steps) => (steps / gantt.steps[0]) * (x.range[1] - x.range[0]) * x.size;
  const marks = gantt.stays.map(([name, start, length, wait, group]) => {
    const tip = () => `${name}\nwaited ${duration(wait)}\nstarted at ${duration(seconds(start), 4)}\nran ${duration(seconds(length))}`;
    return { boxes: [], group, tip, reach: 0.5, name, wait: wait / x.size };
  });
  gantt.tiles.forEach((tile) => marks[tile[0]].boxes.push(tileBox(figure, tile)));
  return marks.filter(({ boxes }) => boxes.length > 0);
}

/** The stays of the task with this id; failing that, if `loosely`, of the tasks that have it in theirs. */
function staysOf(view, id, loosely) {
  const name = [...id].slice(0, LONGEST_ID).join("");
  const exact = view.marks.filter((mark) => mark.name === name);
  const part = name.toLowerCase();
  return exact.length > 0 || !loosely ? exact : view.marks.filter((mark) => mark.name.toLowerCase().includes(part));
}

/** Zooms to a stay, with as much of its wait as leaves the stay itself visible, and with the name of its machine. */
function zoomToStay(view, mark) {
  const [left, right, low, high] = boundsOf(mark);
  const whole = view.whole();
  const length = right - left || (whole.x[1] - whole.x[0]) / 1000;
  const before = clamp(1.1 * mark.wait, length, 15 * length);
  const middle = (low + high) / 2;
  const names = view.figure.y.named ? view.figure.y.ticks.map(([at]) => at - middle) : [];
  const toNames = Math.max(names.find((offset) => offset >= 0) ?? 0, -(names.findLast((offset) => offset <= 0) ?? 0));
  const tallest = mark.boxes.reduce((most, box) => Math.max(most, box[3] - box[2]), 0);
  const reach = Math.max(0.6 * (high - low), 10 * tallest, 1.1 * toNames);
  view.zoomTo({ x: [left - before, right + Math.max(length, before / 3)], y: [middle - reach, middle + reach] });
}

/** Goes to a task, or to the next match if the chart is at one already, and says what was found. */
function findTask(view, id, loosely) {
  const [input, status] = ["input", "[role=status]"].map((part) => view.node.querySelector(`.finder ${part}`));
  const matches = staysOf(view, id, loosely);
  const nth = loosely ? (matches.indexOf(view.chosen) + 1) % matches.length : 0;
  input.value = id;
  if (matches.length === 0) {
    view.choose(null);
    status.textContent = `No task “${id}” is among those drawn in this chart.`;
    return;
  }
  zoomToStay(view, matches[nth]);
  view.choose(matches[nth]);
  const [waited, started, ran] = matches[nth].tip().split("\n").slice(-3);
  const more = matches.length > 1 ? ` This is match ${nth + 1} of ${significant(matches.length, 9)}; find again for the next.` : "";
  status.textContent = `Task ${matches[nth].name} ${waited}, ${started} and ${ran}.${more}`;
}

function finderOf(view) {
  const input = element("input", { type: "search", autocomplete: "off", autocapitalize: "off", spellcheck: false });
  const status = element("p");
  status.setAttribute("role", "status");
  const form = element("form", { className: "finder" }, element("label", {}, "Task id", input), element("button", {}, "Find"), status);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (input.value.trim() !== "") findTask(view, input.value.trim(), true);
  });
  return form;
}
