//! Reads what the server, or a proxy before it, has answered.

use std::borrow::Cow;
use std::time::Duration;

use http::header::{RETRY_AFTER, WARNING};
use http::{HeaderMap, StatusCode};
use serde_json::Value;
use trimtab_model::{Refusal, RefusalKind, text};

/// The longest wait that a server can ask for.
const MAX_RETRY_AFTER: u64 = 60;
/// A gateway may answer with a whole page.
const MAX_FOREIGN_BYTES: usize = 300;

/// The texts of the `Warning` headers, each of which has the form `299 - "TEXT"`.
pub(crate) fn warnings(headers: &HeaderMap) -> Vec<String> {
    let mut texts = Vec::new();
    for header in headers.get_all(WARNING) {
        let header = String::from_utf8_lossy(header.as_bytes());
        let quoted = header.splitn(3, ' ').nth(2).unwrap_or_default();
        texts.push(serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned()));
    }
    texts
}

/// The refusal that an unsuccessful response stands for.
///
/// It goes by the HTTP status, since the body of a gateway's answer may be anything.
pub(crate) fn refusal(code: StatusCode, headers: &HeaderMap, body: &str) -> Refusal {
    let status: Value = body.parse().unwrap_or_default();
    let message = match status["message"].as_str() {
        Some(message) if status["kind"] == "Status" && !message.is_empty() => message.to_owned(),
        _ if body.trim().is_empty() => code.to_string(),
        _ => text::shorten(format!("{code}: {}", body.trim()), MAX_FOREIGN_BYTES),
    };

    let kind = match code.as_u16() {
        403 => RefusalKind::Forbidden,
        404 => RefusalKind::NotFound,
        409 if message.starts_with("Apply failed") => RefusalKind::Ownership,
        409 | 410 => RefusalKind::Conflict,
        // The server answers an apply that does not fit the schema with a 500.
        500 if message.contains("failed to create typed patch object") => RefusalKind::Invalid,
        // Credentials that are refused say nothing about the request, and stop all work alike.
        401 | 408 | 429 | 500.. => RefusalKind::Unavailable,
        _ => RefusalKind::Invalid,
    };

    let from_header = headers
        .get(RETRY_AFTER)
        .and_then(|value| value.to_str().ok()?.parse().ok());
    let from_status = status["details"]["retryAfterSeconds"].as_u64();
    let seconds = match from_header.or(from_status) {
        Some(seconds @ 1..) => Some(seconds.min(MAX_RETRY_AFTER)),
        _ if code == StatusCode::TOO_MANY_REQUESTS => Some(1),
        _ => None,
    };
    // A webhook can answer 429 too, but only for the objects that it is about.
    let is_from_admission =
        message.contains("admission webhook") || message.contains("AdmissionPolicy");
    let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
    Refusal {
        is_namespace_terminating: causes.any(|cause| cause["reason"] == "NamespaceTerminating"),
        is_overload: code == StatusCode::TOO_MANY_REQUESTS && !is_from_admission,
        retry_after: seconds.map(Duration::from_secs),
        ..kind.because(message)
    }
}

/// A body as text. The check alone is several times as fast as the search for what to replace.
pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}

/// An error with its causes, which its own text often leaves out.
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    let mut source = error.source();
    while let Some(cause) = source {
        let sentence = cause.to_string();
        if !text.contains(&sentence) {
            text = format!("{text}: {sentence}");
        }
        source = cause.source();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gateways_json_is_judged_by_its_status() {
        let body = r#"{"error": "no healthy upstream"}"#;
        let refusal = refusal(StatusCode::SERVICE_UNAVAILABLE, &HeaderMap::new(), body);
        assert_eq!(refusal.kind, RefusalKind::Unavailable);
        assert_eq!(refusal.message, format!("503 Service Unavailable: {body}"));
    }

    #[test]
    fn a_terminating_namespace_is_told_by_its_cause_and_not_by_words() {
        let is_terminating = |reason: &str| {
            let status = serde_json::json!({"kind": "Status", "message": "it is being terminated",
                "details": {"causes": [{"reason": reason}]}});
            let body = status.to_string();
            refusal(StatusCode::FORBIDDEN, &HeaderMap::new(), &body).is_namespace_terminating
        };
        assert!(is_terminating("NamespaceTerminating"));
        assert!(!is_terminating("FieldValueForbidden"));
    }

    #[test]
    fn a_warning_loses_its_code_and_its_quoting() {
        let mut headers = HeaderMap::new();
        headers.append(
            WARNING,
            r#"299 - "would violate \"restricted\"""#.parse().unwrap(),
        );
        assert_eq!(warnings(&headers), [r#"would violate "restricted""#]);
    }
}
