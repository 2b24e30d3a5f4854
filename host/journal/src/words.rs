//! The words that stand for the engine's enums in a journal.
//!
//! They are kept as text in an entry, so that one which a later version adds can still be read.

use trimtab_engine::{FailureCause, Standing};

pub(crate) fn standing(standing: Standing) -> &'static str {
    match standing {
        Standing::Active => "active",
        Standing::Deleting => "deleting",
        Standing::Unselected => "unselected",
    }
}

pub(crate) fn parse_standing(word: &str) -> Option<Standing> {
    match word {
        "active" => Some(Standing::Active),
        "deleting" => Some(Standing::Deleting),
        "unselected" => Some(Standing::Unselected),
        _ => None,
    }
}

pub(crate) fn cause(cause: FailureCause) -> &'static str {
    match cause {
        FailureCause::Stale => "stale",
        FailureCause::Conflict => "conflict",
        FailureCause::Refused => "refused",
        FailureCause::Unavailable => "unavailable",
    }
}

/// An unknown word counts as a refusal, which is the most general cause.
pub(crate) fn parse_cause(word: &str) -> FailureCause {
    match word {
        "stale" => FailureCause::Stale,
        "conflict" => FailureCause::Conflict,
        "unavailable" => FailureCause::Unavailable,
        _ => FailureCause::Refused,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standings_are_stored_as_released() {
        for (value, word) in [
            (Standing::Active, "active"),
            (Standing::Deleting, "deleting"),
            (Standing::Unselected, "unselected"),
        ] {
            assert_eq!(standing(value), word);
            assert_eq!(parse_standing(word), Some(value));
        }
        assert_eq!(parse_standing("newer"), None);
    }

    #[test]
    fn causes_are_stored_as_released() {
        for (value, word) in [
            (FailureCause::Stale, "stale"),
            (FailureCause::Conflict, "conflict"),
            (FailureCause::Refused, "refused"),
            (FailureCause::Unavailable, "unavailable"),
        ] {
            assert_eq!(cause(value), word);
            assert_eq!(parse_cause(word), value);
        }
        assert_eq!(parse_cause("newer"), FailureCause::Refused);
    }
}
