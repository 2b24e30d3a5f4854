//! Dates, times and durations, in Go's spellings.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};

const SECOND: i64 = 1_000_000_000;
const HOUR: i64 = 3600 * SECOND;

/// The units of the `duration` format: short names, the start of the long name, and nanoseconds.
const UNITS: [(&[&str], &str, i64); 8] = [
    (&["ns"], "nano", 1),
    (&["us", "µs"], "micro", 1000),
    (&["ms"], "milli", 1_000_000),
    (&["s"], "sec", SECOND),
    (&["m"], "min", 60 * SECOND),
    (&["h", "hr"], "hour", HOUR),
    (&["d"], "day", 24 * HOUR),
    (&["w", "wk"], "week", 7 * 24 * HOUR),
];

fn split_digits(text: &str) -> (&str, &str) {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    text.split_at(text.len() - rest.len())
}

/// Reads numbers of fixed widths that `separator` divides, such as `12:30`.
fn fields<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[i16; N]> {
    let mut parts = text.split(separator);
    let mut numbers = [0; N];
    for (number, width) in numbers.iter_mut().zip(widths) {
        let part = parts.next()?;
        if part.len() != width || !part.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        *number = part.parse().ok()?;
    }
    parts.next().is_none().then_some(numbers)
}

/// Reads the `date` format: `2026-01-31`.
pub fn parse_date(text: &str) -> Option<Date> {
    let [year, month, day] = fields(text, '-', [4, 2, 2])?;
    Date::new(year, month as i8, day as i8).ok()
}

/// The `date-time` format, which takes more than [`parse_rfc3339`] can read.
pub(super) fn is_date_time(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let mut parts = text.split('t');
    let has_date = parts.next().and_then(parse_date).is_some();
    let Some((clock, rest)) = parts.next().and_then(|time| time.split_at_checked(8)) else {
        return false;
    };
    let has_clock = matches!(
        fields(clock, ':', [2, 2, 2]),
        Some([0..=23, 0..=59, 0..=59])
    );
    let is_zone = |zone: &str| {
        let offset = zone.strip_prefix(['+', '-']);
        zone == "z" || offset.is_some_and(|offset| fields(offset, ':', [2, 2]).is_some())
    };
    // The server takes any character for the decimal point.
    let mut after_point = rest.chars();
    after_point.next();
    let (fraction, zone) = split_digits(after_point.as_str());
    has_date && has_clock && (is_zone(rest) || (!fraction.is_empty() && is_zone(zone)))
}

/// Reads an RFC 3339 time, and gives it in UTC.
pub fn parse_rfc3339(text: &str) -> Option<DateTime> {
    let (date, time) = text.split_once('T')?;
    let (clock, zone) = time.split_at(time.find(['Z', '+', '-'])?);
    let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
    let [hour, minute, second] =
        fields(clock, ':', [2, 2, 2]).or_else(|| fields(clock, ':', [1, 2, 2]))?;
    if fraction.is_empty() || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let nanoseconds = format!("{fraction:0<9.9}").parse().ok()?;
    let time = jiff::civil::Time::new(hour as i8, minute as i8, second as i8, nanoseconds).ok()?;
    let local = parse_date(date)?.to_datetime(time);
    if zone == "Z" {
        return Some(local);
    }
    let [hours @ 0..=24, minutes @ 0..=60] = fields(zone.strip_prefix(['+', '-'])?, ':', [2, 2])?
    else {
        return None;
    };
    let offset = SignedDuration::from_mins(i64::from(hours * 60 + minutes));
    local
        .checked_sub(if zone.starts_with('-') {
            -offset
        } else {
            offset
        })
        .ok()
}

/// Reads a duration as Go writes one: `1h30m`, `-1.5s`.
pub fn parse_go_duration(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let mut total = 0i128;
    loop {
        let (whole, after) = split_digits(rest);
        let (fraction, after) = after.strip_prefix('.').map_or(("", after), split_digits);
        let unit_end = after
            .find(|c: char| c == '.' || c.is_ascii_digit())
            .unwrap_or(after.len());
        let (unit, after) = after.split_at(unit_end);
        let unit = match unit {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => HOUR,
            _ => return None,
        };
        let whole: u64 = format!("0{whole}").parse().ok()?;
        let fraction: i128 = format!("{fraction:0<18.18}").parse().ok()?;
        total = total.checked_add(i128::from(whole) * i128::from(unit))?;
        total = total.checked_add(fraction * i128::from(unit) / 10i128.pow(18))?;
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    let signed = if text.starts_with('-') { -total } else { total };
    Some(SignedDuration::from_nanos(signed.try_into().ok()?))
}

/// Reads the `duration` format: Go's, or else any text with a number and a unit in it, such as `3 days`.
pub fn parse_duration(text: &str) -> Option<SignedDuration> {
    if let Some(duration) = parse_go_duration(text) {
        return Some(duration);
    }
    let mut total = None;
    let mut rest = text;
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (count, after) = split_digits(&rest[start..]);
        let after = after.trim_ascii_start();
        rest = after.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == 'µ');
        let word = after[..after.len() - rest.len()].to_ascii_lowercase();
        if word.is_empty() {
            continue;
        }
        let count: i64 = count.parse().ok()?;
        for (short, long, nanoseconds) in UNITS {
            if short.contains(&word.as_str()) || word.starts_with(long) {
                // The server lets this overflow.
                total = Some(
                    count
                        .wrapping_mul(nanoseconds)
                        .wrapping_add(total.unwrap_or(0)),
                );
            }
        }
    }
    total.map(SignedDuration::from_nanos)
}
