//! A line on the terminal that shows that a long command is at work. Elsewhere it shows nothing.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::render;

/// It is cleared when it is dropped.
pub struct Spinner(ProgressBar);

impl Spinner {
    pub fn new(what: &str) -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix} {wide_msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new_spinner()
            .with_style(style)
            .with_prefix(render::plain(what));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self(bar)
    }

    pub fn say(&self, text: impl FnOnce() -> String) {
        if !self.0.is_hidden() {
            self.0.set_message(render::plain(text()));
        }
    }

    /// Counts one more of `things`.
    pub fn count(&self, things: &str) {
        self.0.inc(1);
        self.say(|| format!("{} {things}", self.0.position()));
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
