//! A size in a config, which model types spell in different ways.

use serde_json::Value;

use crate::error::{Error, Problem, Result, bail};
use crate::input::document::plain;

/// A wrong value is an error only once it is asked for, since other model types use the same key for other things.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Size {
    /// The usual spelling.
    key: &'static str,
    value: Result<Option<u32>>,
}

impl Size {
    /// The first of these keys that is set and not zero.
    pub(super) fn find(config: &Value, keys: &[&'static str]) -> Self {
        let stated = keys.iter().find(|&&key| !config[key].is_null() && config[key].as_f64() != Some(0.0));
        Self { key: keys[0], value: stated.map(|key| whole(key, &config[key])).transpose() }
    }

    pub(crate) fn optional(&self) -> Result<Option<u32>> {
        self.value.clone()
    }

    pub(crate) fn required(&self) -> Result<u32> {
        self.optional()?.ok_or_else(|| Error::from(Problem::MissingKey { key: self.key }))
    }
}

fn whole(key: &str, value: &Value) -> Result<u32> {
    match value.as_f64() {
        Some(size) if size.fract() == 0.0 && (1.0..=1e8).contains(&size) => Ok(size as u32),
        _ => bail!("{key}: found `{}`, expected a whole number up to 100,000,000", plain(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_spelling_that_is_set_counts() {
        let config = serde_json::json!({"zero": 0, "null": null, "size": 8.0, "list": [1]});
        assert_eq!(Size::find(&config, &["zero", "null", "size", "list"]).required(), Ok(8));
        assert!(Size::find(&config, &["list", "size"]).optional().is_err());
        assert_eq!(Size::find(&config, &["zero", "other"]).required(), Err(Problem::MissingKey { key: "zero" }.into()));
    }
}
