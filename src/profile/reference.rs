//! How a scenario names a profile.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::engine::EngineSettings;
use crate::input::document::plain;

/// A built-in name, `{base: NAME, ...overrides}`, or a whole profile, as the user wrote it.
///
/// The default names nothing, which for an engine stands for the hardware's own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Reference(pub(super) Value);

impl Reference {
    /// A built-in profile's name, or a path that is yet to be read.
    pub fn named(name: impl Into<String>) -> Self {
        Self(Value::String(name.into()))
    }

    /// Whether it names nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_null()
    }

    /// Whether it is `other` with overrides.
    pub(crate) fn builds_on(&self, other: &Self) -> bool {
        self.0.get("base") == Some(&other.0)
    }

    /// An engine's reference with these settings on top.
    #[must_use]
    pub fn with(&self, settings: &EngineSettings) -> Self {
        self.overridden(serde_json::json!(settings).as_object().cloned().unwrap_or_default())
    }

    /// The settings that an engine's reference states itself, apart from its base. Unreadable ones count as unstated.
    pub fn stated(&self) -> EngineSettings {
        EngineSettings::deserialize(&self.0).unwrap_or_default()
    }

    pub(super) fn overridden(&self, overrides: Map<String, Value>) -> Self {
        if overrides.is_empty() {
            return self.clone();
        }
        let mut keys = match &self.0 {
            Value::Object(keys) => keys.clone(),
            Value::Null => Map::new(),
            name => Map::from_iter([("base".to_owned(), name.clone())]),
        };
        keys.extend(overrides);
        Self(Value::Object(keys))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&plain(&self.0))
    }
}
