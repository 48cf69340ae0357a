//! Zooming, legends, labels and saved pictures, in the report of a comparison.

use serde_json::Value;

use super::driver::Browser;
use super::{POLICIES, ranges};
use crate::support::Sandbox;

const QUEUE: &str = "#queue-length";
const WAITS: &str = "#distribution-of-waits";

pub(super) fn the_legend_keeps_the_zoom_and_zooming_out_shows_every_series(browser: &mut dyn Browser) {
    let first = ranges(browser, QUEUE);
    browser.drag(&format!("{QUEUE} .area"), [0.2, 0.5], [0.6, 0.9]);
    let zoomed = ranges(browser, QUEUE);
    assert!(zoomed[0][0] > first[0][0] && zoomed[1][1] < first[1][1], "{zoomed:?} of {first:?}");

    // One of the two hidden policies is shown by the mouse, and the other by the keyboard.
    let hidden = format!("{QUEUE} .legend [aria-pressed=false]");
    let names = browser.texts(&hidden);
    assert_eq!(names.len(), 2);
    browser.click(&hidden);
    browser.keys_in(&hidden, &["Enter"]);
    assert_eq!(browser.texts(&hidden), [""; 0]);
    assert_eq!(browser.first::<usize>(&format!("{QUEUE} .plot"), "it.data.length"), POLICIES.len());
    assert_eq!(ranges(browser, QUEUE), zoomed);

    browser.click(&format!("{QUEUE} [data-key='0']"));
    let peak: f64 = browser.first(&format!("{QUEUE} .plot"), "Math.max(...it.data.flatMap((trace) => trace.y))");
    let top = ranges(browser, QUEUE)[1][1];
    assert!(first[1][1] < peak && peak <= top, "the longest queue is {peak}; the axis went from {first:?} to {top}");

    a_saved_picture_has_every_name_in_full(browser);
    for nth in 1..=names.len() {
        browser.click(&format!("{QUEUE} .legend button:nth-last-child({nth})"));
    }
    assert_eq!(ranges(browser, QUEUE), first);
}

fn a_saved_picture_has_every_name_in_full(browser: &mut dyn Browser) {
    browser.keys_in(&format!("{QUEUE} [data-save=svg]"), &["Enter"]);
    let picture = Value::from(browser.saved("queue-length.svg"));
    // It is laid out in the page for a moment, to be measured.
    let entries: Vec<(String, [f64; 4])> = browser.get(&format!(
        "(() => {{
            const picture = document.body.appendChild(new DOMParser().parseFromString({picture}, 'image/svg+xml').documentElement);
            const edge = picture.getBoundingClientRect();
            const entries = [...picture.querySelectorAll('.legend > g')].map((entry) => {{
                const box = entry.getBoundingClientRect();
                return [entry.textContent, [box.left - edge.left, box.top - edge.top, edge.right - box.right, edge.bottom - box.bottom]];
            }});
            picture.remove();
            return entries;
        }})()"
    ));
    assert!(entries.iter().all(|(_, margins)| margins.iter().all(|&margin| margin >= 0.0)), "{entries:?}");
    let (mut names, mut policies): (Vec<_>, _) = (entries.into_iter().map(|(name, _)| name).collect(), POLICIES);
    names.sort();
    policies.sort_unstable();
    assert_eq!(names, policies);
}

pub(super) fn a_zoomed_logarithmic_axis_has_ticks(browser: &mut dyn Browser) {
    let area = format!("{WAITS} .area");
    for _ in 0..4 {
        browser.keys_in(&area, &["+", "+"]);
        let mut ticks = browser.texts(&format!("{WAITS} .xtick text"));
        let count = ticks.len();
        ticks.dedup();
        let is_duration = |tick: &String| [" s", " min", " h"].iter().any(|unit| tick.ends_with(unit));
        assert!(count >= 2 && ticks.len() == count && ticks.iter().all(is_duration), "{ticks:?}");
    }
    browser.press(&["0"]);
}

pub(super) fn the_pick_has_a_label_in_every_trade_off(browser: &mut dyn Browser, sandbox: &Sandbox, pick: &str) {
    let place = ".choice:has([id*=-against-])";
    let charts: Vec<String> = browser.each(&format!("{place} figure"), "it.id");
    assert!(charts.len() > 2, "{charts:?}");
    browser.keys_in(&format!("{place} figure:not([hidden]) select"), &[]);
    for chart in &charts {
        assert_eq!(browser.first::<String>(&format!("{place} figure:not([hidden])"), "it.id"), *chart);
        let is_bold = "getComputedStyle(it).fontWeight === '700'";
        let fits = "it.getBoundingClientRect().left >= 0 && it.getBoundingClientRect().right <= innerWidth";
        let labels: Vec<(String, bool)> = browser
            .each(&format!("[id='{chart}'] .annotation-text"), &format!("[it.textContent, {is_bold} && {fits}]"));
        let bold: Vec<_> = labels.iter().filter(|(_, is_bold)| *is_bold).collect();
        // A narrow plot may cut the middle out of a name.
        assert!(bold.len() == 1 && pick.starts_with(bold[0].0.split([' ', ',', '…']).next().unwrap()), "{labels:?}");
        let file = sandbox.read(&format!("compare/{chart}.svg"));
        assert!(file.split_once("font-weight=\"bold\"").unwrap().1.lines().next().unwrap().contains(pick), "{chart}");
        browser.press(&["ArrowDown"]);
    }
    browser.press(&vec!["ArrowUp"; charts.len() - 1]);
}

pub(super) fn a_chart_hidden_during_a_resize_takes_the_new_width(browser: &mut dyn Browser, width: u32) {
    let drawn = format!("{WAITS} .main-svg");
    let before: f64 = browser.first(&drawn, "it.getBoundingClientRect().width");
    browser.keys_in(&format!("{WAITS} select"), &["ArrowDown"]);
    assert!(browser.first::<bool>(WAITS, "it.hidden"));
    browser.resize(width);
    browser.press(&["ArrowUp"]);
    let [after, room] = [&drawn, WAITS].map(|it| browser.first::<f64>(it, "it.getBoundingClientRect().width"));
    assert!(after != before && (after - room).abs() < 1.0, "{before} px became {after} px in {room} px");
}

pub(super) fn keys_step_through_points_and_series(browser: &mut dyn Browser) {
    let names = browser.texts(&format!("{QUEUE} .legend [aria-pressed=true]"));
    let mut tips = Vec::new();
    for key in ["n", "n", "s"] {
        browser.keys_in(&format!("{QUEUE} .area"), &[key]);
        tips.extend(browser.texts(&format!("{QUEUE} .tip:not([hidden])")));
    }
    let series: Vec<_> = tips.iter().map(|tip| tip.lines().next().unwrap()).collect();
    assert_eq!(series, [&names[0], &names[0], &names[1]]);
    assert_ne!(tips[0], tips[1]);
}
