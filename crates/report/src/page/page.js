// Menus, saving, the links to tasks, and the first drawing.

const views = new Map();

/** A chart is drawn when it is first shown. */
function viewOf(figure) {
  if (!views.has(figure)) views.set(figure, new View(figure));
  return views.get(figure);
}

async function save(figure, suffix) {
  const name = `${figure.id}.${suffix}`;
  if (suffix === "svg") download(name, "image/svg+xml", await pictureOf(viewOf(figure)));
  else download(name, "text/plain", tableText(figure.querySelector("table"), dataOf(figure)[suffix]));
}

/** Shows a chart in place of the others that share its place. */
function show(figure) {
  const figures = [...figure.parentNode.children];
  figures.forEach((other) => (other.hidden = other !== figure));
  const menu = figure.querySelector("select");
  if (menu) menu.selectedIndex = figures.indexOf(figure);
  viewOf(figure).fit();
  return viewOf(figure);
}

function addMenus(figures) {
  for (const figure of figures) {
    const menu = element("select", {}, ...figures.map((other) => new Option(other.dataset.title)));
    menu.setAttribute("aria-label", "Chart");
    menu.addEventListener("change", () => show(figures[menu.selectedIndex]).node.querySelector("select").focus());
    // The menu lies unseen over the title, since a title can take several lines and a menu cannot.
    const title = figure.querySelector("h3");
    title.parentNode.prepend(element("div", { className: "menu" }, menu));
    menu.before(title);
  }
}

/** Finds a task in the Gantt chart that is shown, or else in the first, which has every task that a table names. */
function goToTask(gantts, id) {
  const shown = viewOf(gantts.find((figure) => !figure.hidden) ?? gantts[0]);
  const view = show(staysOf(shown, id, false).length > 0 ? shown.node : gantts[0]);
  view.area.focus({ preventScroll: true });
  view.node.scrollIntoView();
  findTask(view, id, false);
}

function linkTasks() {
  const gantts = [...document.querySelectorAll(".gantt")].map((stage) => stage.closest("figure"));
  for (const cell of gantts.length > 0 ? document.querySelectorAll("td.task") : []) {
    const id = cell.textContent;
    const button = element("button", { title: "Show this task in the Gantt chart" }, id);
    button.addEventListener("click", () => goToTask(gantts, id));
    cell.replaceChildren(button);
  }
}

/** Paper is narrower than a window, and a chart is not drawn anew while the browser lays it out. */
function fitToPaper(isPrinting) {
  document.body.classList.toggle("printing", isPrinting);
  views.forEach((view) => view.fit());
}

async function start() {
  addEventListener("beforeprint", () => fitToPaper(true));
  addEventListener("afterprint", () => fitToPaper(false));
  document.querySelectorAll("figure").forEach((figure) => (figure.dataset.title = figure.querySelector("h3").textContent));
  linkTasks();
  document.querySelectorAll("table").forEach(setUpTable);
  for (const button of document.querySelectorAll("[data-save]")) {
    button.addEventListener("click", () => save(button.closest("figure"), button.dataset.save));
  }
  for (const choice of document.querySelectorAll(".choice")) {
    const figures = [...choice.children];
    if (figures.length > 1) addMenus(figures);
    show(figures[0]);
    // Lets the browser paint and take clicks between charts.
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "";
}

start();
