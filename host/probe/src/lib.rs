//! Makes the HTTP and TCP probes that live modules ask for.
//!
//! A probe sends no credential or cookie, uses no proxy, and opens a new connection each time.

use std::error::Error;
use std::sync::LazyLock;

use reqwest::header::LOCATION;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder};
use trimtab_engine::{Address, Observation, Probe};

const MAX_REDIRECTS: usize = 5;

/// Makes one try.
pub async fn run(probe: &Probe) -> Observation {
    let (address, timeout) = (&probe.check.address, probe.check.timeout);
    let attempt = async {
        if address.is_tcp() {
            connect(address).await
        } else {
            get(probe).await
        }
    };
    let result = tokio::time::timeout(timeout, attempt).await;
    result
        .unwrap_or_else(|_| Err(format!("no answer in {timeout:?}")))
        .unwrap_or_else(Observation::Failed)
}

async fn connect(address: &Address) -> Result<Observation, String> {
    let stream = tokio::net::TcpStream::connect(address.url().authority()).await;
    stream
        .map(|_| Observation::Connected)
        .map_err(|error| cause(&error))
}

async fn get(Probe { check, allowed, .. }: &Probe) -> Result<Observation, String> {
    let mut address = check.address.clone();
    for _ in 0..=MAX_REDIRECTS {
        let request = client(&address, check.ca.as_deref())?.get(address.url().clone());
        let mut reply = request.send().await.map_err(|error| cause(&error))?;
        let Some(location) = reply
            .headers()
            .get(LOCATION)
            .filter(|_| reply.status().is_redirection())
        else {
            let mut body = Vec::new();
            while body.len() <= Observation::MAX_BODY_BYTES
                && let Some(chunk) = reply.chunk().await.map_err(|error| cause(&error))?
            {
                body.extend_from_slice(&chunk);
            }
            return Ok(Observation::replied(reply.status().as_u16(), &body));
        };
        let next = address
            .url()
            .join(&String::from_utf8_lossy(location.as_bytes()));
        let next = next.map_err(|error| error.to_string()).and_then(|mut url| {
            // A login page's query is new each time, and would make each result a change.
            let whole = url.as_str().parse()?;
            url.set_query(None);
            allowed.check(&url.as_str().parse()?).map(|()| whole)
        });
        address = next.map_err(|cause| format!("a redirect is refused: {cause}"))?;
    }
    Err(format!("there are more than {MAX_REDIRECTS} redirects"))
}

fn client(address: &Address, ca: Option<&str>) -> Result<Client, String> {
    fn build(trust: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<Client, String> {
        // This fails only where the provider is installed already.
        #[allow(
            deprecated,
            reason = "kube uses ring too, and a process has one provider"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = Client::builder()
            .no_proxy()
            .redirect(Policy::none())
            .pool_max_idle_per_host(0);
        let builder = builder.user_agent(concat!("trimtab-probe/", env!("CARGO_PKG_VERSION")));
        trust(builder).build().map_err(|error| cause(&error))
    }
    /// Reading the system's certificates takes long, and plain HTTP must work where there are none.
    static SYSTEM: LazyLock<Result<Client, String>> = LazyLock::new(|| build(|builder| builder));
    match ca {
        _ if address.url().scheme() != "https" => build(|builder| builder.tls_certs_only([])),
        None => SYSTEM.clone(),
        Some(pem) => {
            let roots = Certificate::from_pem_bundle(pem.as_bytes())
                .ok()
                .filter(|roots| !roots.is_empty());
            let roots = roots.ok_or("the CA holds no PEM certificate")?;
            build(|builder| builder.tls_certs_only(roots))
        }
    }
}

/// The innermost cause, which is the one that says something.
fn cause(error: &(dyn Error + 'static)) -> String {
    let text = std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string();
    // An expired certificate's error goes on to tell the time, and would make each result a change.
    text.split(": verification time")
        .next()
        .unwrap_or_default()
        .to_owned()
}
