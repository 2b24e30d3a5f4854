//! What the restricted level of Pod Security adds to a Pod's creation, beside the same rules
//! as one ValidatingAdmissionPolicy, and beside a webhook that does nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use trimtab_model::{Object, Reply, Request, Verb};
use trimtab_testkit::{Host, Trimtab, eventually, example_document, free_port};

use crate::Size;
use crate::peers::Arena;
use crate::table::{Samples, Table};

/// Each is a namespace, in which only that way of admission is in force.
const WAYS: [&str; 6] = ["none", "plain", "telling", "native", "empty", "webhook"];
const CLIENTS: usize = 50;
const GROUP: &str = "admissionregistration.k8s.io/v1";

pub fn run(size: Size, table: &mut Table) {
    let Some(arena) = Arena::start() else { return };
    for namespace in WAYS {
        let metadata = json!({"name": "default", "namespace": namespace});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
        arena.create(namespace, [account].into_iter());
    }
    let spec = example_document("rules/pod-security/restricted.yaml")["spec"].take();
    add_merged_policy(&arena, "plain", &spec["config"]);
    add_merged_policy(&arena, "telling", &spec["config"]);
    add_empty_webhook(&arena);
    let host = start_host(&arena, &spec);
    for namespace in ["plain", "telling", "native", "webhook"] {
        let mut violator = pod(namespace);
        violator["spec"]["hostPID"] = true.into();
        eventually("it is enforced", || {
            let reply = arena
                .runtime
                .block_on(create(&arena, violator.clone(), true));
            reply.is_err_and(|own| own.message.contains("denied"))
        });
    }

    // A dry run is admitted like a create, and then neither stored nor judged again by the watch.
    for (what, is_dry_run) in [("a Pod's creation", false), ("its dry run", true)] {
        let mut medians: BTreeMap<_, Samples> = BTreeMap::new();
        let mut tails: BTreeMap<_, Samples> = BTreeMap::new();
        for round in 0..size.rounds {
            for way in WAYS.iter().cycle().skip(round).take(WAYS.len()) {
                let alone = times(&arena, way, size.of(400), 1, is_dry_run);
                medians.entry(*way).or_default().0.push(alone.median());
                let together = times(&arena, way, size.of(1000), CLIENTS, is_dry_run);
                tails
                    .entry(*way)
                    .or_default()
                    .0
                    .push(together.percentile(99));
            }
        }
        let added = |way: &str| {
            let rounds = medians[way].0.iter().zip(&medians["none"].0);
            Samples::from_iter(rounds.map(|(with, without)| with - without))
        };
        table.alone(&format!("With no policy, {what}"), "ms", &medians["none"]);
        table.alone(
            &format!("Its p99 with {CLIENTS} clients"),
            "ms",
            &tails["none"],
        );
        for (ours, theirs, other) in [
            ("native", "plain", "one policy with fixed messages"),
            ("native", "telling", "one policy with the same messages"),
            ("webhook", "empty", "an empty webhook"),
        ] {
            table.ratio(
                &format!("Added to {what}, {ours}"),
                "ms",
                &added(ours),
                (other, &added(theirs)),
            );
            table.ratio(
                &format!("Its p99 with {CLIENTS} clients"),
                "ms",
                &tails[ours],
                (other, &tails[theirs]),
            );
        }
    }

    for _ in 0..3 {
        let count = size.of(10_000);
        times(&arena, "webhook", count, CLIENTS, true);
        let memory = Samples(vec![host.memory("VmRSS") as f64 / 1024.0]);
        table.alone(
            &format!("The host's memory after {count} more reviews"),
            "MiB",
            &memory,
        );
    }
}

/// It meets each rule, so that each is evaluated.
fn pod(namespace: &str) -> Value {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("p{}", COUNT.fetch_add(1, Ordering::Relaxed));
    let container = |name| {
        let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        json!({"name": name, "image": "registry.example/web:1", "ports": [{"containerPort": 8080}], "securityContext": context})
    };
    let context = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    let spec =
        json!({"securityContext": context, "containers": [container("web"), container("proxy")]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

async fn create(arena: &Arena, object: Value, dry_run: bool) -> Reply {
    let key = Object::key_of("", &object).unwrap();
    let request = Request {
        dry_run,
        ..Request::new("bench", key, Verb::Create(object))
    };
    arena.clusters.send(&request).await
}

/// The milliseconds of each of `count` creations.
fn times(
    arena: &Arena,
    namespace: &str,
    count: usize,
    clients: usize,
    is_dry_run: bool,
) -> Samples {
    let timed = async |_| {
        let start = Instant::now();
        create(arena, pod(namespace), is_dry_run).await.unwrap();
        start.elapsed().as_secs_f64() * 1e3
    };
    let all = futures::stream::iter(0..count)
        .map(timed)
        .buffer_unordered(clients);
    Samples(arena.runtime.block_on(all.collect()))
}

fn only_in(namespace: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}})
}

fn pods() -> Value {
    json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE", "UPDATE"]}])
}

/// A rule's message, which has `${}` in it, as an expression.
fn message_expression(rule: &Value) -> String {
    let mut parts = Vec::new();
    let mut rest = rule["message"].as_str().unwrap();
    while let Some((text, after)) = rest.split_once("${") {
        let (expression, after) = after.split_once('}').unwrap();
        parts.extend([json!(text).to_string(), format!("string({expression})")]);
        rest = after;
    }
    parts.push(json!(rest).to_string());
    parts.join(" + ")
}

/// The policy's own expressions, with no templates, and no allowance for old violators. Only "telling" has its messages.
fn add_merged_policy(arena: &Arena, way: &str, config: &Value) {
    let validation = |rule: &Value| {
        let mut expression = rule["require"].as_str().unwrap().to_owned();
        let mut message = message_expression(rule);
        if let Some(items) = rule["forEach"].as_str() {
            message =
                format!("({items}).filter(item, !({expression})).map(item, {message}).join('; ')");
            expression = format!("({items}).all(item, {expression})");
        }
        let mut validation = json!({"expression": expression, "message": rule["name"]});
        if way == "telling" {
            validation["messageExpression"] = message.into();
        }
        validation
    };
    let spec = json!({
        "matchConstraints": {"resourceRules": pods(), "namespaceSelector": only_in(way)},
        "variables": config["variables"],
        "validations": Value::from_iter(config["rules"].as_array().unwrap().iter().map(validation)),
    });
    let binding = json!({"policyName": way, "validationActions": ["Deny"]});
    for (kind, spec) in [
        ("ValidatingAdmissionPolicy", spec),
        ("ValidatingAdmissionPolicyBinding", binding),
    ] {
        let object =
            json!({"apiVersion": GROUP, "kind": kind, "metadata": {"name": way}, "spec": spec});
        arena.plane.try_create("", &object).unwrap();
    }
}

/// It allows every request, with the HTTP and TLS libraries that the host has.
fn add_empty_webhook(arena: &Arena) {
    let file = |name| arena.plane.folder().join(name);
    let certificate = CertificateDer::from_pem_file(file("tls.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(file("tls.key")).unwrap();
    #[allow(deprecated, reason = "ring is the only provider in this build")]
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(
        config.with_single_cert(vec![certificate], key).unwrap(),
    ));

    let allow = async |request: hyper::Request<hyper::body::Incoming>| {
        let mut review: Value =
            serde_json::from_slice(&request.collect().await?.to_bytes()).unwrap();
        review["response"] = json!({"uid": review["request"].take()["uid"], "allowed": true});
        let response = hyper::Response::builder().header("content-type", "application/json");
        Ok::<_, hyper::Error>(response.body(review.to_string()).unwrap())
    };
    let listener = arena
        .runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    arena.runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            stream.set_nodelay(true).unwrap();
            let handshake = tls.accept(stream);
            tokio::spawn(async move {
                let stream = TokioIo::new(handshake.await.ok()?);
                let service = hyper::service::service_fn(allow);
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(stream, service)
                    .await
                    .ok()
            });
        }
    });

    let (_, authority) = arena.plane.endpoint();
    let webhook = json!({
        "name": "empty.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(authority)},
        "namespaceSelector": only_in("empty"),
        "rules": pods(),
    });
    let configuration = json!({"apiVersion": GROUP, "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "empty"}, "webhooks": [webhook]});
    arena.plane.try_create("", &configuration).unwrap();
}

fn start_host(arena: &Arena, spec: &Value) -> Host {
    let address = format!("127.0.0.1:{}", free_port());
    let mut run = Trimtab::new(["run", "--admission-listen", &address, "--admission-url"])
        .args([format!("https://{address}")])
        .args(["--kubeconfig"])
        .args([arena.plane.kubeconfig()]);
    for way in ["native", "webhook"] {
        let mut spec = spec.clone();
        spec["namespaces"] = json!([way]);
        if way == "webhook" {
            // Only the host has `sha256`, so this sends every rule to the webhook.
            spec["config"]["when"] = "true || sha256('') == ''".into();
        }
        let resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": {"name": way}, "spec": spec});
        run = run.args([
            "-m",
            &arena
                .scratch
                .file(&format!("{way}.json"), resource.to_string()),
        ]);
    }
    run.spawn()
}
