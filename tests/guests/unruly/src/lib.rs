//! A module for the host's tests. It reconciles ConfigMaps, and does what each one's `data.act` says.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use trimtab_sdk::prelude::*;

const FINALIZER: &str = "unruly.test/hold";
static CALLS: AtomicU32 = AtomicU32::new(0);

fn kind(name: &str) -> Kind {
    Kind::new("v1", name)
}

fn describe(_: &NoConfig) -> Result<Manifest> {
    let maps = Access::to(kind("ConfigMap"))
        .create()
        .apply()
        .patch()
        .delete();
    Ok(Manifest::new()
        .reconciles(maps)
        .uses([Access::to(kind("Secret")).apply()])
        .fields(kind("Secret"), &["data"])
        .finalizer(FINALIZER)
        .resync(Duration::from_secs(1)))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let map = cx.object();
    let beside = |name: &str, object: &str| kind(name).named(map.namespace(), object);
    let set = |value: &str| Action::patch(map, json!({"data": {"result": value}}));
    // Every plan that must be refused starts with a write that would be fine alone.
    let mut plan = Plan::new("as asked");
    let first = plan.push(set("done"));
    Ok(match map["data"]["act"].as_str().unwrap_or_default() {
        "behave" => plan,
        "announce" => plan.with(Action::event(map, "Repaired", "it was undone")),
        "stamp" => Plan::new("stamping").with(set(&cx.now().to_string())),
        "peek" => {
            let secrets = cx
                .get(&beside("Secret", "source"))
                .into_iter()
                .chain(cx.list(&Query::all(kind("Secret"))));
            let fields = secrets
                .filter_map(|secret| Some(Vec::from_iter(secret.as_object()?.keys().cloned())));
            Plan::new(Vec::from_iter(fields.map(|names: Vec<_>| names.join(" "))).join("; "))
        }
        "echo" => Plan::new("echoing").with(set(map["data"]["value"].as_str().unwrap_or_default())),
        "fight" => {
            Plan::new("mine").with(Action::apply(map, json!({"data": {"result": "mine"}})).force())
        }
        "panic" => {
            (0..500).for_each(|line| eprintln!("noise that uses up the log's cap, line {line}"));
            panic!("the flux is {}", "too high")
        }
        "loop" => loop {
            black_box(());
        },
        "hog" => Plan::new(format!("{}", black_box(vec![1u8; 200 << 20]).len())),
        "recurse" => Plan::new(format!("{}", recurse(0))),
        "sleep" => {
            std::thread::sleep(Duration::from_secs(3600));
            plan
        }
        "random" => Plan::new(format!("{:?}", getrandom::u64())),
        "error" => return Err(Error::new("it cannot be done")),
        "get-outside" => Plan::new(format!("{:?}", cx.get(&beside("Pod", "p")))),
        "list-outside" => Plan::new(format!("{:?}", cx.list(&Query::all(kind("Pod"))))),
        "get-elsewhere" => {
            let secret = kind("Secret").named(map["data"]["value"].as_str(), "source");
            Plan::new(format!("{:?}", cx.get(&secret)))
        }
        "list-elsewhere" => {
            let namespace = map["data"]["value"].as_str().unwrap_or_default();
            Plan::new(format!(
                "{:?}",
                cx.list(&Query::all(kind("Secret")).in_namespace(namespace))
            ))
        }
        "other-namespace" => plan.with(Action::create(
            kind("ConfigMap").named(Some("kube-public"), "stray"),
            json!({}),
        )),
        "write-outside" => plan.with(Action::create(beside("Pod", "p"), json!({}))),
        "verb-outside" => plan.with(Action::delete(beside("Secret", "s"))),
        "other-name" => plan.with(Action::patch(map, json!({"metadata": {"name": "other"}}))),
        "read-on" => loop {
            cx.get(&map.into());
        },
        "read-widely" => {
            let names = (0..1500).map(|index| beside("ConfigMap", &format!("m{index}")));
            Plan::new(format!(
                "{}",
                names.filter_map(|name| cx.get(&name)).count()
            ))
        }
        "long-plan" => plan.with_all((0..2000).map(|_| set("x"))),
        "large-plan" => plan.with(set(&"x".repeat(2 << 20))),
        "bad-pointer" => plan.with(set("x").bind_uid(first, "/no/such/place")),
        "later-binding" => Plan::new("").with(set("x").bind_uid(first, "/data/result")),
        "bind" => {
            let mut plan = Plan::new("as asked");
            let made = plan.push(Action::apply(
                beside("ConfigMap", "made"),
                json!({"data": {"k": "v"}}),
            ));
            plan.with(set("").bind_uid(made, "/data/result"))
        }
        "look-around" => Plan::new(format!(
            "calls={} env={} file={} time={:?} hash={}",
            CALLS.fetch_add(1, Ordering::Relaxed),
            std::env::vars().count(),
            std::fs::read("/etc/hostname").is_ok(),
            SystemTime::UNIX_EPOCH
                .elapsed()
                .map(|since| since.as_secs())
                .ok(),
            RandomState::new().hash_one(1),
        )),
        "shout" => {
            println!("printed \u{1b}[31m");
            Plan::new("a reason\u{1b}[2J\nwith a second line")
                .with(set("\u{1b}]0;title\u{7}\u{9b}"))
        }
        "leak" => {
            let value = cx
                .get(&beside("Secret", "source"))
                .map(|secret| secret["data"]["password"].clone())
                .unwrap_or_default();
            cx.warn(&format!("the password is {value}"));
            let copy = Action::apply(
                beside("Secret", "copy"),
                json!({"data": {"password": value}, "stringData": {"pin": "007"}}),
            );
            Plan::new(format!("copying {value}"))
                .with(copy)
                .with(set(&value.to_string()))
        }
        "flip" => Plan::new("flipping").with(set(if map["data"]["result"] == "a" {
            "b"
        } else {
            "a"
        })),
        "later" if cx.now().as_second() % 3600 < 60 => {
            Plan::new("too early").requeue_after(Duration::from_secs(60))
        }
        "later" => plan,
        "hold" if cx.standing() == Standing::Active => {
            let note = Action::apply(beside("ConfigMap", "note"), json!({}));
            Plan::new("holding")
                .with(Action::add_finalizer(map, FINALIZER))
                .with(note)
        }
        "hold" => {
            let release = [
                Action::delete(beside("ConfigMap", "note")),
                Action::remove_finalizer(map, FINALIZER),
            ];
            Plan::new(format!("{:?}", cx.standing())).with_all(release)
        }
        _ => Plan::new("nothing asked"),
    })
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) {
        black_box(recurse(depth + 1)) + 1
    } else {
        depth
    }
}

trimtab_sdk::export!(describe, reconcile);
