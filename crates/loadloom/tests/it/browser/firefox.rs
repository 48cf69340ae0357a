//! Drives headless Firefox through Marionette, which is built in, on a local port that Firefox picks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::driver::{Browser, Pixel, program};
use crate::support::{PATIENCE, eventually, skip};

/// Lets the window be as narrow as a phone.
const WINDOW_STYLE: &str = ":root, #browser, #tabbrowser-tabbox { min-width: 0 !important; }
    #navigator-toolbox { display: none !important; }";

const WATCH_FOR_FAULTS: &str = "(window.faults = [], ['error', 'unhandledrejection', 'securitypolicyviolation'].forEach(
    (type) => addEventListener(type, (event) => faults.push(`${type}: ${event.message ?? event.reason ?? event.blockedURI}`))))";

pub(super) struct Firefox {
    stream: BufReader<TcpStream>,
    calls: u64,
    process: Process,
}

/// Ends even if the connection was never made.
struct Process {
    child: Child,
    profile: TempDir,
}

fn preferences(downloads: PathBuf) -> String {
    let preferences = json!({
        "marionette.port": 0,
        "toolkit.legacyUserProfileCustomizations.stylesheets": true,
        "browser.download.dir": downloads,
        "browser.download.folderList": 2,
        "browser.download.alwaysOpenPanel": false,
        "browser.download.viewableInternally.enabledTypes": "",
        "dom.w3c_touch_events.enabled": 1,
        "general.smoothScroll": false,
        // It is to ask nothing of any server.
        "network.dns.disabled": true,
        "network.captive-portal-service.enabled": false,
        "network.connectivity-service.enabled": false,
        "dom.push.connection.enabled": false,
        "browser.newtabpage.enabled": false,
        "browser.region.update.enabled": false,
        "app.normandy.enabled": false,
        "datareporting.policy.dataSubmissionEnabled": false,
    });
    preferences.as_object().unwrap().iter().map(|(name, value)| format!("user_pref({name:?}, {value});\n")).collect()
}

impl Firefox {
    /// `None`, after saying that the test is skipped, if there is no Firefox.
    pub(super) fn start() -> Option<Box<dyn Browser>> {
        let Some(program) = program(&["firefox-esr", "firefox"]) else {
            skip("Firefox");
            return None;
        };
        let profile = TempDir::new().unwrap();
        let folder = profile.path().to_owned();
        ["chrome", "saved"].iter().for_each(|name| std::fs::create_dir(folder.join(name)).unwrap());
        std::fs::write(folder.join("chrome/userChrome.css"), WINDOW_STYLE).unwrap();
        std::fs::write(folder.join("user.js"), preferences(folder.join("saved"))).unwrap();
        let mut command = Command::new(program);
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]).arg(&folder).env("HOME", &folder);
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut process = Process { child, profile };
        let port: u16 = eventually("Firefox's port", || {
            assert_eq!(process.child.try_wait().unwrap(), None, "Firefox ended");
            std::fs::read_to_string(folder.join("MarionetteActivePort")).ok()?.trim().parse().ok()
        });
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut browser = Self { stream: BufReader::new(stream), calls: 0, process };
        assert_eq!(browser.receive().unwrap()["marionetteProtocol"], 3);
        browser.call("WebDriver:NewSession", json!({ "timeouts": { "script": PATIENCE.as_millis() } }));
        browser.set_width(1200);
        Some(Box::new(browser))
    }

    /// A message is its length, a colon, and JSON.
    fn send(&mut self, command: &str, params: Value) -> std::io::Result<()> {
        self.calls += 1;
        let request = json!([0, self.calls, command, params]).to_string();
        self.stream.get_mut().write_all(format!("{}:{request}", request.len()).as_bytes())
    }

    fn receive(&mut self) -> Result<Value, Box<dyn std::error::Error>> {
        let mut length = Vec::new();
        self.stream.read_until(b':', &mut length)?;
        let mut message = vec![0; String::from_utf8(length)?.trim_end_matches(':').parse()?];
        self.stream.read_exact(&mut message)?;
        Ok(serde_json::from_slice(&message)?)
    }

    fn call(&mut self, command: &str, params: Value) -> Value {
        let asked = format!("{command} {:.400}", params.to_string());
        self.send(command, params).unwrap();
        let mut reply = self.receive().unwrap_or_else(|error| panic!("{asked}: {error}"));
        assert!(reply[2].is_null(), "{asked}: {}", reply[2]);
        reply[3].take()
    }

    fn point(&mut self, kind: &str, actions: &[Value]) {
        let source =
            json!({ "type": "pointer", "id": kind, "parameters": { "pointerType": kind }, "actions": actions });
        self.call("WebDriver:PerformActions", json!({ "actions": [source] }));
    }
}

fn move_to([x, y]: Pixel) -> Value {
    json!({ "type": "pointerMove", "x": x, "y": y, "duration": 0 })
}

fn button(action: &str) -> Value {
    json!({ "type": action, "button": 0 })
}

impl Browser for Firefox {
    fn navigate(&mut self, url: &str) {
        self.call("WebDriver:Navigate", json!({ "url": url }));
        self.value(WATCH_FOR_FAULTS);
    }

    fn set_width(&mut self, width: u32) {
        self.call("WebDriver:SetWindowRect", json!({ "width": width, "height": 768 }));
    }

    fn value(&mut self, expression: &str) -> Value {
        let params = json!({ "script": format!("return ({expression});"), "args": [] });
        self.call("WebDriver:ExecuteScript", params)["value"].take()
    }

    fn move_mouse(&mut self, to: Pixel) {
        self.point("mouse", &[move_to(to)]);
    }

    fn drag_mouse(&mut self, from: Pixel, to: Pixel) {
        self.point("mouse", &[move_to(from), button("pointerDown"), move_to(to), button("pointerUp")]);
    }

    fn touch(&mut self, at: Pixel) {
        self.point("touch", &[move_to(at), button("pointerDown"), button("pointerUp")]);
    }

    fn press(&mut self, keys: &[&str]) {
        let strokes = keys.iter().flat_map(|&key| {
            let value = match key {
                "Tab" => "\u{e004}",
                "Enter" => "\u{e006}",
                "ArrowUp" => "\u{e013}",
                "ArrowRight" => "\u{e014}",
                "ArrowDown" => "\u{e015}",
                letter => letter,
            };
            ["keyDown", "keyUp"].map(|action| json!({ "type": action, "value": value }))
        });
        let source = json!({ "type": "key", "id": "keys", "actions": strokes.collect::<Value>() });
        self.call("WebDriver:PerformActions", json!({ "actions": [source] }));
    }

    fn downloads(&self) -> PathBuf {
        self.process.profile.path().join("saved")
    }

    /// Every exception and refused request since the page was loaded.
    fn faults(&mut self) -> Vec<Value> {
        serde_json::from_value(self.value("window.faults")).unwrap()
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        // Quitting also ends its helper processes, which would write to the profile as it is removed.
        if self.send("Marionette:Quit", json!({ "flags": ["eForceQuit"] })).is_ok() && self.receive().is_ok() {
            for _ in 0..250 {
                if !matches!(self.process.child.try_wait(), Ok(None)) {
                    break;
                }
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
