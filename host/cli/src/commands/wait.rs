//! `trimtab wait`.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc;
use trimtab_engine::{Watch, WatchEvent};
use trimtab_kube::Signal;
use trimtab_model::RefusalKind;

use super::setup;
use crate::args::Wait;
use crate::waiting::{Standing, Waiter};
use crate::{Verdict, render};

/// A verdict can also change as time passes.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

pub fn run(args: &Wait) -> Result<Verdict> {
    setup::block_on(async {
        let (clusters, key) =
            setup::locate(&args.connection, &args.object, args.namespace.as_deref()).await?;
        let can_have_status = clusters.catalog().get(&key.kind).can_have_status();
        let mut watch = Watch::all(key.kind.clone(), &key.namespace);
        watch.name = key.name.clone();
        let (sender, mut events) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            clusters
                .follow(&watch, setup::WATCH_PERIOD, |event| {
                    drop(sender.send(event))
                })
                .await
        });

        let (mut waiter, mut last) = (
            Waiter::new(args.goal.clone(), args.generation, can_have_status),
            None::<String>,
        );
        let mut deadline = std::pin::pin!(tokio::time::sleep(args.timeout));
        let mut latest = None;
        let cause = loop {
            // Even with no time at all, the object is looked at once.
            let event = tokio::select! {
                biased;
                () = &mut deadline, if last.is_some() => {
                    let limit = SignedDuration::try_from(args.timeout).unwrap_or(SignedDuration::MAX);
                    break format!("timed out after {limit:#}: {}", last.unwrap_or_default());
                }
                Some(event) = events.recv() => event,
                () = tokio::time::sleep(LOOK_AGAIN), if latest.is_some() => match latest.take() {
                    Some(object) => Signal::Event(WatchEvent::Changed(object)),
                    None => continue,
                },
            };
            let standing = match event {
                Signal::Alive | Signal::Expired => continue,
                Signal::Event(event) => {
                    latest = match event {
                        WatchEvent::Listed(objects, _) => objects.into_iter().next(),
                        WatchEvent::Changed(object) => Some(object),
                        WatchEvent::Removed(_) => None,
                    };
                    waiter.judge(latest.as_ref(), Timestamp::now())
                }
                Signal::Failed(refusal) if refusal.kind == RefusalKind::Unavailable => {
                    latest = None;
                    Standing::Waiting(format!("the server does not answer: {refusal}"))
                }
                Signal::Failed(refusal) => bail!("cannot watch {key}: {refusal}"),
            };
            match standing {
                Standing::Waiting(why) if last.as_ref() == Some(&why) => {}
                Standing::Waiting(why) => tracing::info!("{key}: {}", last.insert(why)),
                Standing::Failed(cause) => break cause,
                Standing::Done(what) => {
                    let mut out = render::stdout();
                    writeln!(out, "{}", render::plain(format!("{key}: {what}")))?;
                    out.flush()?;
                    return Ok(Verdict::Done);
                }
            }
        };
        tracing::error!("{key}: {cause}");
        Ok(Verdict::Finding)
    })
}
