//! Quantities as types. In files they are written with their unit: `500 ms`, `400 Gb/s`, `20%`.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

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
    #[error("`{text}` must not be negative")]
    Negative { text: String },
    #[error("`{text}` is above the limit of {limit}")]
    TooLarge { text: String, limit: String },
}

/// Unit names and their sizes. Those before the first empty name are used for printing, largest first.
type Units = &'static [(&'static str, f64)];

/// Splits `1.5 GB` into its number and its unit.
pub(crate) fn split_quantity(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let numeric = text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c)).unwrap_or(text.len());
    (1..=numeric).rev().find_map(|end| Some((text[..end].parse().ok()?, text[end..].trim())))
}

/// The value in base units, which is at most `limit`.
fn parse(text: &str, units: Units, example: &'static str, limit: f64) -> Result<f64, QuantityError> {
    let own = || text.to_owned();
    if text.contains(',') {
        return Err(QuantityError::Comma { text: own(), example });
    }
    let (number, unit) = split_quantity(text).ok_or_else(|| QuantityError::NotANumber { text: own(), example })?;
    let known = || units.iter().filter(|(_, size)| *size > 0.0);
    // Letter case is forgiven unless it separates bits from bytes.
    let size = known()
        .find(|(name, _)| *name == unit)
        .or_else(|| known().find(|(name, _)| !unit.contains('b') && name.eq_ignore_ascii_case(unit)));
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

fn for_people(value: f64, units: Units) -> String {
    let (number, unit) = scaled(value, units);
    join(figure(number), unit)
}

/// Text that reads back as the very same value: in the usual unit if few digits are enough there, else in any other.
fn exact<Q: Quantity + FromStr + PartialEq>(quantity: Q, units: Units) -> String {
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

/// A number for people: three significant digits, or a whole number with thousands separators.
pub fn figure(value: f64) -> String {
    if value.abs() >= 99.95 || value == 0.0 {
        let digits = format!("{:.0}", value.abs());
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        return format!("{}{}", if value < 0.0 { "-" } else { "" }, groups.join(","));
    }
    let decimals = (2.0 - value.abs().log10().floor()).clamp(1.0, 9.0) as usize;
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// A share as a percentage, for people.
pub fn percent(share: f64) -> String {
    let near_an_end = (share > 0.0 && share < 0.095) || (share > 0.9 && share < 0.9995);
    format!("{:.*}%", usize::from(near_an_end), share * 100.0)
}

/// Rounds to a number of significant digits.
pub(crate) fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// A value that a distribution can be drawn over.
pub trait Quantity: Copy {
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
    fn value(self) -> f64 {
        self.into()
    }
    fn from_value(value: f64) -> Self {
        value.round() as Self
    }
}

macro_rules! written_with_units {
    ($name:ident, $example:literal, up to $most:expr, $units:expr) => {
        impl $name {
            const UNITS: Units = $units;
        }

        impl FromStr for $name {
            type Err = QuantityError;
            fn from_str(text: &str) -> Result<Self, QuantityError> {
                parse(text, Self::UNITS, $example, $most).map(Self::from_value)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&for_people(self.value(), Self::UNITS))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&exact(*self, Self::UNITS))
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
}

macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident, $example:literal, up to $most:expr, $units:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
        pub struct $name(pub f64);

        impl Quantity for $name {
            fn value(self) -> f64 {
                self.0
            }
            fn from_value(value: f64) -> Self {
                Self(value)
            }
        }

        written_with_units!($name, $example, up to $most, $units);
    };
}

const END: (&str, f64) = ("", 0.0);
const KIB: f64 = 1024.0;

quantity!(
    /// An amount of memory, in bytes.
    Bytes, "80 GB", up to 1e18,
    &[("PB", 1e15), ("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("bytes", 1.0), END, ("B", 1.0),
      ("KiB", KIB), ("MiB", KIB * KIB), ("GiB", KIB * KIB * KIB), ("TiB", KIB * KIB * KIB * KIB)]
);
quantity!(
    /// Bytes per second, in one direction.
    Bandwidth, "400 Gb/s", up to 1e23,
    &[("PB/s", 1e15), ("TB/s", 1e12), ("GB/s", 1e9), ("MB/s", 1e6), ("kB/s", 1e3), END, ("B/s", 1.0),
      ("GiB/s", KIB * KIB * KIB), ("Tb/s", 1e12 / 8.0), ("Gb/s", 1e9 / 8.0), ("Mb/s", 1e6 / 8.0),
      ("Tbps", 1e12 / 8.0), ("Gbps", 1e9 / 8.0), ("Mbps", 1e6 / 8.0), ("Gbit/s", 1e9 / 8.0)]
);
quantity!(
    /// Dense floating-point operations per second.
    Flops, "989 TFLOP/s", up to 1e23,
    &[("EFLOP/s", 1e18), ("PFLOP/s", 1e15), ("TFLOP/s", 1e12), ("GFLOP/s", 1e9), END,
      ("PFLOPS", 1e15), ("TFLOPS", 1e12), ("TOPS", 1e12)]
);
quantity!(
    /// Requests or sessions per second.
    Rate, "8/s", up to 1e9,
    &[("/s", 1.0), END, ("/min", 1.0 / 60.0), ("/h", 1.0 / 3600.0), ("/day", 1.0 / 86400.0), ("req/s", 1.0),
      ("requests/s", 1.0), ("rps", 1.0), ("requests/min", 1.0 / 60.0), ("rpm", 1.0 / 60.0), ("sessions/s", 1.0),
      ("sessions/min", 1.0 / 60.0), ("sessions/h", 1.0 / 3600.0)]
);
quantity!(
    /// Electrical power, in watts.
    Watts, "700 W", up to 1e12, &[("MW", 1e6), ("kW", 1e3), ("W", 1.0)]
);
quantity!(
    /// A share of a whole, from 0 to 1.
    Share, "20%", up to 1.0, &[("%", 0.01), END, ("", 1.0)]
);
quantity!(
    /// A number of model parameters.
    Params, "70B", up to 1e15, &[("T", 1e12), ("B", 1e9), ("M", 1e6), END, ("", 1.0)]
);

/// An instant or a span in whole picoseconds, so that sums do not depend on how they are grouped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

impl Time {
    /// No time.
    pub const ZERO: Self = Self(0);
    /// The smallest span.
    pub const TICK: Self = Self(1);
    /// One millisecond.
    pub const MILLISECOND: Self = Self(1_000_000_000);
    /// One second.
    pub const SECOND: Self = Self(1_000 * Self::MILLISECOND.0);
    /// One day.
    pub const DAY: Self = Self(86_400 * Self::SECOND.0);
    /// The longest run.
    pub const LIMIT: Self = Self(200 * Self::DAY.0);
    /// Later than every event.
    pub const NEVER: Self = Self(u64::MAX);

    /// The nearest time; negative values give zero, and huge ones [`Time::NEVER`].
    pub fn from_secs(seconds: f64) -> Self {
        Self((seconds * 1e12 + 0.5) as u64)
    }

    /// The nearest time.
    pub fn from_ms(milliseconds: f64) -> Self {
        Self::from_secs(milliseconds / 1e3)
    }

    /// In seconds.
    pub fn secs(self) -> f64 {
        self.0 as f64 / 1e12
    }

    /// In milliseconds.
    pub fn ms(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl Quantity for Time {
    fn value(self) -> f64 {
        self.secs()
    }
    fn from_value(value: f64) -> Self {
        Self::from_secs(value)
    }
}

written_with_units!(
    Time,
    "500 ms",
    up to Time::LIMIT.secs(),
    &[
        ("days", 86400.0),
        ("h", 3600.0),
        ("min", 60.0),
        ("s", 1.0),
        ("ms", 1e-3),
        ("us", 1e-6),
        ("ns", 1e-9),
        END,
        ("µs", 1e-6),
        ("μs", 1e-6),
        ("sec", 1.0),
        ("seconds", 1.0),
        ("minutes", 60.0),
        ("hour", 3600.0),
        ("hours", 3600.0),
        ("d", 86400.0),
        ("day", 86400.0)
    ]
);

impl Add for Time {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Time {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_are_not_bytes() {
        assert_eq!("400 Gb/s".parse(), Ok(Bandwidth(50e9)));
        assert_eq!("400GB/s".parse(), Ok(Bandwidth(400e9)));
        assert!("400 gb/s".parse::<Bandwidth>().is_err());
    }

    #[test]
    fn a_time_needs_its_unit() {
        assert_eq!("1e3 ms".parse(), Ok(Time::SECOND));
        assert!("200".parse::<Time>().unwrap_err().to_string().contains("needs a unit"));
        assert!("0,5 s".parse::<Time>().unwrap_err().to_string().contains("comma"));
    }

    #[test]
    fn a_written_quantity_reads_back_exactly() {
        let rewritten = |text: &str| serde_json::json!(text.parse::<Rate>().unwrap());
        assert_eq!(["8 rps", "30/min", "7/h"].map(rewritten), ["8/s", "0.5/s", "7/h"]);
        let third = Rate(1.0 / 3.0_f64.sqrt());
        assert_eq!(serde_json::from_value::<Rate>(serde_json::json!(third)).unwrap(), third);
    }

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([1234567.8, 100.0, 12.345, 0.012345, 2.0].map(figure), ["1,234,568", "100", "12.3", "0.0123", "2"]);
        assert_eq!(Time::from_ms(1400.0).to_string(), "1.4 s");
        assert_eq!("2 EFLOP/s".parse(), Ok(Flops(2e18)));
    }
}
