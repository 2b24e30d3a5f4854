//! Writes the host's journal in the background.

use trimtab_engine::Report;
use trimtab_kube::Driver;
use trimtab_loader::Loaded;

use crate::background::{Background, Load};
use crate::recorder::Recorder;

pub struct BackgroundRecorder(Background<Recorder>);

impl BackgroundRecorder {
    /// Records each decision of `driver`. Its plan waits for that, so that a crash leaves no write unexplained.
    pub fn start(recorder: Recorder, driver: &mut Driver) -> Self {
        let recorder = Background::start("the journal", recorder);
        let queue = recorder.queue().clone();
        driver.after_each_decision(move |decision| {
            let own = decision.clone();
            queue.record(Load::of(decision), move |recorder| recorder.decided(&own));
            queue.wait_for_backlog(&decision.input.module.name, 0);
        });
        Self(recorder)
    }

    /// As [`Recorder::keep`].
    pub fn keep<'a>(&self, modules: impl IntoIterator<Item = &'a Loaded>) {
        let modules = Vec::from_iter(modules.into_iter().cloned());
        self.0.queue().run(move |recorder| recorder.keep(&modules));
    }

    /// As [`Recorder::finished`].
    pub fn finished(&self, report: Report) {
        let queue = self.0.queue();
        let load = Load::of(&report.decision);
        queue.record(load, move |recorder| recorder.finished(&report));
        queue.flush();
    }
}
