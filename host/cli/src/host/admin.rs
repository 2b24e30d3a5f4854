//! `/healthz`, `/readyz` and `/metrics`. None of them names an object.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::registry::Registry;

/// The host's loop turns many times a second. One that has not for this long is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(60);

struct State {
    at: Instant,
    sick: Option<String>,
    waiting: Option<&'static str>,
}

/// What the host's loop last said of itself.
#[derive(Clone)]
pub struct Health(Arc<Mutex<State>>);

impl Default for Health {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State {
            at: Instant::now(),
            sick: None,
            waiting: Some("it is starting"),
        })))
    }
}

impl Health {
    pub fn set(&self, sick: Option<String>, waiting: Option<&'static str>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = State {
            at: Instant::now(),
            sick,
            waiting,
        };
    }

    fn reply(&self, readiness: bool) -> (StatusCode, String) {
        let state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let stuck = (state.at.elapsed() > STUCK_AFTER).then_some("its loop is stuck");
        match stuck
            .or(state.sick.as_deref())
            .or(state.waiting.filter(|_| readiness))
        {
            None => (StatusCode::OK, "ok\n".into()),
            Some(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
        }
    }
}

pub async fn serve(address: SocketAddr, health: Health, registry: Registry) -> Result<()> {
    let listener = tokio::net::TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!(
        "serving /healthz, /readyz and /metrics on {}",
        listener.local_addr()?
    );
    let (ready, registry) = (health.clone(), Arc::new(registry));
    let metrics = move || {
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        std::future::ready((
            [(
                header::CONTENT_TYPE,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )],
            text,
        ))
    };
    let routes = Router::new()
        .route(
            "/healthz",
            get(move || std::future::ready(health.reply(false))),
        )
        .route(
            "/readyz",
            get(move || std::future::ready(ready.reply(true))),
        )
        .route("/metrics", get(metrics));
    tokio::spawn(async move { axum::serve(listener, routes).await });
    Ok(())
}
