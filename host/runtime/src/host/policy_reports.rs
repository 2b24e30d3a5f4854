//! Hands the modules' violations to the reporter.

use jiff::Timestamp;

use super::{Done, Host};
use crate::policy_reports::{Findings, Reporter};

impl Host {
    /// Starts to write the reports, unless that is still under way. A single run writes them as it ends.
    pub(super) fn start_policy_reports(&mut self) {
        if self.config.once {
            return;
        }
        let Some(mut reporter) = self.reporter.take() else {
            return;
        };
        let findings = self.findings(&reporter);
        let share = self.replica.share();
        self.tasks.spawn(async move {
            reporter.write(findings, &share).await;
            Done::PolicyReports(reporter)
        });
    }

    pub(super) async fn finish_policy_reports(&mut self) {
        if let Some(mut reporter) = self.reporter.take() {
            let findings = self.findings(&reporter);
            reporter.write(findings, &self.replica.share()).await;
        }
    }

    /// A module counts once each of its objects has had a decision. Else a restart would empty its reports.
    fn findings(&self, reporter: &Reporter) -> Vec<Findings> {
        let mut all = Vec::new();
        for (name, state) in &self.modules {
            if let Some(module) = &state.in_engine
                && reporter.follows(module)
                && let Some(stats) = self.engine().stats(name, Timestamp::now())
                && stats.filled
                && stats.undecided == 0
            {
                all.push(Findings::of(module, state.resource(), &self.driver));
            }
        }
        all
    }
}
