//! What the tests can do in any browser. All input is real: the browser makes the events, not a script in the page.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::eventually;

/// Pixels from the left and the top of the window.
pub(super) type Pixel = [f64; 2];

/// The first of these programs that is on the path.
pub(super) fn program(names: &[&str]) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&path).flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    places.find(|place| place.is_file())
}

pub(super) trait Browser {
    fn navigate(&mut self, url: &str);

    /// Asks for a window whose page is this wide.
    fn set_width(&mut self, width: u32);

    /// The value of a JavaScript expression in the page, or of the promise that it gives.
    fn value(&mut self, expression: &str) -> Value;

    fn move_mouse(&mut self, to: Pixel);

    /// Presses the mouse's button at one pixel, and lets go at another.
    fn drag_mouse(&mut self, from: Pixel, to: Pixel);

    fn touch(&mut self, at: Pixel);

    /// Presses and releases keys, which have the names of `KeyboardEvent.key`.
    fn press(&mut self, keys: &[&str]);

    /// The folder into which it saves files.
    fn downloads(&self) -> PathBuf;

    /// What went wrong in the page.
    fn faults(&mut self) -> Vec<Value>;
}

impl dyn Browser + '_ {
    /// Opens a report and waits for its charts.
    pub(super) fn open(&mut self, report: &Path) {
        self.navigate(&format!("file://{}", report.display()));
        let name = Value::from(report.file_name().unwrap().to_str());
        self.until(&format!("location.href.endsWith({name}) && document.body?.dataset.drawn !== undefined"));
    }

    pub(super) fn resize(&mut self, width: u32) {
        self.set_width(width);
        self.until(&format!(
            "innerWidth === {width} && [...document.querySelectorAll('figure:not([hidden]) .plot')]
                .every((plot) => plot.layout.width === plot.clientWidth)"
        ));
        // Tables are fitted in the frame after the one that changes their width.
        self.value("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(0))))");
    }

    pub(super) fn get<T: DeserializeOwned>(&mut self, expression: &str) -> T {
        let value = self.value(expression);
        T::deserialize(&value).unwrap_or_else(|error| panic!("{expression} is {value}: {error}"))
    }

    /// The value of `expression` for each element `it` that the selector finds.
    pub(super) fn each<T: DeserializeOwned>(&mut self, selector: &str, expression: &str) -> Vec<T> {
        self.get(&format!("[...document.querySelectorAll({})].map((it) => {expression})", Value::from(selector)))
    }

    /// The value of `expression` for the first element `it` that the selector finds.
    pub(super) fn first<T: DeserializeOwned>(&mut self, selector: &str, expression: &str) -> T {
        self.get(&format!("((it) => {expression})(document.querySelector({}))", Value::from(selector)))
    }

    pub(super) fn texts(&mut self, selector: &str) -> Vec<String> {
        self.each(selector, "it.textContent")
    }

    pub(super) fn until(&mut self, condition: &str) {
        eventually(condition, || {
            self.assert_no_faults();
            (self.value(condition) == true).then_some(())
        });
    }

    pub(super) fn assert_no_faults(&mut self) {
        assert_eq!(self.faults(), Vec::<Value>::new());
    }

    /// Scrolls to an element, and gives the pixel at these fractions of its width and height.
    pub(super) fn pixel(&mut self, selector: &str, [across, down]: [f64; 2]) -> Pixel {
        let edges = "(it.scrollIntoView({ block: 'center' }), ['x', 'y', 'width', 'height'].map((key) => it.getBoundingClientRect()[key]))";
        let [left, top, width, height]: [f64; 4] = self.first(selector, edges);
        [(left + width * across).round(), (top + height * down).round()]
    }

    pub(super) fn hover(&mut self, selector: &str, at: [f64; 2]) {
        let at = self.pixel(selector, at);
        self.move_mouse(at);
    }

    pub(super) fn drag(&mut self, selector: &str, from: [f64; 2], to: [f64; 2]) {
        let [from, to] = [from, to].map(|at| self.pixel(selector, at));
        self.drag_mouse(from, to);
    }

    pub(super) fn click(&mut self, selector: &str) {
        let at = self.pixel(selector, [0.5; 2]);
        self.drag_mouse(at, at);
    }

    pub(super) fn tap(&mut self, selector: &str, at: [f64; 2]) {
        let at = self.pixel(selector, at);
        self.touch(at);
    }

    /// Gives an element the focus, and presses keys. That the Tab key reaches it is a test of its own.
    pub(super) fn keys_in(&mut self, selector: &str, keys: &[&str]) {
        assert!(self.first::<bool>(selector, "(it.focus(), document.activeElement === it)"), "{selector}");
        self.press(keys);
    }

    /// Waits for a file that is being saved, and takes it away.
    pub(super) fn saved(&mut self, name: &str) -> String {
        let path = self.downloads().join(name);
        let text = eventually(name, || std::fs::read_to_string(&path).ok().filter(|text| !text.is_empty()));
        std::fs::remove_file(path).unwrap();
        text
    }
}
