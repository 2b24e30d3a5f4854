//! Lists and watches one stream of objects.
//!
//! kube's own watcher does not tell the resourceVersion of a list. The cache needs it to know whether
//! an object that the host has just written is missing from the list or merely newer (rule 5).

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::core::params::{ListParams, WatchParams};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::Instant;
use trimtab_engine::{Watch, WatchEvent};
use trimtab_model::{Object, Refusal, RefusalKind};

use crate::page::Page;
use crate::quota::Meter;
use crate::reader::KindReader;
use crate::response::causes;
use crate::watch_timeout::WatchTimeout;
use crate::{Clusters, Error, Quota};

const PAGE: u32 = 500;
/// How much longer than it should a watch may stay open, at most, before it counts as silent.
const GRACE: Duration = Duration::from_secs(15);
pub(crate) const GONE_SILENT: &str = "the watch has gone silent";
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The pauses between failed tries, before jitter.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(FIRST_PAUSE)
    .with_max_delay(LONGEST_PAUSE)
    .without_max_times();

/// What following a watch gives.
#[derive(Debug)]
pub enum Signal {
    /// A list or a change.
    Event(WatchEvent),
    /// The watch works.
    Alive,
    /// The server no longer has the history that the watch needs. A new list follows.
    Expired,
    /// A try failed. Another follows, and starts with a new list.
    Failed(Refusal),
}

/// How much of an object to deliver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// All of it.
    Whole,
    /// A [partial](Object::is_partial) object.
    Metadata,
    /// Nothing, unless it is removed.
    Nothing,
}

/// Is asked about each object while that is still partial.
pub type Filter = Arc<dyn Fn(&Object) -> Keep + Send + Sync>;

/// A watch, and what is kept of its objects.
struct Stream<'a> {
    watch: &'a Watch,
    reader: Arc<KindReader>,
    filter: Filter,
    /// Only a team's stream has one.
    meter: Option<Mutex<Meter>>,
}

impl Stream<'_> {
    fn with_meter<T>(&self, change: impl FnOnce(&mut Meter) -> T) -> Option<T> {
        let meter = self.meter.as_ref()?.lock();
        Some(change(&mut meter.unwrap_or_else(PoisonError::into_inner)))
    }

    /// Counts an object whose JSON has `size` bytes. Even a partial one may be fetched whole later.
    fn count(&self, object: &Object, size: usize) -> Result<(), Refusal> {
        self.with_meter(|meter| meter.add(object.key(), size))
            .unwrap_or(Ok(()))
    }

    /// The object, and whether to deliver it. One that cannot be read must not stop the stream (rule 1).
    fn object(&self, text: &str, is_listed: bool) -> Option<(Object, bool)> {
        let mut keep = Keep::Whole;
        let is_wanted = |partial: &Object| {
            keep = (self.filter)(partial);
            keep == Keep::Whole
        };
        let read = if is_listed {
            self.reader.plain.read_if(text, is_wanted)
        } else {
            self.reader.read_if(text, is_wanted)
        };
        let warn = |cause: &_| tracing::warn!("skipped one {}: {cause}", self.watch.kind);
        Some((read.inspect_err(warn).ok()?, keep != Keep::Nothing))
    }
}

fn keep_all() -> Filter {
    Arc::new(|_| Keep::Whole)
}

/// What one watch request leaves for the next.
struct Progress {
    /// The resourceVersion of the list, or of the last line since.
    version: String,
    /// When the server last sent anything, if it has accepted the request.
    last_heard: Option<Instant>,
    /// Whether the last request outlived its timeout. An accepted request then proves nothing, and only a line does.
    was_silent: bool,
    timeout: WatchTimeout,
}

/// The type of the event in `line`, and the text of its object.
fn split_line(line: &str) -> serde_json::Result<(&str, &str)> {
    #[derive(Deserialize)]
    struct Line<'a> {
        #[serde(rename = "type")]
        kind: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }

    // The server's own spelling needs no pass over the object.
    if let Some(rest) = line.strip_prefix(r#"{"type":""#)
        && let Some((kind, rest)) = rest.split_once('"')
        && let Some(rest) = rest.strip_prefix(r#","object":"#)
        && let Some(object) = rest.strip_suffix('}')
    {
        return Ok((kind, object));
    }
    let Line { kind, object } = serde_json::from_str(line)?;
    Ok((kind, object.get()))
}

/// The label and field selectors of `watch`.
fn selectors(watch: &Watch) -> (Option<String>, Option<String>) {
    let name = watch
        .name
        .replace('\\', r"\\")
        .replace(',', r"\,")
        .replace('=', r"\=");
    let mut fields = Vec::new();
    if !name.is_empty() {
        fields.push(format!("metadata.name={name}"));
    }
    for namespace in &watch.except {
        fields.push(format!("metadata.namespace!={namespace}"));
    }
    let unless_empty = |text: String| Some(text).filter(|text| !text.is_empty());
    (
        unless_empty(watch.selector.to_string()),
        unless_empty(fields.join(",")),
    )
}

fn garbled(error: serde_json::Error) -> Refusal {
    RefusalKind::Unavailable.because(format!("the reply cannot be read: {error}"))
}

impl Clusters {
    fn stream<'a>(&self, watch: &'a Watch, filter: Filter, quota: Option<Quota>) -> Stream<'a> {
        Stream {
            watch,
            reader: self.reader(&watch.kind),
            filter,
            meter: quota.map(|quota| Mutex::new(Meter::new(&quota))),
        }
    }

    /// A stream for a single list, whose objects are not cached.
    fn passing_stream<'a>(&self, watch: &'a Watch) -> Stream<'a> {
        let quota = self.quota().map(|quota| quota.apart());
        self.stream(watch, keep_all(), quota)
    }

    /// One page of the stream's objects, and the list's metadata.
    async fn page(
        &self,
        stream: &Stream<'_>,
        limit: u32,
        continue_token: Option<String>,
    ) -> Result<(Vec<Object>, Value), Refusal> {
        let watch = stream.watch;
        self.check_namespace(&watch.namespace)?;
        let (label_selector, field_selector) = selectors(watch);
        let params = ListParams {
            label_selector,
            field_selector,
            limit: Some(limit),
            continue_token,
            ..ListParams::default()
        };
        let request = self.collection(&watch.kind, &watch.namespace).list(&params);
        let over_quota = OnceLock::new();
        let read = |text: &str| {
            if over_quota.get().is_some() {
                return None;
            }
            let (object, is_kept) = stream.object(text, true)?;
            if let Err(refusal) = stream.count(&object, text.len()) {
                over_quota.get_or_init(|| refusal);
            }
            is_kept.then_some(object)
        };
        let new_page = || Page::new(read);
        let connection = self.connection(&watch.kind);
        let (page, _) = connection.call_into(request, new_page).await?;
        match over_quota.get() {
            Some(refusal) => Err(refusal.clone()),
            None => page.finish().map_err(garbled),
        }
    }

    /// Asks whether the host may list the stream at all.
    pub async fn try_list(&self, watch: &Watch) -> Result<(), Error> {
        self.page(&self.passing_stream(watch), 1, None)
            .await
            .map(drop)
            .map_err(|cause| Error::List {
                watch: watch.to_string(),
                cause,
            })
    }

    /// Everything in the stream now.
    pub async fn list(&self, watch: &Watch) -> Result<Vec<Object>, Error> {
        let stream = self.passing_stream(watch);
        let listed = self.list_with_version(&stream).await;
        listed
            .map(|(objects, _)| objects)
            .map_err(|cause| Error::List {
                watch: watch.to_string(),
                cause,
            })
    }

    async fn list_with_version(
        &self,
        stream: &Stream<'_>,
    ) -> Result<(Vec<Object>, String), Refusal> {
        let mut objects = Vec::new();
        let mut token = None;
        loop {
            let (page, metadata) = self.page(stream, PAGE, token).await?;
            objects.extend(page);
            token = metadata["continue"]
                .as_str()
                .filter(|token| !token.is_empty())
                .map(String::from);
            if token.is_none() {
                return Ok((
                    objects,
                    metadata["resourceVersion"]
                        .as_str()
                        .unwrap_or_default()
                        .to_owned(),
                ));
            }
        }
    }

    /// Feeds `deliver` for as long as it is polled. The server ends each request within `period`, so one
    /// that outlives it has gone silent.
    ///
    /// Any failure leads to a new list. Resuming would be cheaper, but a server that was away may have been
    /// restored from a backup, and would take the old resourceVersion without a word.
    pub async fn follow(&self, watch: &Watch, period: Duration, deliver: impl FnMut(Signal)) -> ! {
        self.follow_filtered(watch, period, keep_all(), deliver)
            .await
    }

    /// As [`Self::follow`], with only so much of each object as `filter` keeps.
    pub(crate) async fn follow_filtered(
        &self,
        watch: &Watch,
        period: Duration,
        filter: Filter,
        mut deliver: impl FnMut(Signal),
    ) -> ! {
        let stream = self.stream(watch, filter, self.quota());
        let mut pauses = BACKOFF.build();
        let mut progress = Progress {
            version: String::new(),
            last_heard: None,
            was_silent: false,
            timeout: WatchTimeout::new(period),
        };
        loop {
            stream.with_meter(Meter::begin_list);
            let listed = self.list_with_version(&stream).await;
            stream.with_meter(|meter| meter.end_list(listed.is_ok()));
            let refusal = match listed {
                Ok((objects, version)) => {
                    let event = WatchEvent::Listed(objects, version.parse().ok());
                    deliver(Signal::Event(event));
                    let since = Instant::now();
                    progress.version = version;
                    let refusal = self.watch_from(&stream, &mut progress, &mut deliver).await;
                    if !progress.was_silent && since.elapsed() > LONGEST_PAUSE {
                        pauses = BACKOFF.build();
                    }
                    refusal
                }
                Err(refusal) => refusal,
            };

            // backon's own jitter lengthens a pause, which would take it past the cap.
            let pause = pauses.next().unwrap_or(LONGEST_PAUSE);
            let jittered = pause.mul_f64(1.0 - fastrand::f64() / 4.0);
            let wait = jittered.max(refusal.retry_after.unwrap_or_default());
            if refusal.kind == RefusalKind::Conflict {
                deliver(Signal::Expired);
            } else {
                deliver(Signal::Failed(refusal));
            }
            tokio::time::sleep(wait).await;
        }
    }

    /// Makes one watch request after another, and says why it could not go on.
    async fn watch_from(
        &self,
        stream: &Stream<'_>,
        progress: &mut Progress,
        deliver: &mut impl FnMut(Signal),
    ) -> Refusal {
        loop {
            let start = Instant::now();
            let timeout = progress.timeout.get(start);
            let request = self.watch(stream, timeout, progress, deliver);
            let ended = tokio::time::timeout(timeout + timeout.min(GRACE), request).await;
            progress.was_silent = ended.is_err();

            let is_early = start.elapsed() < timeout.mul_f64(0.9);
            // A load balancer may also cut a quiet request just before the server would end it.
            let is_cut = is_early || matches!(ended, Ok(Err(_)));
            if let Some(last_heard) = progress.last_heard.take()
                && is_cut
            {
                let quiet = last_heard.elapsed().min(timeout);
                progress.timeout.handle_early_end(quiet, Instant::now());
            }
            match ended {
                Ok(Ok(())) => deliver(Signal::Alive),
                Ok(Err(refusal)) => return refusal,
                Err(_) => return RefusalKind::Unavailable.because(GONE_SILENT),
            }

            // A server that shuts down ends its watches in good order, and a gateway can hide its absence.
            if is_early && let Err(refusal) = self.check_not_behind(stream, &progress.version).await
            {
                return refusal;
            }
            tokio::time::sleep(FIRST_PAUSE / 10).await;
        }
    }

    async fn check_not_behind(&self, stream: &Stream<'_>, version: &str) -> Result<(), Refusal> {
        let (_, metadata) = self.page(stream, 1, None).await?;
        let present = metadata["resourceVersion"].as_str().unwrap_or_default();
        match (present.parse::<u64>(), version.parse::<u64>()) {
            (Ok(present), Ok(seen)) if present < seen => {
                Err(RefusalKind::Conflict.because("the store has gone backwards"))
            }
            _ => Ok(()),
        }
    }

    /// Follows one watch request to its end.
    async fn watch(
        &self,
        stream: &Stream<'_>,
        timeout: Duration,
        progress: &mut Progress,
        deliver: &mut impl FnMut(Signal),
    ) -> Result<(), Refusal> {
        let watch = stream.watch;
        let (label_selector, field_selector) = selectors(watch);
        let params = WatchParams {
            label_selector,
            field_selector,
            timeout: Some(timeout.as_secs() as u32),
            ..WatchParams::default()
        };
        let request = self
            .collection(&watch.kind, &watch.namespace)
            .watch(&params, &progress.version);
        let response = self.connection(&watch.kind).open(request).await?;
        let chunks = response.into_body().into_data_stream();
        let body = chunks.map_err(std::io::Error::other).into_async_read();
        progress.last_heard = Some(Instant::now());
        if !progress.was_silent {
            deliver(Signal::Alive);
        }

        let mut lines = std::pin::pin!(body.lines());
        while let Some(line) = lines.next().await {
            let line = line.map_err(|error| RefusalKind::Unavailable.because(causes(&error)))?;
            let (kind, text) = split_line(&line).map_err(garbled)?;
            progress.last_heard = Some(Instant::now());
            if std::mem::take(&mut progress.was_silent) {
                deliver(Signal::Alive);
            }

            match kind {
                "ERROR" => {
                    let status: Value = serde_json::from_str(text).map_err(garbled)?;
                    let kind = if status["code"] == 410 {
                        RefusalKind::Conflict
                    } else {
                        RefusalKind::Invalid
                    };
                    return Err(kind.because(status["message"].as_str().unwrap_or_default()));
                }
                "BOOKMARK" => {
                    let bookmark: Value = serde_json::from_str(text).map_err(garbled)?;
                    bookmark["metadata"]["resourceVersion"]
                        .as_str()
                        .unwrap_or_default()
                        .clone_into(&mut progress.version);
                }
                _ => {
                    let Some((object, is_kept)) = stream.object(text, false) else {
                        continue;
                    };
                    object.resource_version().clone_into(&mut progress.version);
                    if kind == "DELETED" {
                        stream.with_meter(|meter| meter.remove(object.key()));
                        deliver(Signal::Event(WatchEvent::Removed(object)));
                        continue;
                    }
                    stream.count(&object, text.len())?;
                    if is_kept {
                        deliver(Signal::Event(WatchEvent::Changed(object)));
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_however_it_is_spelt() {
        let object = r#"{"a":{"type":"x"}}"#;
        for line in [
            format!(r#"{{"type":"ADDED","object":{object}}}"#),
            format!(r#"{{"object": {object}, "type": "ADDED"}}"#),
        ] {
            assert_eq!(split_line(&line).unwrap(), ("ADDED", object));
        }
    }
}
