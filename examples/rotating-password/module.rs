//! Makes a password for each labelled ServiceAccount, once, and a new one each month.
//!
//! The module has no entropy and never sees the value that it asks for: the host fills it in.

use trimtab_sdk::jiff::tz::TimeZone;
use trimtab_sdk::jiff::{Timestamp, ToSpan};
use trimtab_sdk::names;
use trimtab_sdk::prelude::*;

const ALPHABET: &str = "abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789";
const MADE_AT: &str = "example.com/made-at";

fn secrets() -> Kind {
    Kind::new("v1", "Secret")
}

fn describe(_: &NoConfig) -> Result<Manifest> {
    let accounts = Access::to(Kind::new("v1", "ServiceAccount")).matching("example.com/password");
    Ok(Manifest::new()
        .reconciles(accounts)
        .uses([Access::to(secrets()).apply()]))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let account = cx.object();
    let target = secrets().named(
        account.namespace(),
        &names::object(&secrets(), &format!("{}-password", account.name())),
    );
    let body = json!({"metadata": {"annotations": {MADE_AT: cx.timestamp()}, "ownerReferences": [account.controller_reference()]}});
    let make = Action::apply(&target, body)
        .force()
        .bind_random("password", 32, ALPHABET);
    let Some(secret) = cx.get(&target) else {
        return Ok(Plan::new("it has no password yet").with(make));
    };
    if !secret.is_controlled_by(account) {
        return Ok(Plan::new(format!("{target} belongs to something else")));
    }
    let made_at: Timestamp = secret
        .annotation(MADE_AT)
        .and_then(|time| time.parse().ok())
        .unwrap_or_default();
    let due = made_at
        .to_zoned(TimeZone::UTC)
        .checked_add(1.month())?
        .timestamp();
    Ok(match due.duration_since(cx.now()).try_into() {
        Ok(wait) if due > cx.now() => {
            Plan::new(format!("its password is good until {due}")).requeue_after(wait)
        }
        // A stale read must not replace a password that was just made.
        _ => Plan::new("its password is a month old").with(make.if_unchanged(&secret)),
    })
}

trimtab_sdk::export!(describe, reconcile);

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use trimtab_sdk::fake::Fake;

    use super::*;

    #[test]
    fn a_password_lasts_a_month() {
        let mut cluster = Fake::new(describe, reconcile, json!({}));
        cluster.put(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a", "labels": {"example.com/password": ""}}}));
        let mut after = |days: u64| {
            cluster.advance(Duration::from_secs(days * 86_400));
            cluster.settle();
            cluster.all("Secret")[0]["data"]["password"].clone()
        };
        let first = after(0);
        assert_eq!(after(30), first);
        assert_ne!(after(1), first);
    }
}
