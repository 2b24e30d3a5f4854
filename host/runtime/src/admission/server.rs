//! The webhook's HTTPS port.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use trimtab_admission::{Endpoint, TIMEOUT};

use super::reviews::Reviews;

/// Two objects of the 3 MiB that the server takes, with their managedFields.
const MAX_BODY_BYTES: usize = 16 << 20;
/// The server closes an idle connection after 90 seconds. If the host did so first, a request could be lost.
const IDLE_LIMIT: Duration = Duration::from_secs(120);

/// It serves until this is dropped.
pub struct Server {
    pub port: u16,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// Opens the port. A connection is closed at once while `tls` has no certificate.
    pub fn start(
        address: SocketAddr,
        tls: watch::Receiver<Option<TlsAcceptor>>,
        reviews: Reviews,
    ) -> Result<Self> {
        let listener = std::net::TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address}"))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        tracing::info!("serving admission reviews on {address}");

        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                let listener = TcpListener::from_std(listener).expect("it does not block");
                tokio::spawn(accept(listener, tls, reviews));
                let _ = stopped.await;
            });
            runtime.shutdown_background();
        });
        Ok(Self {
            port: address.port(),
            _stop: stop,
        })
    }
}

async fn accept(
    mut listener: TcpListener,
    tls: watch::Receiver<Option<TlsAcceptor>>,
    reviews: Reviews,
) {
    let routes = Router::new()
        .fallback(post(answer))
        .with_state(Arc::new(reviews));
    loop {
        // axum's `accept` waits and tries again after an error.
        let (stream, _) = Listener::accept(&mut listener).await;
        let acceptor = tls.borrow().clone();
        let routes = routes.clone();
        tokio::spawn(async move {
            if let Err(error) = serve(stream, acceptor, routes).await {
                tracing::debug!("a connection to the webhook has failed: {error:#}");
            }
        });
    }
}

async fn serve(stream: TcpStream, tls: Option<TlsAcceptor>, routes: Router) -> Result<()> {
    stream.set_nodelay(true)?;
    let tls = tls.context("there is no certificate yet")?;
    let stream = timeout(TIMEOUT, tls.accept(stream)).await??;
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_LIMIT)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .await?;
    Ok(())
}

/// With any answer but a review, the server follows the webhook's `failurePolicy`.
async fn answer(State(reviews): State<Arc<Reviews>>, request: Request) -> Response {
    let Some(endpoint) = Endpoint::of_path(request.uri().path()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let body = timeout(TIMEOUT, to_bytes(request.into_body(), MAX_BODY_BYTES)).await;
    let Ok(Ok(body)) = body else {
        let cause = format!("a review must come whole, and have at most {MAX_BODY_BYTES} bytes");
        return (StatusCode::BAD_REQUEST, cause).into_response();
    };
    match reviews.answer(endpoint, body).await {
        Ok(review) => (
            [(header::CONTENT_TYPE, "application/json")],
            review.to_string(),
        )
            .into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response(),
    }
}
