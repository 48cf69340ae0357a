//! Drives headless Chromium through its debugging pipe, which needs no port, no driver and no library.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::driver::{Browser, Pixel, program};
use crate::support::{PATIENCE, skip};

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --disable-smooth-scrolling --window-size=1200,900";

pub(super) struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    profile: TempDir,
}

impl Chromium {
    /// `None`, after saying that the test is skipped, if there is no Chromium.
    pub(super) fn start() -> Option<Box<dyn Browser>> {
        let Some(program) = program(&["chromium", "chromium-browser", "google-chrome"]) else {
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
        let mut browser = Self { process, messages, session: None, calls: 0, events: Vec::new(), profile };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.setDownloadBehavior", json!({ "behavior": "allow", "downloadPath": browser.downloads() }));
        browser.set_width(1200);
        Some(Box::new(browser))
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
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

    fn mouse(&mut self, kind: &str, [x, y]: Pixel, button: &str) {
        self.call(
            "Input.dispatchMouseEvent",
            json!({ "type": kind, "x": x, "y": y, "button": button, "clickCount": 1 }),
        );
    }
}

impl Browser for Chromium {
    fn navigate(&mut self, url: &str) {
        self.call("Page.navigate", json!({ "url": url }));
    }

    fn set_width(&mut self, width: u32) {
        let screen = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    fn value(&mut self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{expression:.400}: {reply}");
        reply["result"]["value"].take()
    }

    fn move_mouse(&mut self, to: Pixel) {
        self.mouse("mouseMoved", to, "none");
    }

    fn drag_mouse(&mut self, from: Pixel, to: Pixel) {
        for (kind, at) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
            self.mouse(kind, at, "left");
        }
    }

    fn touch(&mut self, [x, y]: Pixel) {
        for (kind, points) in [("touchStart", json!([{ "x": x, "y": y }])), ("touchEnd", json!([]))] {
            self.call("Input.dispatchTouchEvent", json!({ "type": kind, "touchPoints": points }));
        }
    }

    fn press(&mut self, keys: &[&str]) {
        for &key in keys {
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                "ArrowUp" => (38, ""),
                "ArrowRight" => (39, ""),
                "ArrowDown" => (40, ""),
                letter => (0, letter),
            };
            for kind in ["keyDown", "keyUp"] {
                let event = json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    fn downloads(&self) -> PathBuf {
        self.profile.path().join("saved")
    }

    /// Every exception, console message, and request for anything but the page and data within it.
    fn faults(&mut self) -> Vec<Value> {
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
        self.events.iter().filter(fault).cloned().collect()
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
