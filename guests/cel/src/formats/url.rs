//! URLs as Go's `net/url` reads them.
//!
//! The `url` crate follows browsers. It refuses a bare path, takes spaces and backslashes that Go
//! refuses, and rewrites hosts, ports and dots, so it would answer otherwise than the server.

use std::net::Ipv6Addr;

/// What RFC 3986 lets stand unescaped in a host, a user's name and a path, beside letters and digits.
const PLAIN: &[u8] = b"-._~!$&'()*+,;=:";

/// An absolute URL, or an absolute path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Url {
    /// In lower case. It is empty for a path.
    pub scheme: String,
    /// With its port, and with the brackets of an IPv6 address.
    pub host: String,
    user: Option<String>,
    /// As it was written.
    path: String,
    /// What follows the scheme where no `/` does, as in `mailto:`.
    opaque: String,
    query: Option<String>,
    fragment: String,
}

impl Url {
    /// Reads the target of a request, in which `#` has no meaning. The error does not quote `text`.
    pub fn parse_request(text: &str) -> Result<Self, &'static str> {
        if text.is_empty() {
            return Err("empty url");
        }
        if text.bytes().any(|byte| byte.is_ascii_control()) {
            return Err("net/url: invalid control character in URL");
        }
        if text == "*" {
            return Ok(Self {
                path: text.into(),
                ..Self::default()
            });
        }
        let (scheme, mut rest) = split_scheme(text)?;
        let mut url = Self {
            scheme: scheme.to_ascii_lowercase(),
            ..Self::default()
        };
        if let Some((before, query)) = rest.split_once('?') {
            url.query = Some(query.into());
            rest = before;
        }
        if !rest.starts_with('/') {
            if scheme.is_empty() {
                return Err("invalid URI for request");
            }
            url.opaque = rest.into();
            return Ok(url);
        }
        if !scheme.is_empty() && rest.starts_with("//") {
            rest = url.read_authority(&rest[2..])?;
        }
        unescape(rest)?;
        url.path = rest.into();
        Ok(url)
    }

    /// Reads a URL that is valid as the target of a request, and takes `#` to start a fragment.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        Self::parse_request(text)?;
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        unescape(fragment)?;
        let mut url = Self::parse_request(text)?;
        url.fragment = fragment.into();
        // Outside a request, `//host/path` has a host even without a scheme.
        if url.scheme.is_empty() && url.path.starts_with("//") && !url.path.starts_with("///") {
            let path = std::mem::take(&mut url.path);
            url.path = url.read_authority(&path[2..])?.into();
        }
        Ok(url)
    }

    /// Takes the user and the host from `text`, and gives the path that follows them.
    fn read_authority<'t>(&mut self, text: &'t str) -> Result<&'t str, &'static str> {
        let (mut host, path) = text.split_at(text.find('/').unwrap_or(text.len()));
        if let Some((user, after)) = host.rsplit_once('@') {
            if !user.bytes().all(|byte| is_plain(byte, b"%@")) {
                return Err("net/url: invalid userinfo");
            }
            unescape(user)?;
            self.user = Some(user.into());
            host = after;
        }
        check_host(host)?;
        self.host = String::from_utf8_lossy(&unescape(host)?).into();
        Ok(path)
    }

    /// The host without port and brackets, and the port, which may be empty.
    pub fn hostname_and_port(&self) -> (&str, &str) {
        let (name, port) = match self.host.rsplit_once(':') {
            Some((name, port)) if is_port(port) => (name, port),
            _ => (self.host.as_str(), ""),
        };
        let address = name
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        (address.unwrap_or(name), port)
    }

    /// The path as it was written if that needs no more escapes, and otherwise escaped anew.
    pub fn escaped_path(&self) -> String {
        if self.path.bytes().all(|byte| is_plain(byte, b"/@[]%")) {
            return self.path.clone();
        }
        let mut escaped = String::new();
        for byte in unescape(&self.path).unwrap_or_default() {
            if is_plain(byte, b"/@") && !b"!'()*".contains(&byte) {
                escaped.push(byte.into());
            } else {
                escaped.push_str(&format!("%{byte:02X}"));
            }
        }
        escaped
    }

    /// The names and values in the query, in order. A malformed pair is left out.
    pub fn query_pairs(&self) -> Vec<(String, String)> {
        let decode = |text: &str| {
            let bytes = unescape(&text.replace('+', " ")).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let mut pairs = Vec::new();
        for pair in self.query.as_deref().unwrap_or_default().split('&') {
            if pair.is_empty() || pair.contains(';') {
                continue;
            }
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if let (Some(name), Some(value)) = (decode(name), decode(value)) {
                pairs.push((name, value));
            }
        }
        pairs
    }
}

fn is_plain(byte: u8, also: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || PLAIN.contains(&byte) || also.contains(&byte)
}

fn is_port(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn split_scheme(text: &str) -> Result<(&str, &str), &'static str> {
    let Some((scheme, rest)) = text.split_once(':') else {
        return Ok(("", text));
    };
    if scheme.is_empty() {
        return Err("missing protocol scheme");
    }
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    Ok(if is_scheme {
        (scheme, rest)
    } else {
        ("", text)
    })
}

fn check_host(host: &str) -> Result<(), &'static str> {
    if !host
        .bytes()
        .all(|byte| !byte.is_ascii() || is_plain(byte, b"[]<>\"%"))
    {
        return Err("invalid character in host name");
    }
    if let Some(bracketed) = host.strip_prefix('[') {
        let (inside, after) = bracketed.rsplit_once(']').ok_or("missing ']' in host")?;
        if !after.is_empty() && !after.strip_prefix(':').is_some_and(is_port) {
            return Err("invalid port after host");
        }
        let (address, _zone) = inside.split_once("%25").unwrap_or((inside, ""));
        return address
            .parse::<Ipv6Addr>()
            .map(drop)
            .map_err(|_| "invalid host");
    }
    if host
        .rsplit_once(':')
        .is_some_and(|(_, port)| !is_port(port))
    {
        return Err("invalid port after host");
    }
    // Only `%` itself and what is not ASCII may be escaped here.
    for escape in host.split('%').skip(1) {
        if escape.starts_with(|c: char| c.is_digit(8)) && !escape.starts_with("25") {
            return Err("invalid URL escape");
        }
    }
    Ok(())
}

fn unescape(text: &str) -> Result<Vec<u8>, &'static str> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let split = piece
            .split_at_checked(2)
            .filter(|(digits, _)| super::is_hex(digits));
        let (digits, rest) = split.ok_or("invalid URL escape")?;
        bytes.extend(u8::from_str_radix(digits, 16));
        bytes.extend(rest.bytes());
    }
    Ok(bytes)
}
