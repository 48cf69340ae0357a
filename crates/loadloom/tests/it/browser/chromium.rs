//! Drives headless Chromium through its debugging pipe, which needs no port, no driver and no library.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::skip;

/// Only a browser that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --window-size=1200,900";

pub(super) struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Chromium {
    /// Opens a report and waits for its charts; or `None`, after saying that the test is skipped.
    pub(super) fn open(report: &Path) -> Option<Self> {
        let mut browser = Self::start()?;
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({ "url": format!("file://{}", report.display()) }));
        browser.until("document.body?.dataset.drawn !== undefined");
        Some(browser)
    }

    fn start() -> Option<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let names = ["chromium", "chromium-browser", "google-chrome"];
        let mut places = std::env::split_paths(&path).flat_map(|folder| names.map(|name| folder.join(name)));
        let Some(program) = places.find(|place| place.is_file()) else {
            skip("Chromium");
            return None;
        };
        let profile = TempDir::new().unwrap();
        // A folder that we have just made is ours. Chromium refuses to run as root with its sandbox.
        let root = profile.path().metadata().unwrap().uid() == 0;
        // The pipe is descriptors 3 and 4, which a shell can set up without unsafe code.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#])
            .arg(program)
            .args(FLAGS.split_whitespace().chain(root.then_some("--no-sandbox")))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let frames = BufReader::new(process.stdout.take().unwrap()).split(0).map_while(Result::ok);
        std::thread::spawn(move || {
            frames.filter_map(|frame| serde_json::from_slice(&frame).ok()).try_for_each(|message| sender.send(message))
        });
        Some(Self { process, messages, session: None, calls: 0, events: Vec::new(), _profile: profile })
    }

    pub(super) fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({ "id": self.calls, "method": method, "params": params });
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).unwrap_or_else(|error| panic!("{method}: {error}"));
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            assert!(message["method"] != "Page.javascriptDialogOpening", "the page opened a dialog: {message}");
            self.events.push(message);
        }
    }

    /// The value of a JavaScript expression in the page.
    pub(super) fn value(&mut self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    pub(super) fn until(&mut self, condition: &str) {
        let began = std::time::Instant::now();
        while self.value(condition) != true {
            assert!(began.elapsed() < PATIENCE && self.faults().is_empty(), "{condition}: {:?}", self.faults());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Scrolls to an element, and gives the point at these fractions of its width and height.
    fn point(&mut self, selector: &str, [across, down]: [f64; 2]) -> Value {
        self.value(&format!(
            "{{ const element = document.querySelector('{selector}');
                element.scrollIntoView({{ block: 'center' }});
                const box = element.getBoundingClientRect();
                ({{ x: box.left + box.width * {across}, y: box.top + box.height * {down} }}) }}"
        ))
    }

    fn mouse(&mut self, kind: &str, at: &Value, button: &str) {
        let event = json!({ "type": kind, "x": at["x"], "y": at["y"], "button": button, "clickCount": 1 });
        self.call("Input.dispatchMouseEvent", event);
    }

    pub(super) fn hover(&mut self, selector: &str, at: [f64; 2]) {
        let at = self.point(selector, at);
        self.mouse("mouseMoved", &at, "none");
    }

    pub(super) fn drag(&mut self, selector: &str, from: [f64; 2], to: [f64; 2]) {
        let [from, to] = [from, to].map(|at| self.point(selector, at));
        for (kind, at) in [("mousePressed", &from), ("mouseMoved", &to), ("mouseReleased", &to)] {
            self.mouse(kind, at, "left");
        }
    }

    pub(super) fn click(&mut self, selector: &str) {
        self.drag(selector, [0.5; 2], [0.5; 2]);
    }

    /// Every exception, console message, and request for anything but the page and data within it.
    pub(super) fn faults(&self) -> Vec<&Value> {
        let fault = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" => true,
            "Log.entryAdded" => event["params"]["entry"]["level"] != "verbose",
            "Network.requestWillBeSent" => {
                let url = event["params"]["request"]["url"].as_str().unwrap_or_default();
                let page = event["params"]["type"] == "Document" && url.starts_with("file:");
                !(page || url.starts_with("data:") || url.starts_with("blob:"))
            }
            _ => false,
        };
        self.events.iter().filter(fault).collect()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Closing the pipe asks it to quit, which also ends its helper processes.
        drop(self.process.stdin.take());
        while self.messages.recv_timeout(Duration::from_secs(5)).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
