//! A real Chromium, through WebDriver.

use std::process::Command;

use serde_json::{Value, json};

use crate::{Host, Scratch, eventually, free_port, http, is_root, tool};

/// A browser with one window.
pub struct Browser {
    driver: String,
    session: String,
    _process: Host,
    _profile: Scratch,
}

impl Browser {
    /// Starts one, if Chromium and its driver are installed.
    pub fn start() -> Option<Self> {
        let ((chromium, program), port, profile) = (
            tool("chromium").zip(tool("chromedriver"))?,
            free_port(),
            Scratch::default(),
        );
        let (process, driver) = (
            Host::spawn(Command::new(program).arg(format!("--port={port}"))),
            format!("http://127.0.0.1:{port}"),
        );
        eventually("the driver answers", || {
            http(&format!("{driver}/status"), None).0 == 200
        });
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
        let mut args = Vec::from_iter(
            flags
                .split(' ')
                .map(String::from)
                .chain([format!("--user-data-dir={}", profile.path(""))]),
        );
        // Chromium does not start its sandbox for root.
        args.extend(is_root().then(|| "--no-sandbox".into()));
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"binary": chromium, "args": args}}}});
        let mut browser = Self {
            session: format!("{driver}/session"),
            driver,
            _process: process,
            _profile: profile,
        };
        let id = browser.call("", Some(wanted))["sessionId"].take();
        browser.session += &format!("/{}", id.as_str().expect("a session has an id"));
        Some(browser)
    }

    #[track_caller]
    fn call(&self, path: &str, body: Option<Value>) -> Value {
        let (status, text) = http(
            &format!("{}{path}", self.session),
            body.map(|body| body.to_string()).as_deref(),
        );
        assert_eq!(status, 200, "{path}: {text}");
        text.parse::<Value>().expect("the driver speaks JSON")["value"].take()
    }

    /// Opens a file.
    pub fn open(&self, path: &str) {
        self.call("/url", Some(json!({"url": format!("file://{path}")})));
    }

    fn find(&self, selector: &str) -> Vec<String> {
        let found = self.call(
            "/elements",
            Some(json!({"using": "css selector", "value": selector})),
        );
        let id = |element: &Value| Some(element.as_object()?.values().next()?.as_str()?.into());
        found
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(id)
            .collect()
    }

    /// The text that a person sees in each element that `selector` finds.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let text = |id: &String| {
            self.call(&format!("/element/{id}/text"), None)
                .as_str()
                .unwrap_or_default()
                .into()
        };
        self.find(selector).iter().map(text).collect()
    }

    /// Clicks the first element that `selector` finds.
    pub fn click(&self, selector: &str) {
        self.call(
            &format!("/element/{}/click", self.find(selector)[0]),
            Some(json!({})),
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        http(&format!("{}/shutdown", self.driver), None);
    }
}
