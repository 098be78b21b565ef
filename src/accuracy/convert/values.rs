//! A file's numbers and words as a scenario's values. A wrong one gets the error that a scenario file would.

use serde::de::DeserializeOwned;

use crate::error::{At, Result};
use crate::formats::benchmark::Prefixes;
use crate::input::document::number;
use crate::input::typed;
use crate::scenario::SharedPrefix;

/// A count as the whole number that `key` takes.
pub(super) fn whole<T: DeserializeOwned>(count: Option<f64>, key: &str) -> Result<Option<T>> {
    count.map(|count| typed(&number(count))).transpose().at(key)
}

/// A word as one of the choices of `key`.
pub(super) fn choice<T: DeserializeOwned>(word: &str, key: &str) -> Result<T> {
    typed(&word.into()).at(key)
}

pub(super) fn shared_prefix(Prefixes { tokens, groups }: Prefixes) -> Result<SharedPrefix> {
    Ok(SharedPrefix {
        tokens: typed(&number(tokens)).at("prefix_tokens")?,
        groups: typed(&number(groups)).at("prefix_groups")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_never_rounded_or_clamped() {
        assert_eq!(whole::<u32>(Some(8.0), "tp"), Ok(Some(8)));
        for wrong in [-1.0, 2.5, 1e12] {
            assert!(whole::<u32>(Some(wrong), "tp").unwrap_err().to_string().starts_with("tp: "));
        }
    }
}
