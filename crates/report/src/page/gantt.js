// A Gantt chart has too many rectangles for SVG, so those in view are painted on a picture behind plotly's axes.

const ganttLegend = (gantt) =>
  gantt.classes.map(([name, color]) => ({
    name: plain(name), x: [null], y: [null], mode: "markers", marker: { color, symbol: "square", size: 12 }, showlegend: true,
  }));

/** The element that covers the area within the axes. */
const areaOf = (plot) => plot.querySelector(".nsewdrag").getBoundingClientRect();

/** The edges of the view in the tiling's steps: left and right, and top and bottom. */
function viewOf(plot, { x, y, gantt }) {
  const steps = ([low, high], count) => (value) => ((value - low) / (high - low)) * count;
  const [left, right] = plot.layout.xaxis.range.map(steps(x.range, gantt.steps[0]));
  const [bottom, top] = plot.layout.yaxis.range.map(steps(y.range, gantt.steps[1]));
  return { left, right, top, bottom };
}

function ganttImage(plot, figure) {
  const { stays, tiles, classes } = figure.gantt;
  const [area, view, canvas] = [areaOf(plot), viewOf(plot, figure), document.createElement("canvas")];
  const density = Math.max(2, devicePixelRatio);
  [canvas.width, canvas.height] = [area.width * density, area.height * density];
  const [across, down] = [canvas.width / (view.right - view.left), canvas.height / (view.bottom - view.top)];
  // A gap keeps neighbours of one colour apart, where they are large enough to spare it.
  const trimmed = (size) => (size > 3 * density ? size - 0.7 * density : Math.max(size, 0.25));
  const pen = canvas.getContext("2d");
  pen.font = `${11 * density}px Helvetica, Arial, sans-serif`;
  pen.textBaseline = "middle";
  for (const [stay, position, height] of tiles) {
    const [name, start, length, , kind] = stays[stay];
    const x = Math.max((start - view.left) * across, 0);
    const end = Math.min((start + length - view.left) * across, canvas.width);
    const edges = [(position - view.top) * down, (position + height - view.top) * down];
    const [y, foot] = [Math.max(Math.min(...edges), 0), Math.min(Math.max(...edges), canvas.height)];
    if (end < x || foot < y) continue;
    const colour = classes[kind][1];
    pen.fillStyle = colour;
    pen.fillRect(x, y, trimmed(end - x), trimmed(foot - y));
    if (foot - y > 13 * density && end - x > 12 * density && end - x > pen.measureText(name).width + 8 * density) {
      const green = parseInt(colour.slice(3, 5), 16);
      pen.fillStyle = green > 140 ? INK : "#fff";
      pen.fillText(name, x + 4 * density, (y + foot) / 2);
    }
  }
  const [[left, right], [bottom, top]] = [plot.layout.xaxis.range, plot.layout.yaxis.range];
  const place = { xref: "x", yref: "y", x: left, y: top, sizex: right - left, sizey: Math.abs(top - bottom) };
  return { source: canvas.toDataURL(), ...place, sizing: "stretch", layer: "above" };
}

function duration(seconds) {
  const units = [[172800, 86400, "d"], [7200, 3600, "h"], [120, 60, "min"], [0, 1, "s"]];
  const [, size, unit] = units.find(([least]) => seconds >= least);
  return `${Number((seconds / size).toPrecision(3))} ${unit}`;
}

/** Tells the task under the pointer. */
function ganttTips(plot, figure) {
  const { x, gantt } = figure;
  const tip = plot.parentNode.appendChild(Object.assign(document.createElement("div"), { className: "tip", hidden: true }));
  const seconds = (steps) => (steps / gantt.steps[0]) * (x.range[1] - x.range[0]) * x.size;
  plot.addEventListener("mouseleave", () => (tip.hidden = true));
  plot.addEventListener("mousemove", (event) => {
    const [area, view] = [areaOf(plot), viewOf(plot, figure)];
    const pixel = (view.right - view.left) / area.width;
    const time = view.left + (event.clientX - area.left) * pixel;
    const level = view.top + ((event.clientY - area.top) / area.height) * (view.bottom - view.top);
    const under = ([stay, position, height]) => {
      if (level < position || level > position + height) return false;
      const [, start, length] = gantt.stays[stay];
      return time >= start - pixel / 2 && time <= start + length + pixel / 2;
    };
    const tile = event.target.matches(".nsewdrag") && gantt.tiles.find(under);
    tip.hidden = !tile;
    if (!tile) return;
    const [name, start, length, wait] = gantt.stays[tile[0]];
    tip.textContent = `${name}\nwaited ${duration(wait)}\nstarted at ${duration(seconds(start))}\nran ${duration(seconds(length))}`;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  });
}
