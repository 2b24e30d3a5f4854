//! Logs in to a registry that has a token service.
//!
//! oci-client can too, but it knows no refresh token, and takes a token service that is down for a wrong password.

use http::StatusCode;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use oci_client::secrets::RegistryAuth;
use serde_json::Value;
use url::form_urlencoded;

use crate::credentials::Credential;
use crate::{Authorities, CONNECT_TIMEOUT, Error, READ_TIMEOUT, USER_AGENT, innermost_cause};

/// Where a registry sends its clients for a token.
struct Challenge {
    realm: String,
    service: String,
}

/// What to send to the registry at `base_url`, for a `scope` such as `repository:a/b:pull`.
pub(crate) async fn log_in(
    base_url: &str,
    scope: &str,
    credential: Credential,
    authorities: &Authorities,
) -> Result<RegistryAuth, Error> {
    if let Credential::AccessToken(token) = credential {
        return bearer(token);
    }
    let client = reqwest::Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(READ_TIMEOUT)
        .user_agent(USER_AGENT)
        .tls_certs_merge(authorities.for_reqwest().map_err(unavailable)?)
        .build()
        .map_err(unavailable)?;
    let greeting = client.get(format!("{base_url}/v2/")).send().await;
    let Some(challenge) = challenge(&greeting.map_err(unavailable)?) else {
        return Ok(match credential {
            Credential::Password(user, password) => RegistryAuth::Basic(user, password),
            _ => RegistryAuth::Anonymous,
        });
    };

    let parameters = [("service", challenge.service.as_str()), ("scope", scope)];
    let get = || client.get(&challenge.realm).query(&parameters);
    let request = match &credential {
        Credential::RefreshToken(token) => {
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(parameters)
                .append_pair("grant_type", "refresh_token")
                .append_pair("client_id", "trimtab")
                .append_pair("refresh_token", token)
                .finish();
            let post = client.post(&challenge.realm).body(form);
            post.header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        }
        Credential::Password(user, password) => get().basic_auth(user, Some(password)),
        _ => get(),
    };

    let response = request.send().await.map_err(unavailable)?;
    let status = response.status();
    if let StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN = status {
        return Err(Error::bad_credentials());
    }
    let answer: Value = response.json().await.unwrap_or_default();
    match answer["token"].as_str().or(answer["access_token"].as_str()) {
        Some(token) if status.is_success() => bearer(token.into()),
        _ => Err(Error::Unavailable(format!(
            "its token service answers {status}, with no token"
        ))),
    }
}

fn challenge(response: &reqwest::Response) -> Option<Challenge> {
    let header = response.headers().get(WWW_AUTHENTICATE)?.to_str().ok()?;
    let challenges = http_auth::parse_challenges(header).ok()?;
    let bearer = challenges
        .iter()
        .find(|own| own.scheme.eq_ignore_ascii_case("bearer"))?;
    let parameter = |name: &str| {
        let (_, value) = bearer
            .params
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(name))?;
        Some(value.to_unescaped())
    };
    Some(Challenge {
        realm: parameter("realm")?,
        service: parameter("service").unwrap_or_default(),
    })
}

/// oci-client panics for a token that cannot be a header's value.
fn bearer(token: String) -> Result<RegistryAuth, Error> {
    match http::HeaderValue::from_str(&token) {
        Ok(_) => Ok(RegistryAuth::Bearer(token)),
        Err(_) => Err(Error::bad_credentials()),
    }
}

fn unavailable(error: reqwest::Error) -> Error {
    Error::Unavailable(innermost_cause(&error))
}
