// Sorting, menus, saving, and the first drawing.

const dataOf = (figure) => JSON.parse(figure.querySelector("script").textContent);

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const order = (...rows) => {
    const cells = rows.map((row) => row.cells[heading.cellIndex]);
    const [a, b] = cells.map((cell) => Number(cell.dataset.value));
    // What is unknown comes last in both directions.
    if (Number.isNaN(a) !== Number.isNaN(b)) return Number.isNaN(a) ? 1 : -1;
    return sign * (Number.isNaN(a) ? cells[0].textContent.localeCompare(cells[1].textContent, "en", { numeric: true }) : a - b);
  };
  const body = table.tBodies[0];
  [...body.rows].sort(order).forEach((row) => body.append(row));
}

function save(figure, suffix) {
  if (suffix === "svg") {
    const plot = figure.querySelector(".plot");
    return Plotly.downloadImage(plot, { format: "svg", filename: figure.id, width: plot.clientWidth, height: plot.clientHeight });
  }
  const href = `data:text/plain;charset=utf-8,${encodeURIComponent(dataOf(figure)[suffix])}`;
  Object.assign(document.createElement("a"), { href, download: `${figure.id}.${suffix}` }).click();
}

/** Shows one of the charts that share a place. */
async function show(figures, chosen) {
  figures.forEach((figure, nth) => (figure.hidden = nth !== chosen));
  const [menu, plot] = ["select", ".plot"].map((part) => figures[chosen].querySelector(part));
  if (menu) menu.selectedIndex = chosen;
  if (!plot.layout) await drawChart(plot, dataOf(figures[chosen]));
}

function addMenus(figures) {
  const titles = figures.map((figure) => figure.querySelector("h3").textContent);
  for (const figure of figures) {
    const menu = Object.assign(document.createElement("select"), { ariaLabel: "Chart" });
    menu.append(...titles.map((title) => new Option(title)));
    menu.addEventListener("change", () => {
      const chosen = menu.selectedIndex;
      show(figures, chosen);
      figures[chosen].querySelector("select").focus();
    });
    figure.querySelector("h3").replaceWith(menu);
  }
}

async function start() {
  document.querySelectorAll("th").forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
  for (const button of document.querySelectorAll("[data-save]")) {
    button.addEventListener("click", () => save(button.closest("figure"), button.dataset.save));
  }
  for (const choice of document.querySelectorAll(".choice")) {
    const figures = [...choice.children];
    if (figures.length > 1) addMenus(figures);
    await show(figures, 0);
    // Lets the browser paint and take clicks between charts.
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "";
}

start();
