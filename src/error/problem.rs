//! What can be wrong with a user's input.

use std::fmt::Display;

use serde::de::{Expected, Unexpected};

/// What is wrong with a file, key or value.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Problem {
    /// A section has a key that is not among those `known` there.
    UnknownKey { key: String, known: &'static [&'static str] },
    /// A key's value is not one of its `known` choices.
    UnknownChoice { choice: String, known: &'static [&'static str] },
    /// Nothing of this `kind`, such as a pool or a built-in model, has this name.
    UnknownName { kind: String, name: String, known: Vec<String> },
    /// A section lacks a key that has no default.
    MissingKey { key: &'static str },
    /// A value is of the wrong kind, such as a list in place of a number. `expected` is as serde describes it.
    WrongType { found: String, expected: String },
    /// A value is outside its limits, both of which are allowed.
    OutOfRange { value: String, least: String, most: String },
    /// Any other mistake, explained by the check that found it.
    Invalid(String),
}

impl std::error::Error for Problem {}

impl serde::de::Error for Problem {
    fn custom<T: Display>(explanation: T) -> Self {
        Self::Invalid(explanation.to_string())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Unit => "nothing".to_owned(),
            Unexpected::Float(number) => format!("number `{number}`"),
            Unexpected::Seq => "list".to_owned(),
            other => other.to_string(),
        };
        Self::WrongType { found, expected: expected.to_string() }
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(choice: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownChoice { choice: choice.to_owned(), known }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownKey { key: key.to_owned(), known }
    }

    fn missing_field(key: &'static str) -> Self {
        Self::MissingKey { key }
    }
}
