//! Makes HTTP requests to one API server, and keeps its credentials fresh.

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::client::Body;
use kube::core::request;
use kube::{Client, Config};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::Instant;
use trimtab_model::{Refusal, RefusalKind};

use crate::response::{self, causes};
use crate::{Target, client, credentials};

/// A read is tried this many more times, after these pauses unless the server names its own.
const READ_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_times(4);
/// Requests that are refused together share one renewal.
const RENEWAL_PAUSE: Duration = Duration::from_secs(1);
/// Expired credentials that could not be renewed are tried again after this long.
const RENEWAL_RETRY: Duration = Duration::from_secs(10);
/// A little more than the 60 seconds after which the server gives up on a request itself.
const TIMEOUT: Duration = Duration::from_secs(65);

pub(crate) type Http = Result<http::Request<Vec<u8>>, request::Error>;

/// A successful response.
pub(crate) struct Success {
    pub text: String,
    pub warnings: Vec<String>,
}

/// Clones share their credentials, and renew them once for all.
#[derive(Clone)]
pub(crate) struct Connection {
    pub url: String,
    pub default_namespace: String,
    /// The user that each request impersonates.
    pub acts_as: Option<HeaderValue>,
    session: Arc<Mutex<Session>>,
}

/// What becomes of a kubeconfig's `as` and `as-groups`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Impersonation {
    AsConfigured,
    /// They are dropped. Its groups would otherwise be added to each user that a request acts as.
    ByRequest,
}

struct Session {
    target: Target,
    impersonation: Impersonation,
    client: Client,
    /// The token that the client sends, if it has one.
    token: Option<SecretString>,
    expires: Option<Timestamp>,
    last_renewal: Instant,
}

/// The settings of `target` with their credentials, and when those expire.
async fn load(
    target: &mut Target,
    impersonation: Impersonation,
) -> Result<(Config, Option<Timestamp>), String> {
    let mut config = target.load().await?;
    if impersonation == Impersonation::ByRequest {
        config.auth_info.impersonate = None;
        config.auth_info.impersonate_groups = None;
        config.auth_info.impersonate_uid = None;
        config.auth_info.impersonate_user_extra = None;
    }
    let resolve = move || {
        let expires = credentials::resolve(&mut config.auth_info)?;
        Ok((config, expires))
    };
    let resolved = tokio::task::spawn_blocking(resolve).await;
    resolved.map_err(|error| error.to_string())?
}

impl Session {
    /// Reads the kubeconfig again, and gets its credentials anew. If that fails, the old ones stay.
    async fn renew(&mut self, url: &str) {
        if self.last_renewal.elapsed() < RENEWAL_PAUSE {
            return;
        }
        if let Err(cause) = self.try_renew(url).await {
            tracing::warn!("cannot renew the credentials for {url}: {cause}");
            self.expires = self.expires.map(|_| Timestamp::now() + RENEWAL_RETRY);
        }
        self.last_renewal = Instant::now();
    }

    async fn try_renew(&mut self, url: &str) -> Result<(), String> {
        let (config, expires) = load(&mut self.target, self.impersonation).await?;
        if config.cluster_url != url {
            return Err("the kubeconfig now names another server".into());
        }

        // A token file mostly holds what it held, and then the open connections can stay.
        let token = config.auth_info.token.clone();
        let exposed =
            [&token, &self.token].map(|own| own.as_ref().map(ExposeSecret::expose_secret));
        if token.is_none() || exposed[0] != exposed[1] {
            self.client = client::build(config)?;
        }
        self.token = token;
        self.expires = expires;
        Ok(())
    }
}

/// A GET of `path`.
pub(crate) fn get(path: &str) -> Http {
    http::Request::get(path)
        .body(Vec::new())
        .map_err(request::Error::BuildRequest)
}

impl Connection {
    pub async fn new(target: &Target, impersonation: Impersonation) -> Result<Self, String> {
        let mut target = target.clone();
        let (config, expires) = load(&mut target, impersonation).await?;
        let session = Session {
            target,
            impersonation,
            token: config.auth_info.token.clone(),
            client: client::build(config.clone())?,
            expires,
            last_renewal: Instant::now(),
        };
        Ok(Self {
            url: config.cluster_url.to_string(),
            default_namespace: config.default_namespace,
            acts_as: None,
            session: Arc::new(Mutex::new(session)),
        })
    }

    /// Sends `http`, and reads the whole answer.
    pub async fn call(&self, http: Http) -> Result<Success, Refusal> {
        let (bytes, warnings) = self.call_into(http, Vec::new).await?;
        let text = response::text(&bytes).into_owned();
        Ok(Success { text, warnings })
    }

    /// Sends `http`, and gives what took the answer's body, with the warnings. A read is tried again while the
    /// server asks for patience, each time into a `new_sink`.
    pub async fn call_into<W: Write>(
        &self,
        http: Http,
        new_sink: impl Fn() -> W,
    ) -> Result<(W, Vec<String>), Refusal> {
        let request = http.map_err(invalid)?;
        let tries = async {
            let mut pauses = READ_BACKOFF.build();
            loop {
                let failure = match self.call_once(&request, new_sink()).await {
                    Ok(success) => return Ok(success),
                    Err(failure) => failure,
                };
                match pauses.next() {
                    Some(pause) if failure.is_passing && request.method() == Method::GET => {
                        tokio::time::sleep(failure.refusal.retry_after.unwrap_or(pause)).await;
                    }
                    _ => return Err(failure.refusal),
                }
            }
        };
        match tokio::time::timeout(TIMEOUT, tries).await {
            Ok(answer) => answer,
            Err(_) => Err(RefusalKind::Unavailable
                .because(format!("no answer in {} seconds", TIMEOUT.as_secs()))),
        }
    }

    async fn call_once<W: Write>(
        &self,
        request: &Request<Vec<u8>>,
        mut sink: W,
    ) -> Result<(W, Vec<String>), Failure> {
        let (head, mut body) = self.send(request).await?.into_parts();
        while let Some(frame) = body.frame().await {
            if let Some(bytes) = frame?.data_ref() {
                sink.write_all(bytes).expect("a sink is in memory");
            }
        }
        Ok((sink, response::warnings(&head.headers)))
    }

    /// Sends `http` once, and gives a successful response as soon as its head has come.
    pub async fn open(&self, http: Http) -> Result<Response<Body>, Refusal> {
        let sent = self.send(&http.map_err(invalid)?).await;
        sent.map_err(|failure| failure.refusal)
    }

    async fn send(&self, request: &Request<Vec<u8>>) -> Result<Response<Body>, Failure> {
        let copy = || {
            let mut copy = request.clone().map(Body::from);
            if let Some(user) = &self.acts_as {
                copy.headers_mut().insert("impersonate-user", user.clone());
            }
            copy
        };
        let mut response = self.client(false).await.send(copy()).await?;
        // A request that was not authenticated has done nothing, so even a write can go again.
        if response.status() == StatusCode::UNAUTHORIZED {
            response = self.client(true).await.send(copy()).await?;
        }
        if response.status().is_success() {
            return Ok(response);
        }

        let (head, body) = response.into_parts();
        Err(Failure {
            refusal: response::refusal(head.status, &head.headers, &read(body).await?),
            is_passing: matches!(head.status.as_u16(), 429 | 500 | 502..=504),
        })
    }

    async fn client(&self, was_refused: bool) -> Client {
        let mut session = self.session.lock().await;
        if was_refused || session.expires.is_some_and(|time| time <= Timestamp::now()) {
            session.renew(&self.url).await;
        }
        session.client.clone()
    }
}

struct Failure {
    refusal: Refusal,
    /// Whether another try may well succeed. A server that is not there is reported at once.
    is_passing: bool,
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        Self {
            is_passing: is_broken_connection(&error),
            refusal: RefusalKind::Unavailable.because(causes(&error)),
        }
    }
}

/// Whether a connection was open, and ended before the whole answer had come.
fn is_broken_connection(error: &(dyn Error + 'static)) -> bool {
    if let Some(error) = error.downcast_ref::<io::Error>() {
        let kinds = [
            ErrorKind::ConnectionReset,
            ErrorKind::ConnectionAborted,
            ErrorKind::BrokenPipe,
            ErrorKind::UnexpectedEof,
        ];
        // Its `source` would skip the error that it wraps.
        let wrapped = error.get_ref();
        return kinds.contains(&error.kind())
            || wrapped.is_some_and(|own| is_broken_connection(own));
    }
    let from_hyper = error.downcast_ref::<hyper::Error>();
    from_hyper.is_some_and(|own| own.is_incomplete_message() || own.is_canceled())
        || error.source().is_some_and(is_broken_connection)
}

fn invalid(error: request::Error) -> Refusal {
    RefusalKind::Invalid.because(error.to_string())
}

async fn read(body: Body) -> Result<String, Failure> {
    let bytes = body.collect_bytes().await?;
    Ok(response::text(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    /// How a read fails at a server that sends `answer` and closes. With none, nothing listens.
    async fn failure(answer: Option<&'static str>) -> Failure {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        if let Some(answer) = answer {
            tokio::spawn(async move {
                let (mut stream, _) = listener.accept().await.unwrap();
                assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
                stream.write_all(answer.as_bytes()).await.unwrap();
            });
        } else {
            drop(listener);
        }

        let client = client::build(Config::new(url.parse().unwrap())).unwrap();
        match client.send(get("/").unwrap().map(Body::from)).await {
            Ok(response) => read(response.into_body()).await.unwrap_err(),
            Err(error) => error.into(),
        }
    }

    #[tokio::test]
    async fn a_connection_that_breaks_is_worth_another_try_and_an_absent_server_is_not() {
        for (answer, is_passing) in [
            (Some(""), true),
            (Some("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"), true),
            (
                Some("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"),
                true,
            ),
            (Some("this is no HTTP\r\n\r\n"), false),
            (None, false),
        ] {
            let failure = failure(answer).await;
            assert_eq!(failure.is_passing, is_passing, "{}", failure.refusal);
        }
    }
}
