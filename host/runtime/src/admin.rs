//! Serves `/healthz`, `/readyz` and `/metrics`. None of them names an object.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::health::Health;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct Pages {
    health: Health,
    metrics: Registry,
}

/// Opens the port, and gives the future that serves it.
pub async fn listen(
    address: SocketAddr,
    health: Health,
    metrics: Registry,
) -> Result<impl Future<Output = ()>> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    let address = listener.local_addr()?;
    tracing::info!("serving /healthz, /readyz and /metrics on {address}");

    let routes = Router::new()
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
        .route("/metrics", get(open_metrics))
        .with_state(Arc::new(Pages { health, metrics }));
    Ok(async move {
        // It never ends: axum waits and tries again when it cannot accept.
        let _ = axum::serve(listener, routes).await;
    })
}

async fn healthz(State(pages): State<Arc<Pages>>) -> impl IntoResponse {
    probe_reply(pages.health.liveness())
}

async fn readyz(State(pages): State<Arc<Pages>>) -> impl IntoResponse {
    probe_reply(pages.health.readiness())
}

fn probe_reply(result: Result<(), String>) -> (StatusCode, String) {
    match result {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
    }
}

async fn open_metrics(State(pages): State<Arc<Pages>>) -> impl IntoResponse {
    let mut text = String::new();
    // Writing to a String cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &pages.metrics);
    ([(header::CONTENT_TYPE, OPEN_METRICS)], text)
}
