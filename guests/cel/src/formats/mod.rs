//! The string formats that the API server validates in a custom resource.
//!
//! Each is as lenient as the server is, which is often more than its standard allows.

mod email;
mod network;
mod numbers;
pub mod time;
pub mod url;

/// Whether `text` has the OpenAPI `format`. None for a format that the server ignores.
pub fn is_valid(format: &str, text: &str) -> Option<bool> {
    // The server drops the dashes from a format's name before it looks it up. So it never finds
    // `k8s-short-name` and `k8s-long-name`, which 1.34 lists with theirs.
    let valid = match format.replace('-', "").as_str() {
        "bsonobjectid" => text.len() == 24 && is_hex(text),
        "byte" => is_base64(text),
        "cidr" => network::is_cidr(text),
        "creditcard" => numbers::is_credit_card(text),
        "date" => time::parse_date(text).is_some(),
        "datetime" => time::is_date_time(text),
        "duration" => time::parse_duration(text).is_some(),
        "email" => email::is_address(text),
        "hexcolor" => is_hex_color(text),
        "hostname" => network::is_hostname(text),
        "ipv4" => network::is_ipv4(text),
        "ipv6" => network::is_ipv6(text),
        "isbn" => numbers::is_isbn10(text) || numbers::is_isbn13(text),
        "isbn10" => numbers::is_isbn10(text),
        "isbn13" => numbers::is_isbn13(text),
        "mac" => network::is_mac(text),
        "password" => true,
        "rgbcolor" => is_rgb_color(text),
        "ssn" => numbers::is_ssn(text),
        "uri" => url::Url::parse_request(text).is_ok(),
        "uuid" => uuid_digits(text).is_some(),
        "uuid3" => uuid_digits(text).is_some_and(|digits| digits[12] == b'3'),
        "uuid4" => is_uuid_with_variant(text, b'4'),
        "uuid5" => is_uuid_with_variant(text, b'5'),
        _ => return None,
    };
    Some(valid)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    let padding = text.len() - digits.len();
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
    !text.is_empty() && text.len().is_multiple_of(4) && padding <= 2 && digits.bytes().all(is_digit)
}

fn is_hex_color(text: &str) -> bool {
    let digits = text.strip_prefix('#').unwrap_or(text);
    matches!(digits.len(), 3 | 6) && is_hex(digits)
}

fn is_rgb_color(text: &str) -> bool {
    let Some(channels) = text
        .strip_prefix("rgb(")
        .and_then(|rest| rest.strip_suffix(')'))
    else {
        return false;
    };
    let is_channel = |channel: &str| {
        let digits = channel.trim_ascii();
        digits
            .parse::<u8>()
            .is_ok_and(|number| number.to_string() == digits)
    };
    channels.split(',').count() == 3 && channels.split(',').all(is_channel)
}

/// The 32 digits of a UUID, in which each dash may be left out.
fn uuid_digits(text: &str) -> Option<Vec<u8>> {
    let mut digits = Vec::new();
    let mut rest = text;
    for length in [8, 4, 4, 4, 12] {
        if !digits.is_empty() {
            rest = rest.strip_prefix('-').unwrap_or(rest);
        }
        let (group, after) = rest.split_at_checked(length)?;
        if !is_hex(group) {
            return None;
        }
        digits.extend(group.bytes());
        rest = after;
    }
    rest.is_empty().then_some(digits)
}

fn is_uuid_with_variant(text: &str, version: u8) -> bool {
    uuid_digits(text).is_some_and(|digits| digits[12] == version && b"89abAB".contains(&digits[16]))
}
