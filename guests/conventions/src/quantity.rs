//! Quantities such as `500m` and `1.5Gi`, in exact integer arithmetic.

const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const NANO: u128 = 1_000_000_000;

#[derive(PartialEq)]
enum Format {
    Decimal,
    Binary,
    Exponent,
}

/// A quantity as a sign, a number of billionths, and the format that it was written in.
fn parse(text: &str) -> Option<(bool, u128, Format)> {
    let negative = text.starts_with('-');
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (number, suffix) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let (factor, exponent, format) =
        if let Some(index) = DECIMAL.iter().position(|unit| *unit == suffix) {
            (1, index as i32 * 3 - 9, Format::Decimal)
        } else if let Some(index) = BINARY.iter().position(|unit| *unit == suffix) {
            (1u128 << (10 * index), 0, Format::Binary)
        } else {
            (
                1,
                suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into(),
                Format::Exponent,
            )
        };
    let shift = exponent + 9 - i32::try_from(fraction.len()).ok()?;
    let (value, scale) = (
        digits.checked_mul(factor)?,
        10u128.checked_pow(shift.unsigned_abs())?,
    );
    Some((
        negative,
        if shift >= 0 {
            value.checked_mul(scale)?
        } else {
            value.div_ceil(scale)
        },
        format,
    ))
}

/// Whether the server takes a quantity for canonical on sight. It then keeps the very text, with a plus
/// sign, leading zeros or a capital `E`.
fn is_kept_as_written(text: &str, format: &Format) -> bool {
    let unsigned = text.trim_start_matches(['-', '+']);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &unsigned[..unsigned.len() - suffix.len()];
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let whole = whole.trim_start_matches('0');
    if whole.is_empty() {
        return false;
    }
    let digits = format!("{whole}{fraction}");

    if *format == Format::Binary {
        let power = BINARY.iter().position(|unit| *unit == suffix).unwrap_or(0);
        let is_multiple_of_eight = digits.parse::<u64>().is_ok_and(|value| value % 8 == 0);
        return fraction.is_empty() && digits.len() + 3 * power <= 14 && !is_multiple_of_eight;
    }
    let exponent = match DECIMAL.iter().position(|unit| *unit == suffix) {
        Some(index) => index as i64 * 3 - 9,
        None => suffix[1..].parse().unwrap_or(0),
    };
    let scale = exponent - fraction.len() as i64;
    digits.len() <= 18 && scale >= -9 && scale % 3 == 0 && !digits.ends_with("000")
}

/// How the server stores `text`, or none if it is no quantity.
pub fn canonical(text: &str) -> Option<String> {
    let (negative, nanos, format) = parse(text.trim())?;
    if nanos == 0 {
        return Some("0".into());
    }
    if is_kept_as_written(text.trim(), &format) {
        return Some(text.trim().into());
    }
    let sign = if negative { "-" } else { "" };
    let reduce = |mut value: u128, base: u128, units: usize| {
        let mut index = 0;
        while value.is_multiple_of(base) && index + 1 < units {
            (value, index) = (value / base, index + 1);
        }
        (value, index)
    };
    if format == Format::Binary && nanos.is_multiple_of(NANO) && nanos / NANO >= 1024 {
        let (value, index) = reduce(nanos / NANO, 1024, BINARY.len());
        return Some(format!("{sign}{value}{}", BINARY[index]));
    }
    let (value, index) = reduce(nanos, 1000, DECIMAL.len());
    Some(match index as i32 * 3 - 9 {
        exponent if format == Format::Exponent && exponent != 0 => {
            format!("{sign}{value}e{exponent}")
        }
        _ => format!("{sign}{value}{}", DECIMAL[index]),
    })
}

/// The whole part of a quantity that is not negative, such as a number of bytes.
pub fn whole(text: &str) -> Option<u64> {
    let (negative, nanos, _) = parse(text.trim())?;
    if negative {
        None
    } else {
        (nanos / NANO).try_into().ok()
    }
}

/// The amount that a quantity stands for.
#[derive(Clone, Copy, Debug)]
pub struct Amount {
    /// Its billionths.
    pub nanos: i128,
    /// Whether the server holds it as a whole number. That goes by its spelling: `1k` is, `1000m` is not.
    pub is_held_whole: bool,
}

/// The amount of a quantity, which may have no spaces around it.
pub fn amount(text: &str) -> Option<Amount> {
    let (negative, nanos, format) = parse(text)?;
    let unsigned = text.trim_start_matches(['-', '+']);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &unsigned[..unsigned.len() - suffix.len()];
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = whole.trim_start_matches('0').len().max(1) + fraction.len();
    let mut nanos = i128::try_from(nanos).ok()?;

    // The server takes a decimal type wherever the digits might not fit 64 bits.
    let is_held_whole = if format == Format::Binary {
        nanos = nanos.min(i128::from(i64::MAX) * NANO as i128);
        let power = BINARY.iter().position(|unit| *unit == suffix)?;
        fraction.is_empty() && digits + 3 * power <= 14
    } else {
        let exponent = match DECIMAL.iter().position(|unit| *unit == suffix) {
            Some(index) => index as i64 * 3 - 9,
            None => suffix[1..].parse().ok()?,
        };
        digits <= 18 && exponent >= fraction.len() as i64
    };
    Some(Amount {
        nanos: if negative { -nanos } else { nanos },
        is_held_whole,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_as_the_server_does() {
        for (text, stored) in [
            ("1000m", "1"),
            ("0.5", "500m"),
            ("1024Mi", "1Gi"),
            ("1.5Gi", "1536Mi"),
            ("0.5Ki", "512"),
            ("2000", "2k"),
            ("1500", "1500"),
            ("1e3", "1e3"),
            ("1E3", "1E3"),
            ("+1", "+1"),
            ("010", "010"),
            ("1.250", "1.250"),
            ("+1000", "1k"),
            ("+3Mi", "+3Mi"),
            ("+8Mi", "8Mi"),
            ("0Gi", "0"),
            ("-1.5", "-1500m"),
            ("0.1Mi", "104857600m"),
            ("9007199254740993", "9007199254740993"),
        ] {
            assert_eq!(canonical(text).as_deref(), Some(stored), "{text}");
        }
        for text in ["", "Mi", "1 Gi", "1GB", "1.2.3", "1e99999"] {
            assert_eq!(canonical(text), None, "{text}");
        }
    }
}
