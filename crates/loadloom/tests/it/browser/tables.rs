//! Sorting, saving and scrolling the ranking of a comparison.

use super::driver::Browser;
use crate::support::Sandbox;

const NAMES: &str = "#policies td:nth-child(2)";

pub(super) fn a_saved_table_is_sorted_as_the_page_is(browser: &mut dyn Browser, sandbox: &Sandbox) {
    let saved = |browser: &mut dyn Browser, suffix: &str| {
        browser.keys_in(&format!("#policies [data-save={suffix}]"), &["Enter"]);
        [browser.saved(&format!("policies.{suffix}")), sandbox.read(&format!("compare/policies.{suffix}"))]
    };
    let ranked = browser.texts(NAMES);
    browser.keys_in("#policies th:nth-child(2) button", &["Enter"]);
    let sorted = browser.texts(NAMES);
    assert!(sorted != ranked && sorted.is_sorted(), "{sorted:?}");
    let [markdown, _] = saved(browser, "md");
    let names: Vec<_> =
        markdown.lines().skip(2).map(|row| row.split(" | ").nth(1).unwrap().replace('\\', "")).collect();
    assert_eq!(names, sorted);

    // Each row of each tabular begins with its rank.
    let ranks = browser.texts("#policies td:first-child");
    let [latex, _] = saved(browser, "tex");
    let firsts = latex.lines().filter_map(|line| Some(line.split_once(" & ")?.0));
    let written: Vec<_> = firsts.filter(|first| first.parse::<u32>().is_ok()).collect();
    assert!(!written.is_empty() && written.chunks(ranks.len()).all(|tabular| tabular == ranks), "{latex}");

    browser.click("#policies th:first-child button");
    assert_eq!(browser.texts(NAMES), ranked);
    for suffix in ["md", "tex"] {
        let [saved, exported] = saved(browser, suffix);
        assert_eq!(saved, exported);
    }
}

pub(super) fn a_table_keeps_its_names_as_it_scrolls(browser: &mut dyn Browser, width: u32) {
    let scroll = "#policies .scroll";
    // Whether it fits a wide window depends on the fonts.
    if width < 600 || browser.first(scroll, "it.scrollWidth > it.clientWidth") {
        browser.keys_in(scroll, &["ArrowRight"]);
        browser.until(&format!("document.querySelector('{scroll}').scrollLeft > 0"));
    }
    browser.first::<f64>(scroll, "(it.scrollLeft = it.scrollWidth)");
    let is_on_top =
        "document.elementFromPoint(it.getBoundingClientRect().left + 9, it.getBoundingClientRect().top + 9) === it";
    for cell in [NAMES, "#policies td:last-child"] {
        browser.first::<Option<()>>(scroll, "it.scrollIntoView({ block: 'center' }) && null");
        assert!(browser.first::<bool>(cell, is_on_top), "{cell} is covered, or out of the window");
    }
    assert!(browser.each(NAMES, "it.scrollWidth <= it.clientWidth").into_iter().all(|is_whole: bool| is_whole));
    browser.first::<f64>(scroll, "(it.scrollLeft = 0)");
}
