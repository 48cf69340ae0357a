// A chart in the page: which series it shows, how it is zoomed, and which mark has the tip.

class View {
  /** The ranges in view, or null for the whole. */
  zoom = null;
  /** The mark that was found, tapped or stepped to. It keeps its outline while the pointer is elsewhere. */
  chosen = null;
  #marks = null;

  constructor(node) {
    this.node = node;
    this.figure = dataOf(node);
    this.shown = this.figure.traces.map((trace) => !trace.hidden);
    this.plot = node.querySelector(".plot");
    this.outlines = element("div", { className: "outlines" });
    this.area = element("div", { className: "area", tabIndex: 0 }, this.outlines);
    const roles = { role: "application", "aria-roledescription": "chart", "aria-label": node.dataset.title, "aria-describedby": "keys" };
    Object.entries(roles).forEach(([name, value]) => this.area.setAttribute(name, value));
    this.tip = element("div", { className: "tip", hidden: true });
    const hint = element("p", { className: "hint", ariaHidden: "true" }, "+ − 0 zoom · arrows move · N P next, previous · S series");
    this.plot.after(this.area, hint, this.tip);
    this.plot.parentNode.after(legendOf(this));
    if (this.figure.gantt) this.plot.parentNode.before(finderOf(this));
    takeInput(this);
    this.draw();
    // This also fires when a chart is shown again, which may be at another width.
    new ResizeObserver(() => requestAnimationFrame(() => this.fit())).observe(this.plot);
  }

  get marks() {
    const { figure } = this;
    this.#marks ??= figure.gantt ? ganttMarks(figure) : seriesMarks(figure, this.shown, this.bargap).concat(figure.heat ? heatMarks(figure) : []);
    return this.#marks;
  }

  get ranges() {
    return this.zoom ?? this.whole();
  }

  whole() {
    return { x: wholeRange(this.figure, "x", this.shown), y: wholeRange(this.figure, "y", this.shown) };
  }

  fit() {
    if (this.plot.clientWidth > 0 && this.plot.clientWidth !== this.width) this.draw();
  }

  draw() {
    const width = (this.width = Math.max(this.plot.clientWidth, 200));
    const { data, layout, frame, bargap } = drawingOf(this.figure, this.shown, this.ranges, width, width * (width < NARROW ? 0.19 : 0.36));
    if (bargap !== this.bargap) this.#forgetMarks();
    Object.assign(this, { frame, bargap });
    Plotly.react(this.plot, data, layout, { staticPlot: true });
    setBox(this.area, [frame.left, frame.left + frame.width, frame.top, frame.top + frame.height]);
    this.area.classList.toggle("zoomed", this.zoom !== null);
    this.choose(this.chosen);
  }

  #forgetMarks() {
    this.#marks = this.chosen = null;
  }

  /** Shows or hides a series, and returns whether it is now shown. The zoom stays. */
  toggle(series) {
    this.shown[series] = !this.shown[series];
    this.#forgetMarks();
    this.draw();
    return this.shown[series];
  }

  /** Shows these ranges as far as there is anything in them, or the whole for null. */
  zoomTo(ranges) {
    const whole = this.whole();
    const { x, y } = ranges ? { x: within(whole.x, ranges.x), y: within(whole.y, ranges.y) } : whole;
    this.zoom = x === whole.x && y === whole.y ? null : { x, y };
    this.draw();
  }

  /** Multiplies the lengths of the ranges, around the chosen mark if it is in view. */
  zoomBy(factor) {
    const box = this.chosen?.boxes.find((box) => this.frame.shows(box));
    const scaled = ([low, high], ends) => {
      const middle = ends ? clamp((ends[0] + ends[1]) / 2, low, high) : (low + high) / 2;
      return [middle - ((high - low) * factor) / 2, middle + ((high - low) * factor) / 2];
    };
    this.zoomTo({ x: scaled(this.ranges.x, box?.slice(0, 2)), y: scaled(this.ranges.y, box?.slice(2)) });
  }

  /** Moves the view to the right and down by so many pixels. */
  panBy(right, down) {
    const { frame } = this;
    const moved = (letter, pixels) => frame.ranges[letter].map((end) => end + frame.placeAt(letter, pixels) - frame.placeAt(letter, 0));
    this.zoomTo({ x: moved("x", right), y: moved("y", down) });
  }

  /** Outlines a mark and shows its tip; or neither, for null. */
  choose(mark) {
    this.chosen = mark;
    const outline = (box) => {
      const [left, right, top, bottom] = this.frame.pixels(box).map((pixel) => clamp(pixel, -20, 5000));
      const [across, down] = [right - left, bottom - top].map((size) => Math.max(0, (10 - size) / 2));
      return setBox(element("div"), [left - across, right + across, top - down, bottom + down]);
    };
    this.outlines.replaceChildren(...(mark?.boxes ?? []).filter((box) => this.frame.shows(box)).map(outline));
    this.showTip(mark);
  }

  /** Shows a mark's tip beside these pixels, or else beside the mark, and always within the chart's width. */
  showTip(mark, at) {
    const { frame, tip } = this;
    const box = mark?.boxes.find((box) => frame.shows(box));
    tip.hidden = !box;
    if (!box) return;
    tip.textContent = mark.tip();
    tip.style.left = 0;
    const [left, right, top, bottom] = at ? [at[0], at[0], at[1], at[1]] : frame.pixels(box);
    const middle = (Math.max(left, 0) + Math.min(right, frame.width)) / 2;
    const below = bottom + 14 + tip.offsetHeight <= frame.height + 40 || top - 14 - tip.offsetHeight < -30;
    tip.style.top = `${frame.top + (below ? Math.min(bottom + 14, frame.height - 30) : top - 14 - tip.offsetHeight)}px`;
    tip.style.left = `${clamp(frame.left + middle - tip.offsetWidth / 2, 0, this.width - tip.offsetWidth - 1)}px`;
  }

  /** Chooses one of the marks in view, which `pick` finds from them and the position of the chosen one, and says it. */
  step(pick) {
    const marks = this.marks.filter((mark) => mark.boxes.some((box) => this.frame.shows(box)));
    this.choose(pick(marks, marks.indexOf(this.chosen)) ?? null);
    document.querySelector(".spoken").textContent = this.chosen?.tip() ?? "There is nothing in view.";
  }
}

function setBox(node, [left, right, top, bottom]) {
  Object.assign(node.style, { left: `${left}px`, width: `${right - left}px`, top: `${top}px`, height: `${bottom - top}px` });
  return node;
}
