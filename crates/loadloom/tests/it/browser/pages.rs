//! What holds of every report.

use serde_json::Value;

use super::driver::Browser;
use crate::support::{Sandbox, skip};

/// The source of axe-core, which checks accessibility; or `None`, after saying that the check is skipped.
pub(super) fn axe() -> Option<String> {
    let path = std::env::var_os("LOADLOOM_AXE");
    if path.is_none() {
        skip("LOADLOOM_AXE, the path of axe-core's axe.min.js, to check accessibility");
    }
    Some(std::fs::read_to_string(path?).unwrap())
}

pub(super) fn axe_finds_nothing_serious(browser: &mut dyn Browser, axe: &str) {
    let script = format!("Object.assign(document.createElement('script'), {{ textContent: {} }})", Value::from(axe));
    browser.value(&format!("document.head.append({script})"));
    // The insides of plots are pictures, which are hidden from screen readers and would take most of the time.
    let (passed, faults): (usize, Vec<Value>) = browser.get(
        "window.axe.run({ exclude: ['.plot'] }, { preload: false, resultTypes: ['violations'] }).then(({ passes, violations }) => [
            passes.length,
            violations.filter(({ impact }) => ['serious', 'critical'].includes(impact))
                .map(({ id, nodes }) => [id, nodes[0].html, nodes[0].failureSummary]),
        ])",
    );
    assert!(passed > 10 && faults.is_empty(), "{faults:#?}");
}

pub(super) fn plots_get_most_of_the_width(browser: &mut dyn Browser, width: u32) {
    let (page, window): (u32, u32) = browser.get("[document.documentElement.scrollWidth, innerWidth]");
    assert!(page <= window && window == width, "the page takes {page} px of {window}");
    let plots: Vec<(String, f64)> = browser
        .each("figure:not([hidden]) .xlines-above", "[it.closest('figure').id, it.getBoundingClientRect().width]");
    assert!(!plots.is_empty() && plots.iter().all(|(_, plot)| *plot > 0.55 * f64::from(width)), "{plots:?}");
}

pub(super) fn the_tab_key_reaches_every_control(browser: &mut dyn Browser) {
    let controls: usize = browser.get(
        "(() => {
            const controls = [...document.querySelectorAll('button, select, input, .area, .scroll')].filter((it) => it.checkVisibility());
            window.unreached = new Set(controls);
            const reach = ({ target }) => getComputedStyle(target).outlineStyle !== 'none' && window.unreached.delete(target);
            controls.forEach((control) => control.addEventListener('keyup', reach));
            controls[0].focus();
            window.unreached.delete(controls[0]);
            return controls.length;
        })()",
    );
    browser.press(&vec!["Tab"; controls - 1]);
    assert_eq!(browser.get::<Vec<String>>("[...window.unreached].map((it) => it.outerHTML)"), [""; 0]);
}

pub(super) fn the_page_has_round_numbers_and_no_path(browser: &mut dyn Browser, sandbox: &Sandbox) {
    let [title, heading]: [String; 2] = browser.get("[document.title, document.querySelector('h1').textContent]");
    assert!(title == heading && title.contains("pairs.csv") && !title.contains('/'), "{title}");
    assert!(!sandbox.read("simulate.html").contains(sandbox.path("").to_str().unwrap()));
    // 14,691,999 bytes are 14.011382 MiB.
    let request = browser.texts("#longest-waits td:nth-child(2)").remove(0);
    assert!(request.contains("14.0 MiB") || request.contains("14 MiB"), "{request}");
    assert_eq!(browser.value(r"document.body.innerText.match(/[1-9]\d*\.\d{4,}/)"), Value::Null);
}
