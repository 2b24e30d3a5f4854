//! Numbers that identify books, cards and people.

fn digit_values(text: &str) -> Vec<u32> {
    text.chars().filter_map(|c| c.to_digit(10)).collect()
}

fn without_separators(text: &str) -> String {
    text.replace(|c: char| c == '-' || c.is_ascii_whitespace(), "")
}

pub fn is_isbn10(text: &str) -> bool {
    let text = without_separators(text);
    let mut digits = digit_values(&text);
    if text.ends_with('X') {
        digits.push(10);
    }
    if text.len() != 10 || digits.len() != 10 {
        return false;
    }
    let sum: u32 = digits
        .iter()
        .zip(1..)
        .map(|(digit, weight)| digit * weight)
        .sum();
    sum.is_multiple_of(11)
}

pub fn is_isbn13(text: &str) -> bool {
    let text = without_separators(text);
    let digits = digit_values(&text);
    if text.len() != 13 || digits.len() != 13 {
        return false;
    }
    let sum: u32 = digits
        .iter()
        .zip([1, 3].iter().cycle())
        .map(|(digit, weight)| digit * weight)
        .sum();
    sum.is_multiple_of(10)
}

/// Anything may stand between the digits.
pub fn is_credit_card(text: &str) -> bool {
    let digits = digit_values(text);
    let has_issuer = match digits[..] {
        [4, ..] => matches!(digits.len(), 13 | 16),
        [5, 1..=5, ..] | [6, 0, 1, 1, ..] | [6, 5, ..] | [3, 5, ..] => digits.len() == 16,
        [3, 4 | 7, ..] | [2, 1, 3, 1, ..] | [1, 8, 0, 0, ..] => digits.len() == 15,
        [3, 0, 0..=5, ..] | [3, 6 | 8, ..] => digits.len() == 14,
        _ => false,
    };
    has_issuer && passes_luhn(&digits)
}

fn passes_luhn(digits: &[u32]) -> bool {
    let mut sum = 0;
    for (place, digit) in digits.iter().rev().enumerate() {
        let weighted = if place % 2 == 1 { digit * 2 } else { *digit };
        sum += weighted / 10 + weighted % 10;
    }
    sum.is_multiple_of(10)
}

pub fn is_ssn(text: &str) -> bool {
    let fits = |(place, byte): (usize, u8)| match place {
        3 | 6 => byte == b'-' || byte == b' ',
        _ => byte.is_ascii_digit(),
    };
    text.len() == 11 && text.bytes().enumerate().all(fits)
}
