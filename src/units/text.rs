//! Reads and writes a number with its unit.

use std::fmt;
use std::str::FromStr;

use super::figures::{figure, significant};

/// Why some text is not a quantity.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it")]
pub enum QuantityError {
    #[error("`{text}` has a comma; write a decimal point and no separators, as in `{example}`")]
    Comma { text: String, example: &'static str },
    #[error("`{text}` is not a quantity such as `{example}`")]
    NotANumber { text: String, example: &'static str },
    #[error("`{text}` needs a unit, as in `{example}`")]
    NoUnit { text: String, example: &'static str },
    #[error("`{text}` has an unknown unit; use one of {}", known.join(", "))]
    UnknownUnit { text: String, known: Vec<&'static str> },
    #[error("`{text}` could be in bits or in bytes; write `{bytes}` for bytes, with a capital B")]
    BitsOrBytes { text: String, bytes: &'static str },
    #[error("`{text}` must not be negative")]
    Negative { text: String },
    #[error("`{text}` is above the limit of {limit}")]
    TooLarge { text: String, limit: String },
}

/// Unit names and their sizes. Those before any [`END`] are used for printing, largest first.
pub(super) type Units = &'static [(&'static str, f64)];

pub(super) const END: (&str, f64) = ("", 0.0);

/// Splits `1.5 GB` into its number and its unit.
pub(crate) fn split_quantity(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let numeric = text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c)).unwrap_or(text.len());
    (1..=numeric).rev().find_map(|end| Some((text[..end].parse().ok()?, text[end..].trim())))
}

/// The value in base units, which is at most `limit`.
pub(super) fn parse(text: &str, units: Units, example: &'static str, limit: f64) -> Result<f64, QuantityError> {
    let own = || text.to_owned();
    if text.contains(',') {
        return Err(QuantityError::Comma { text: own(), example });
    }
    let (number, unit) = split_quantity(text).ok_or_else(|| QuantityError::NotANumber { text: own(), example })?;
    let known = || units.iter().filter(|(_, size)| *size > 0.0);
    // Letter case is forgiven unless it separates bits from bytes.
    let alike = || known().filter(|(name, _)| name.eq_ignore_ascii_case(unit));
    let size = alike().find(|(name, _)| *name == unit).or_else(|| alike().find(|(name, _)| is_meant_by(name, unit)));
    if size.is_none()
        && let Some((bytes, _)) = alike().find(|(name, _)| name.contains('B'))
    {
        return Err(QuantityError::BitsOrBytes { text: own(), bytes });
    }
    let value = match size {
        Some((_, size)) => number * size,
        None if unit.is_empty() && number == 0.0 => 0.0,
        None if unit.is_empty() => return Err(QuantityError::NoUnit { text: own(), example }),
        None => {
            let known = known().map(|(name, _)| *name).filter(|name| !name.is_empty()).collect();
            return Err(QuantityError::UnknownUnit { text: own(), known });
        }
    };
    if value < 0.0 {
        return Err(QuantityError::Negative { text: own() });
    }
    if value > limit {
        return Err(QuantityError::TooLarge { text: own(), limit: for_people(limit, units) });
    }
    Ok(value)
}

/// Whether `written`, which is `name` in other letter case, cannot be taken for bits in place of bytes or the reverse.
fn is_meant_by(name: &str, written: &str) -> bool {
    if name.contains("bit") || !name.contains(['b', 'B']) {
        return true;
    }
    // `GBPS` is also what `Gbps` becomes in capitals.
    name.contains('B') && written.contains('B') && !written.ends_with("BPS")
}

pub(super) fn for_people(value: f64, units: Units) -> String {
    let (number, unit) = scaled(value, units);
    join(figure(number), unit)
}

/// Text that reads back as the very same value: in the usual unit if few digits are enough there, else in any other.
pub(super) fn exact<Q: Quantity + FromStr + PartialEq>(quantity: Q, units: Units) -> String {
    const DIGITS: usize = 12;
    let value = quantity.value();
    let in_each = units.iter().filter(|(_, size)| *size > 0.0).map(|&(name, size)| (value / size, name));
    let short = std::iter::once(scaled(value, units)).chain(in_each.clone());
    let mut texts = short.map(|(number, unit)| (significant(number, DIGITS), unit)).chain(in_each);
    let reads_back = |&(number, unit): &(f64, &str)| join(number, unit).parse().ok() == Some(quantity);
    let (number, unit) = texts.find(reads_back).unwrap_or(scaled(value, units));
    join(number, unit)
}

fn scaled(value: f64, units: Units) -> (f64, &'static str) {
    let mut printed = units.iter().take_while(|(_, size)| *size > 0.0);
    let smallest = printed.clone().last().unwrap_or(&("", 1.0));
    let (name, size) = printed
        .find(|(name, size)| value >= size * if ["min", "h", "days"].contains(name) { 2.0 } else { 0.9995 })
        .unwrap_or(smallest);
    (value / size, name)
}

fn join(number: impl fmt::Display, unit: &str) -> String {
    let space =
        if unit.len() <= 1 && !"shW".contains(unit) || unit.is_empty() || unit.starts_with('/') { "" } else { " " };
    format!("{number}{space}{unit}")
}

/// A value that a distribution can be drawn over.
pub trait Quantity: Copy {
    /// It comes in whole numbers, though a mean of it need not.
    const IS_COUNT: bool = false;

    /// The value in its base unit.
    fn value(self) -> f64;
    /// The nearest quantity to a value in that unit.
    fn from_value(value: f64) -> Self;
}

impl Quantity for f64 {
    fn value(self) -> f64 {
        self
    }
    fn from_value(value: f64) -> Self {
        value
    }
}

impl Quantity for u32 {
    const IS_COUNT: bool = true;

    fn value(self) -> f64 {
        self.into()
    }
    fn from_value(value: f64) -> Self {
        value.round() as Self
    }
}

/// Gives a [`Quantity`] its text form, in files and in reports.
macro_rules! written_with_units {
    ($name:ident, $example:literal, up to $most:expr, $units:expr) => {
        const _: () = {
            use std::borrow::Cow;
            use std::fmt;
            use std::str::FromStr;

            use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
            use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
            use serde_json::Value;
            use $crate::units::text::{QuantityError, Units, exact, for_people, parse};

            const UNITS: Units = $units;

            impl FromStr for $name {
                type Err = QuantityError;
                fn from_str(text: &str) -> Result<Self, QuantityError> {
                    parse(text, UNITS, $example, $most).map(Self::from_value)
                }
            }

            impl fmt::Display for $name {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.pad(&for_people(self.value(), UNITS))
                }
            }

            impl Serialize for $name {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    serializer.serialize_str(&exact(*self, UNITS))
                }
            }

            impl<'de> Deserialize<'de> for $name {
                fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    match Value::deserialize(deserializer)? {
                        Value::String(text) => text.parse(),
                        other => other.to_string().parse(),
                    }
                    .map_err(de::Error::custom)
                }
            }

            impl JsonSchema for $name {
                fn schema_name() -> Cow<'static, str> {
                    stringify!($name).into()
                }
                fn json_schema(_: &mut SchemaGenerator) -> Schema {
                    json_schema!({"type": ["string", "number"], "examples": [$example]})
                }
            }
        };
    };
}

pub(super) use written_with_units;
