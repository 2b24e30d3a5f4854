//! `endpoint-health`, against servers that the tests start on loopback.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use trimtab_testkit::{Fate, Live, Server, World, condition, eventually};

use crate::workload::{self, operator};

fn module(live: &Live, url: &str, allowed: &[String], ca: Option<&str>) -> String {
    live.variant("endpoint-health", &|spec| {
        spec["config"] = json!({"operator": spec["config"]["operator"], "url": url, "ca": ca, "intervalSeconds": 1, "timeoutSeconds": 2});
        (spec["config"]["operator"]["name"], spec["probeTargets"]) = (json!(live.namespace()), json!(allowed));
    })
}

fn health(live: &Live) -> Value {
    condition(&live.get(&operator(live)), "EndpointAvailable").clone()
}

#[test]
fn only_the_health_condition_follows_the_target() {
    let Some(mut live) = Live::new() else { return };
    workload::set_up(&mut live);
    let up = Arc::new(AtomicBool::new(false));
    let server = Server::start({
        let up = up.clone();
        move |_| {
            if up.load(Ordering::Relaxed) {
                "200 OK\r\n\r\n".into()
            } else {
                String::new()
            }
        }
    });
    let prober = module(&live, &server.url("/healthz"), &[server.url("/")], None);
    let _host = live
        .trimtab(&[
            "run",
            "-m",
            &workload::module(&live, &|_| {}),
            "-m",
            &prober,
        ])
        .spawn();
    eventually("the operand converges, and its endpoint is down", || {
        live.progress(Fate::Succeed);
        condition(&live.get(&operator(&live)), "Progressing")["status"] == "False"
            && health(&live)["reason"] == "Unreachable"
    });
    let says = ["Available", "Degraded"]
        .map(|kind| condition(&live.get(&operator(&live)), kind)["status"].clone());
    assert_eq!(says, ["True", "False"]);

    up.store(true, Ordering::Relaxed);
    eventually("it is up", || health(&live)["status"] == "True");
    let tries = |more| {
        let wanted = server.paths().len() + more;
        eventually("it has probed again", || server.paths().len() >= wanted);
        live.writes()
    };
    assert_eq!(tries(1), tries(2));
}

#[test]
fn a_probe_stays_within_its_list_its_time_and_its_cap() {
    let Some(mut live) = Live::new() else { return };
    workload::set_up(&mut live);
    let unlisted = Server::start(|_| "200 OK\r\n\r\n".into());
    let elsewhere = unlisted.url("/");
    let server = Server::start(move |path| match path {
        "/ok/here" => "302 Found\r\nLocation: /ok\r\n\r\n".into(),
        "/ok/away" => format!("302 Found\r\nLocation: {elsewhere}\r\n\r\n"),
        "/ok/up" => "302 Found\r\nLocation: /admin\r\n\r\n".into(),
        "/ok/loop" => "302 Found\r\nLocation: /ok/loop\r\n\r\n".into(),
        // It promises far more than it sends, so only a client that stops at the cap has a reply.
        "/ok/large" => format!(
            "200 OK\r\nContent-Length: 99999999\r\n\r\n{}",
            "x".repeat(40_000)
        ),
        "/ok/slow" => loop {
            std::thread::park();
        },
        _ => "200 OK\r\n\r\n".into(),
    });
    let ((apiserver, ca), tcp) = (live.plane.endpoint(), format!("tcp://{}", server.address));
    let (allowed, secure) = (
        [server.url("/ok"), tcp.clone(), apiserver.clone()],
        format!("{apiserver}/readyz"),
    );
    for (url, ca, says) in [
        (server.url("/ok/here"), None, "answers"),
        (server.url("/ok/large"), None, "answers"),
        (tcp, None, "takes connections"),
        (secure.clone(), Some(ca.as_str()), "answers"),
        (secure, None, "cannot be reached"),
        (server.url("/ok/away"), None, "a redirect is refused"),
        (server.url("/ok/up"), None, "a redirect is refused"),
        (server.url("/ok/loop"), None, "more than 5 redirects"),
        (server.url("/ok/slow"), None, "no answer in 2s"),
        (
            unlisted.url("/"),
            None,
            "is not among the module's spec.probeTargets",
        ),
    ] {
        let module = module(&live, &url, &allowed, ca);
        live.trimtab(&["plan", "--live", "-m", &module])
            .run()
            .exits(0)
            .prints(says);
    }
    assert!(unlisted.paths().is_empty() && !server.paths().contains(&"/admin".into()));
    live.reconcile(&module(&live, &server.url("/ok"), &allowed, None));
    assert_eq!(
        health(&live)["status"],
        "True",
        "--once waits for the first result"
    );
}
