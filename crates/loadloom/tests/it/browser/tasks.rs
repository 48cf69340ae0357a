//! Finding tasks, and their tips.

use super::driver::Browser;
use super::{GANTT_AREA, ranges, tip};

const GANTT: &str = "#gantt-chart";
const FOUND: &str = "figure:not([hidden]) .finder [role=status]";

/// In the simulation, the tasks take 10 s and run in pairs.
fn tip_of(task: usize) -> String {
    let start = task / 2 * 10;
    format!("task-{task}\nwaited {start} s\nstarted at {start} s\nran 10 s")
}

pub(super) fn find(browser: &mut dyn Browser, id: &str) -> String {
    let input = "figure:not([hidden]) .finder input";
    browser.first::<String>(input, "(it.value = '')");
    browser.keys_in(input, &id.split_inclusive(|_| true).chain(["Enter"]).collect::<Vec<_>>());
    browser.texts(FOUND).remove(0)
}

pub(super) fn a_task_is_found_by_its_id(browser: &mut dyn Browser) {
    // The id is also the start of ten others.
    assert_eq!(find(browser, "task-1"), "Task task-1 waited 0 s, started at 0 s and ran 10 s.");
    assert_eq!(find(browser, "task-7"), "Task task-7 waited 30 s, started at 30 s and ran 10 s.");
    let [from, to] = ranges(browser, GANTT)[0];
    assert!(from <= 30.0 && to >= 40.0 && to - from < 60.0, "{from} to {to}");
    assert_eq!(tip(browser, GANTT), Some(tip_of(7)));
    // What lies under the outline is that task.
    browser.hover("#gantt-chart .outlines div", [0.5; 2]);
    assert_eq!(tip(browser, GANTT), Some(tip_of(7)));

    assert!(find(browser, "K-2").starts_with("Task task-2 "));
    browser.press(&["Enter"]);
    assert!(browser.texts(FOUND)[0].starts_with("Task task-20 ") && browser.texts(FOUND)[0].contains("2 of 5"));
    assert_eq!(find(browser, "nothing"), "No task “nothing” is among those drawn in this chart.");
    assert_eq!(browser.texts("#gantt-chart .outlines div").len(), 0);
    browser.keys_in(GANTT_AREA, &["0"]);
}

/// The first task of the table is followed by the mouse, and the second by the keyboard.
pub(super) fn a_table_leads_to_its_tasks(browser: &mut dyn Browser, table: &str) {
    let links = format!("{table} td.task button");
    let ids = browser.texts(&links);
    let other = ids.iter().position(|id| *id != ids[0]).unwrap();
    for nth in [0, other] {
        if nth == 0 {
            browser.click(&links);
        } else {
            browser.get::<Option<()>>(&format!("document.querySelectorAll('{links}')[{nth}].focus()"));
            browser.press(&["Enter"]);
        }
        assert!(browser.texts(FOUND)[0].starts_with(&format!("Task {} waited", ids[nth])), "{}", ids[nth]);
        let in_window = "it.getBoundingClientRect().top >= 0 && it.getBoundingClientRect().top < innerHeight";
        assert!(browser.first::<bool>(".area:focus .outlines div", in_window));
    }
    browser.press(&["0"]);
}

pub(super) fn tips_name_the_task_under_a_mouse_or_a_finger(browser: &mut dyn Browser) {
    // Each of the 12 pairs takes a twelfth of the width, and the first machine is at the top.
    browser.hover(GANTT_AREA, [2.5 / 12.0, 0.25]);
    assert_eq!(tip(browser, GANTT), Some(tip_of(4)));
    browser.hover("#gantt-chart figcaption", [0.5; 2]);
    browser.tap(GANTT_AREA, [10.5 / 12.0, 0.7]);
    assert_eq!(tip(browser, GANTT), Some(tip_of(21)));
    assert!(browser.first::<bool>("#gantt-chart .tip", "it.getBoundingClientRect().right <= innerWidth"));
}

pub(super) fn keys_zoom_and_move_and_step_through_tasks(browser: &mut dyn Browser) {
    find(browser, "nothing");
    // The run takes 120 s. A move is a quarter of the view.
    for (key, expected) in
        [("+", [30.0, 90.0]), ("ArrowRight", [45.0, 105.0]), ("-", [0.0, 120.0]), ("+", [30.0, 90.0])]
    {
        browser.keys_in(GANTT_AREA, &[key]);
        assert_eq!(ranges(browser, GANTT)[0].map(f64::round), expected, "{key}");
    }
    for (keys, task) in [(&["0", "n"][..], 0), (&["n", "n", "n"], 3), (&["p"], 2)] {
        browser.press(keys);
        assert_eq!(tip(browser, GANTT), Some(tip_of(task)));
        assert_eq!(browser.texts(".spoken[role=status]"), [tip_of(task)]);
    }
}

pub(super) fn the_finder_works_in_the_chosen_policys_chart(browser: &mut dyn Browser) {
    let under_the_pick = find(browser, "t59");
    browser.keys_in("#gantt-chart select", &["ArrowDown"; 3]);
    assert!(browser.first::<bool>(GANTT, "it.hidden"));
    let under_another = find(browser, "t59");
    assert!(under_another.starts_with("Task t59 waited") && under_another != under_the_pick, "{under_another}");
    a_table_leads_to_its_tasks(browser, "#longest-waits");
    assert!(browser.first::<bool>(GANTT, "it.hidden"));
    browser.keys_in("figure:not([hidden]):has(.finder) select", &["ArrowUp"; 3]);
}

pub(super) fn the_graph_names_its_tasks_and_not_its_links(browser: &mut dyn Browser) {
    let (graph, area) = ("#the-workflow", "#the-workflow .area");
    let name = |browser: &mut dyn Browser| {
        let tip = tip(browser, graph)?;
        assert!(!tip.contains("0."), "{tip} has a coordinate");
        tip.lines().next().map(str::to_owned)
    };
    // The three steps lie at a sixth, a half and five sixths of the width.
    browser.hover(area, [1.0 / 6.0, 0.5]);
    assert_eq!(name(browser).unwrap(), "fetch");
    browser.hover(area, [1.0 / 3.0, 0.375]);
    assert_eq!(name(browser), None);
    browser.hover("#the-workflow figcaption", [0.5; 2]);
    browser.tap(area, [5.0 / 6.0, 0.5]);
    assert_eq!(name(browser).unwrap(), "merge");
    let step = |_| {
        browser.keys_in(area, &["n"]);
        name(browser).unwrap()
    };
    let mut names: Vec<_> = (0..4).map(step).collect();
    names.sort();
    assert_eq!(names, ["fetch", "left", "merge", "right"]);
}
