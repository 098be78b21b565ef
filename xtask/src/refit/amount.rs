//! A constant as a profile writes it.

use serde::Deserialize;
use serde_json::Value;
use tokencast::internals::significant;

/// A plain number, or one with its unit, such as `20 us`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Amount {
    number: f64,
    unit: Option<String>,
}

impl Amount {
    pub(super) fn plain(number: f64) -> Self {
        Self { number, unit: None }
    }

    pub(super) fn microseconds(number: f64) -> Self {
        Self { number, unit: Some("us".to_owned()) }
    }

    /// This times a factor, in the same unit and to three digits.
    pub(super) fn scaled(&self, factor: f64) -> Value {
        let number = significant(self.number * factor, 3);
        match &self.unit {
            Some(unit) => format!("{number} {unit}").into(),
            None => number.into(),
        }
    }
}

impl TryFrom<Value> for Amount {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let with_unit = || {
            let (number, unit) = written.as_str()?.split_once(' ')?;
            Some(Self { number: number.parse().ok()?, unit: Some(unit.to_owned()) })
        };
        written.as_f64().map(Self::plain).or_else(with_unit).ok_or_else(|| format!("{written} is not an amount"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaling_keeps_the_unit_and_three_digits() {
        assert_eq!(Amount::try_from(Value::from("20 us")).unwrap().scaled(1.0 / 3.0), "6.67 us");
        assert_eq!(Amount::try_from(Value::from(14)).unwrap().scaled(0.5), 7.0);
    }
}
