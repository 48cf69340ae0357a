//! Reports in real browsers. A browser is slow to start, so one test in each goes through the checks of these modules.

mod charts;
mod chromium;
mod driver;
mod firefox;
mod pages;
mod tables;
mod tasks;

use serde_json::{Value, json};

use crate::reports::{HOSTILE, hostile_input};
use crate::support::Sandbox;
use chromium::Chromium;
use driver::Browser;
use firefox::Firefox;

const GANTT: &str = "document.querySelector('#gantt-chart .plot')";
const GANTT_AREA: &str = "#gantt-chart .area";

/// A desktop's window and a phone's.
const WIDTHS: [u32; 2] = [1200, 390];

/// Six that differ, of which a chart shows four at first. Three have long names that differ only in the middle.
const POLICIES: [&str; 6] = [
    "fcfs",
    "sjf",
    "first-fit",
    "easy:order=shortest,place=tightest,priority=false",
    "easy:order=arrival,place=tightest,priority=false",
    "easy:order=longest,place=tightest,priority=false",
];

const STUDY: &str = "
title = 'Queues'
seeds = 2
metrics = ['mean_wait', 'max_wait']
policies = ['fcfs', 'easy:order=shortest,place=tightest,priority=false']
[[workload]]
file = 'mixed.csv'
[[cluster]]
count = 1
cores = 8
[replay]
load = [0.5, 1.0]
";

fn inputs() -> Sandbox {
    let pairs: String = (0..24).map(|task| format!("task-{task},10,14691999B\n")).collect();
    let task = |n: usize| format!("t{n},{},{},{}\n", n * 20, 10 + (n * 37 % 23).pow(2), [1, 2, 1, 7, 3][n % 5]);
    Sandbox::new()
        .with("pairs.csv", format!("id,work,memory\n{pairs}"))
        .with("two.csv", "name,count,cores,memory\na-machine-with-a-long-name.in-a-rack.in-a-hall,2,1,1GiB\n")
        .with("mixed.csv", format!("id,submit,work,cores\n{}", (0..60).map(task).collect::<String>()))
        .with("one.csv", "name,cores\nm,8\n")
        .with("flow.csv", "id,work,parents\nfetch,10,\nleft,20,fetch\nright,30,fetch\nmerge,10,left;right\n")
        .with("study.toml", STUDY)
}

/// The check of accessibility is slow, so each browser makes it at one width.
fn reports_work_at_both_widths_and_by_keyboard(browser: &mut dyn Browser, axe_width: u32) {
    let (sandbox, axe) = (inputs(), pages::axe());
    // Opens the report of a command, and checks at each width what holds of every report, and then `more`.
    let mut check = |name: &str, command: &str, more: &dyn Fn(&mut dyn Browser, u32)| {
        sandbox.run(&format!("{command} --report {name}.html --export {name}")).ok();
        browser.set_width(WIDTHS[0]);
        browser.open(&sandbox.path(&format!("{name}.html")));
        for width in WIDTHS {
            println!("{name} at {width} px");
            browser.resize(width);
            pages::plots_get_most_of_the_width(browser, width);
            more(browser, width);
            if let Some(axe) = axe.as_ref().filter(|_| width == axe_width) {
                browser.resize(width);
                pages::axe_finds_nothing_serious(browser, axe);
            }
            browser.assert_no_faults();
        }
    };

    let simulate = format!("simulate {} -c two.csv -p fcfs", sandbox.path("pairs.csv").display());
    check("simulate", &simulate, &|browser, _| {
        pages::the_page_has_round_numbers_and_no_path(browser, &sandbox);
        tasks::a_task_is_found_by_its_id(browser);
        tasks::a_table_leads_to_its_tasks(browser, "#longest-waits");
        tasks::tips_name_the_task_under_a_mouse_or_a_finger(browser);
        tasks::keys_zoom_and_move_and_step_through_tasks(browser);
        pages::the_tab_key_reaches_every_control(browser);
    });

    let compare = format!("compare mixed.csv -c one.csv -p {}", POLICIES.join(" -p "));
    check("compare", &compare, &|browser, width| {
        let title = browser.texts("#gantt-chart option").remove(0);
        charts::the_pick_has_a_label_in_every_trade_off(browser, &sandbox, title.rsplit(' ').next().unwrap());
        charts::the_legend_keeps_the_zoom_and_zooming_out_shows_every_series(browser);
        charts::a_zoomed_logarithmic_axis_has_ticks(browser);
        charts::keys_step_through_points_and_series(browser);
        tables::a_saved_table_is_sorted_as_the_page_is(browser, &sandbox);
        tables::a_table_keeps_its_names_as_it_scrolls(browser, width);
        tasks::the_finder_works_in_the_chosen_policys_chart(browser);
        // The check at the second width ends at the first, and the other way round.
        charts::a_chart_hidden_during_a_resize_takes_the_new_width(browser, WIDTHS[0] + WIDTHS[1] - width);
    });

    check("workflow", "simulate flow.csv -c two.csv -p fcfs", &|browser, _| {
        tasks::the_graph_names_its_tasks_and_not_its_links(browser);
        tasks::a_table_leads_to_its_tasks(browser, "#the-chain-that-set-the-makespan");
    });
    check("sweep", "sweep study.toml", &|_, _| {});
}

#[test]
fn reports_work_in_chromium() {
    let Some(mut browser) = Chromium::start() else { return };
    reports_work_at_both_widths_and_by_keyboard(&mut *browser, WIDTHS[1]);
    hostile_names_are_shown_as_they_are(&mut *browser);
}

#[test]
fn reports_work_in_firefox() {
    let Some(mut browser) = Firefox::start() else { return };
    reports_work_at_both_widths_and_by_keyboard(&mut *browser, WIDTHS[0]);
    hostile_names_are_shown_as_they_are(&mut *browser);
}

/// The ends of the x axis and of the y axis.
fn ranges(browser: &mut dyn Browser, figure: &str) -> [[f64; 2]; 2] {
    browser.first(&format!("{figure} .plot"), "[it.layout.xaxis.range, it.layout.yaxis.range]")
}

fn tip(browser: &mut dyn Browser, figure: &str) -> Option<String> {
    browser.texts(&format!("{figure} .tip:not([hidden])")).pop()
}

/// Chooses each chart from its menu, and returns how many charts there are.
fn show_every_chart(browser: &mut dyn Browser) -> usize {
    let choose =
        "[...it.options].forEach((option) => { option.selected = true; it.dispatchEvent(new Event('change')); })";
    browser.each::<Value>(".choice > :first-child select", choose);
    browser.until("[...document.querySelectorAll('.plot')].every((plot) => plot.querySelector('.xtick'))");
    browser.get("document.querySelectorAll('.plot').length")
}

/// Drags over the middle fifth of the Gantt chart, and waits for it to be painted anew.
fn zoom_in(browser: &mut dyn Browser) {
    let whole = ranges(browser, "#gantt-chart")[0][1];
    browser.value(&format!("(window.before = {GANTT}.layout.images[0].source).length"));
    browser.drag(GANTT_AREA, [0.4, 0.1], [0.6, 0.9]);
    browser.until(&format!("{GANTT}.layout.images[0].source !== window.before"));
    let range = ranges(browser, "#gantt-chart")[0];
    assert!((range[0] / whole - 0.4).abs() < 0.01 && (range[1] / whole - 0.6).abs() < 0.01, "{range:?} of {whole}");
}

#[test]
fn a_report_opens_offline_and_sorts_and_zooms() {
    let Some(mut browser) = Chromium::start() else { return };
    let (browser, sandbox) = (&mut *browser, Sandbox::new());
    let mut results = sandbox.run("demo --json").json()["results"].as_array().unwrap().clone();
    sandbox.run("demo --report out.html --export out").ok();
    browser.open(&sandbox.path("out.html"));

    // The seventh column is the 95th-percentile wait, in minutes and hours, which must not sort as text.
    let policies = |results: &[Value]| results.iter().map(|run| run["policy"].clone()).collect::<Value>();
    let shown = "[...document.querySelectorAll('#policies td:nth-child(2)')].map((cell) => cell.textContent)";
    assert_eq!(browser.value(shown), policies(&results));
    for sign in [1.0, -1.0] {
        browser.click("#policies th:nth-child(7) button");
        let key = |run: &Value| sign * run["p95_wait"].as_f64().unwrap();
        results.sort_by(|a, b| key(a).total_cmp(&key(b)));
        assert_eq!(browser.value(shown), policies(&results));
    }

    zoom_in(browser);
    let exported = std::fs::read_dir(sandbox.path("out")).unwrap();
    let charts = exported.filter(|file| file.as_ref().unwrap().path().extension().unwrap() == "svg").count();
    assert_eq!(show_every_chart(browser), charts);
    browser.assert_no_faults();

    browser.value("new Promise((done) => Object.assign(new Image(), { onerror: done, src: 'missing.png' }))");
    assert!(!browser.faults().is_empty(), "a request of the page must count as a fault");
}

fn hostile_names_are_shown_as_they_are(browser: &mut dyn Browser) {
    let sandbox = hostile_input();
    sandbox.run("compare tasks.csv -c machines.csv -p fcfs -p sjf --report out.html --export out").ok();
    browser.set_width(WIDTHS[0]);
    browser.open(&sandbox.path("out.html"));
    // The first task runs on the first machine, at the top left.
    browser.hover(GANTT_AREA, [0.1, 0.2]);
    assert_eq!(tip(browser, "#gantt-chart").unwrap(), format!("{}\nwaited 0 s\nstarted at 0 s\nran 10 s", HOSTILE[0]));
    let lanes =
        browser.value("[...document.querySelectorAll('#gantt-chart .ytick text')].map((tick) => tick.textContent)");
    assert_eq!(lanes, json!(["<b>m</b>", "&lt;"]));
    let cells = browser.value("[...document.querySelectorAll('#longest-waits td')].map((cell) => cell.textContent)");
    assert!(cells.as_array().unwrap().contains(&json!(HOSTILE[2])), "{cells}");
    tasks::a_table_leads_to_its_tasks(browser, "#longest-waits");
    for name in ["longest-waits.tex", "longest-waits.md"] {
        browser.click(&format!("#longest-waits [data-save={}]", name.split_once('.').unwrap().1));
        assert_eq!(browser.saved(name), sandbox.read(&format!("out/{name}")));
    }
    browser.click("#gantt-chart [data-save=svg]");
    let picture = browser.saved("gantt-chart.svg");
    assert!(picture.contains("data:image/png") && picture.contains(">&lt;b&gt;m&lt;/b&gt;</text>"));

    show_every_chart(browser);
    assert_eq!(browser.value("document.querySelectorAll('img, b, [onerror], svg a').length"), 0);
    for file in std::fs::read_dir(sandbox.path("out")).unwrap().map(|file| file.unwrap().path()) {
        if file.extension().unwrap() == "svg" {
            let text = Value::from(std::fs::read_to_string(&file).unwrap());
            let odd =
                format!("new DOMParser().parseFromString({text}, 'image/svg+xml').querySelector('parsererror, b')");
            assert_eq!(browser.value(&format!("{odd}?.outerHTML")), Value::Null, "{file:?}");
        }
    }
    browser.assert_no_faults();
}

#[test]
fn the_report_of_a_million_tasks_is_small_and_usable() {
    // A thousand machines, each with a thousand tasks of 10 s in a row.
    let tasks: String = (0..1_000_000).map(|task| format!("task-{task},10\n")).collect();
    let sandbox = Sandbox::new()
        .with("tasks.csv", format!("id,work\n{tasks}"))
        .with("machines.csv", "name,count,cores\nm,1000,1\n");
    sandbox.run("simulate tasks.csv -c machines.csv -p fcfs --report out.html").ok();
    let page = sandbox.read("out.html");
    assert!(page.len() < 15_000_000, "{} bytes", page.len());
    assert!(page.contains("of 1,000,000 tasks, on 100 of the 1,000 machines"));

    let Some(mut browser) = Chromium::start() else { return };
    let browser = &mut *browser;
    browser.open(&sandbox.path("out.html"));
    zoom_in(browser);
    // The first machine runs every thousandth task.
    tasks::find(browser, "task-1000");
    browser.hover("#gantt-chart .outlines div", [0.5; 2]);
    assert_eq!(tip(browser, "#gantt-chart").unwrap(), "task-1000\nwaited 10 s\nstarted at 10 s\nran 10 s");
    browser.assert_no_faults();
}
