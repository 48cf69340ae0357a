//! Reports in a real browser.

mod chromium;

use serde_json::{Value, json};

use crate::reports::{HOSTILE, hostile_input};
use crate::support::Sandbox;
use chromium::Chromium;

const GANTT: &str = "document.querySelector('#gantt-chart .plot')";
const GANTT_AREA: &str = "#gantt-chart .nsewdrag";
const TIP: &str = "document.querySelector('.tip:not([hidden])')?.textContent";

fn open(sandbox: &Sandbox, command: &str) -> Option<Chromium> {
    sandbox.run(&format!("{command} --report out.html --export out")).ok();
    Chromium::open(&sandbox.path("out.html"))
}

/// Chooses each chart from its menu, and returns how many charts there are.
fn show_every_chart(browser: &mut Chromium) -> Value {
    browser.value(
        "for (const menu of document.querySelectorAll('.choice > :first-child select')) {
            for (const option of menu.options) { option.selected = true; menu.dispatchEvent(new Event('change')); }
        }",
    );
    browser.until("[...document.querySelectorAll('.plot')].every((plot) => plot.querySelector('.xtick'))");
    browser.value("document.querySelectorAll('.plot').length")
}

/// Drags over the middle fifth of the Gantt chart, and waits for it to be painted anew.
fn zoom_in(browser: &mut Chromium) {
    let whole = browser.value(&format!("window.before = {GANTT}.layout.images[0]; before.sizex")).as_f64().unwrap();
    browser.drag(GANTT_AREA, [0.4, 0.1], [0.6, 0.9]);
    browser.until(&format!("{GANTT}.layout.images[0].source !== before.source"));
    let range: [f64; 2] = serde_json::from_value(browser.value(&format!("{GANTT}.layout.xaxis.range"))).unwrap();
    assert!((range[0] / whole - 0.4).abs() < 0.01 && (range[1] / whole - 0.6).abs() < 0.01, "{range:?} of {whole}");
}

#[test]
fn a_report_opens_offline_and_sorts_and_zooms() {
    let sandbox = Sandbox::new();
    let Some(mut browser) = open(&sandbox, "demo") else { return };

    // The seventh column is the 95th-percentile wait, in minutes and hours, which must not sort as text.
    let mut results = sandbox.run("demo --json").json()["results"].as_array().unwrap().clone();
    let policies = |results: &[Value]| results.iter().map(|run| run["policy"].clone()).collect::<Value>();
    let shown = "[...document.querySelectorAll('#policies td:nth-child(2)')].map((cell) => cell.textContent)";
    assert_eq!(browser.value(shown), policies(&results));
    for sign in [1.0, -1.0] {
        browser.click("#policies th:nth-child(7) button");
        let key = |run: &Value| sign * run["p95_wait"].as_f64().unwrap();
        results.sort_by(|a, b| key(a).total_cmp(&key(b)));
        assert_eq!(browser.value(shown), policies(&results));
    }

    zoom_in(&mut browser);
    let exported = std::fs::read_dir(sandbox.path("out")).unwrap();
    let charts = exported.filter(|file| file.as_ref().unwrap().path().extension().unwrap() == "svg").count();
    assert_eq!(show_every_chart(&mut browser), charts);
    assert!(browser.faults().is_empty(), "{:?}", browser.faults());

    browser.value("new Promise((done) => Object.assign(new Image(), { onerror: done, src: 'missing.png' }))");
    assert!(!browser.faults().is_empty(), "a request of the page must count as a fault");
}

#[test]
fn the_buttons_save_what_the_command_exports() {
    let sandbox = hostile_input();
    let Some(mut browser) = open(&sandbox, "simulate tasks.csv -c machines.csv") else { return };
    browser.call("Page.setDownloadBehavior", json!({ "behavior": "allow", "downloadPath": sandbox.path("") }));
    for (figure, suffix) in [("longest-waits", "tex"), ("longest-waits", "md"), ("gantt-chart", "svg")] {
        browser.click(&format!("#{figure} [data-save={suffix}]"));
        let name = format!("{figure}.{suffix}");
        let arrived = |_| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            sandbox.path(&name).metadata().is_ok_and(|file| file.len() > 0)
        };
        assert!((0..1200).any(arrived), "{name} was not saved");
        match suffix {
            "svg" => assert!(sandbox.read(&name).contains("data:image/png")),
            _ => assert_eq!(sandbox.read(&name), sandbox.read(&format!("out/{name}"))),
        }
    }
    assert!(browser.faults().is_empty(), "{:?}", browser.faults());
}

#[test]
fn hostile_names_are_shown_as_they_are() {
    let sandbox = hostile_input();
    let Some(mut browser) = open(&sandbox, "compare tasks.csv -c machines.csv") else { return };
    // The first task runs on the first machine, at the top left.
    browser.hover(GANTT_AREA, [0.1, 0.2]);
    assert_eq!(browser.value(TIP), format!("{}\nwaited 0 s\nstarted at 0 s\nran 10 s", HOSTILE[0]));
    let lanes =
        browser.value("[...document.querySelectorAll('#gantt-chart .ytick text')].map((tick) => tick.textContent)");
    assert_eq!(lanes, json!(["<b>m</b>", "&lt;"]));
    let cells = browser.value("[...document.querySelectorAll('#longest-waits td')].map((cell) => cell.textContent)");
    assert!(cells.as_array().unwrap().contains(&json!(HOSTILE[2])), "{cells}");

    show_every_chart(&mut browser);
    assert_eq!(browser.value("document.querySelectorAll('img, b, [onerror], svg a').length"), 0);
    for file in std::fs::read_dir(sandbox.path("out")).unwrap().map(|file| file.unwrap().path()) {
        if file.extension().unwrap() == "svg" {
            let text = Value::from(std::fs::read_to_string(&file).unwrap());
            let odd =
                format!("new DOMParser().parseFromString({text}, 'image/svg+xml').querySelector('parsererror, b')");
            assert_eq!(browser.value(&format!("{odd}?.outerHTML")), Value::Null, "{file:?}");
        }
    }
    assert!(browser.faults().is_empty(), "{:?}", browser.faults());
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

    let Some(mut browser) = Chromium::open(&sandbox.path("out.html")) else { return };
    zoom_in(&mut browser);
    browser.value(&format!(
        "Plotly.relayout({GANTT}, {{ 'xaxis.range': [0, 0.5], 'yaxis.range': [1, 0] }}).then(() => 0)"
    ));
    // Half a minute of the first machine: the middle is its second task.
    browser.hover(GANTT_AREA, [0.5, 0.5]);
    assert_eq!(browser.value(TIP), "task-1000\nwaited 10 s\nstarted at 10 s\nran 10 s");
    assert!(browser.faults().is_empty(), "{:?}", browser.faults());
}
