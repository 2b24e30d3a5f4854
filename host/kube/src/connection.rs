//! Makes HTTP requests to one API server.

use std::time::Duration;

use http::Response;
use kube::Client;
use kube::client::Body;
use kube::core::request;
use trimtab_model::{Refusal, RefusalKind};

use crate::response::{self, causes};

/// A little more than the 60 seconds after which the server gives up on a request itself.
const TIMEOUT: Duration = Duration::from_secs(65);

pub(crate) type Http = Result<http::Request<Vec<u8>>, request::Error>;

/// A successful response.
pub(crate) struct Success {
    pub text: String,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Connection {
    pub client: Client,
    pub url: String,
}

/// A GET of `path`.
pub(crate) fn get(path: &str) -> Http {
    http::Request::get(path)
        .body(Vec::new())
        .map_err(request::Error::BuildRequest)
}

impl Connection {
    /// Sends `http`, and reads the whole answer.
    pub async fn call(&self, http: Http) -> Result<Success, Refusal> {
        let whole = async {
            let (head, body) = self.open(http).await?.into_parts();
            Ok(Success {
                text: read(body).await?,
                warnings: response::warnings(&head.headers),
            })
        };
        match tokio::time::timeout(TIMEOUT, whole).await {
            Ok(answer) => answer,
            Err(_) => Err(RefusalKind::Unavailable
                .because(format!("no answer in {} seconds", TIMEOUT.as_secs()))),
        }
    }

    /// Sends `http`, and gives a successful response as soon as its head has come.
    pub async fn open(&self, http: Http) -> Result<Response<Body>, Refusal> {
        let http = http.map_err(|error| RefusalKind::Invalid.because(error.to_string()))?;
        let response = self
            .client
            .send(http.map(Body::from))
            .await
            .map_err(unavailable)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        Err(response::refusal(
            head.status,
            &head.headers,
            &read(body).await?,
        ))
    }
}

async fn read(body: Body) -> Result<String, Refusal> {
    let bytes = body.collect_bytes().await.map_err(unavailable)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn unavailable(error: kube::Error) -> Refusal {
    RefusalKind::Unavailable.because(causes(&error))
}
