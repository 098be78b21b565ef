//! A value that is fixed, or drawn anew for each request.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::error::{At, Result, ensure, within};
use crate::input::document::number;
use crate::input::typed;
use crate::random::log_moments;
use crate::units::Quantity;

/// A distribution's form, with its parameters in base units.
#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    /// The same for every request.
    Fixed(f64),
    /// Between two ends, both included.
    Uniform(f64, f64),
    /// Lognormal, clipped to `min` and `max`.
    #[allow(missing_docs)]
    Lognormal { mean: f64, cv: f64, min: f64, max: f64 },
    /// Values with their weights.
    Empirical(Vec<(f64, f64)>),
}

/// A distribution over tokens, times or speeds.
#[derive(Debug, Clone, PartialEq)]
pub struct Distribution<T> {
    /// In the base unit of `T`.
    pub shape: Shape,
    unit: std::marker::PhantomData<T>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "Drawn{T}")]
enum Written<T> {
    Fixed(T),
    /// The lowest and the highest value.
    Uniform(T, T),
    /// `mean` is the true mean, and `cv` the standard deviation over it.
    Lognormal {
        #[schemars(with = "Mean<T>")]
        mean: Value,
        cv: f64,
        min: Option<T>,
        max: Option<T>,
    },
    /// Values, or pairs of a value and its weight.
    Empirical(Vec<Value>),
}

/// The schema of a mean, which for counts may have a fraction.
#[derive(JsonSchema)]
#[schemars(untagged, inline, description = "")]
#[expect(dead_code, reason = "it only describes")]
enum Mean<T> {
    Quantity(T),
    Real(f64),
}

impl<T: Quantity + DeserializeOwned> Distribution<T> {
    /// A distribution whose parameters are in the base unit of `T`.
    pub fn new(shape: Shape) -> Self {
        Self { shape, unit: std::marker::PhantomData }
    }

    fn read(tree: &Value) -> Result<Shape> {
        let written = if tree.is_object() { typed(tree)? } else { Written::Fixed(typed::<T>(tree)?) };
        Ok(match written {
            Written::Fixed(value) => Shape::Fixed(value.value()),
            Written::Uniform(low, high) => {
                ensure!(low.value() <= high.value(), "uniform: the lowest value goes first");
                Shape::Uniform(low.value(), high.value())
            }
            Written::Lognormal { mean, cv, min, max } => {
                within("lognormal.cv", cv, 0.0..=20.0)?;
                let mean = if T::IS_COUNT { typed(&mean) } else { typed(&mean).map(T::value) }.at("lognormal.mean")?;
                let (min, max) = (min.map_or(0.0, T::value), max.map_or(f64::MAX, T::value));
                ensure!(mean > 0.0 && min <= max, "lognormal: `mean` must be above zero, and `min` at most `max`");
                Shape::Lognormal { mean, cv, min, max }
            }
            Written::Empirical(entries) => {
                let entry = |tree: &Value| -> Result<(f64, f64)> {
                    let (value, weight): (T, f64) = if tree.is_array() { typed(tree)? } else { (typed(tree)?, 1.0) };
                    within("empirical: a weight", weight, 0.0..=1e15)?;
                    Ok((value.value(), weight))
                };
                let entries: Vec<_> = entries.iter().map(entry).collect::<Result<_>>()?;
                ensure!(entries.iter().any(|(_, weight)| *weight > 0.0), "empirical: list at least one value");
                Shape::Empirical(entries)
            }
        })
    }
}

impl Shape {
    /// The mean; for a clipped lognormal, roughly.
    pub fn mean(&self) -> f64 {
        match *self {
            Self::Fixed(value) => value,
            Self::Uniform(low, high) => f64::midpoint(low, high),
            Self::Lognormal { mean, min, max, .. } => mean.clamp(min, max),
            Self::Empirical(ref entries) => {
                let total: f64 = entries.iter().map(|(_, weight)| weight).sum();
                entries.iter().map(|(value, weight)| value * weight / total).sum()
            }
        }
    }

    /// The lowest and highest values; for a lognormal, three standard deviations of its logarithm.
    pub fn range(&self) -> (f64, f64) {
        match *self {
            Self::Fixed(value) => (value, value),
            Self::Uniform(low, high) => (low, high),
            Self::Lognormal { mean, cv, min, max } => {
                let (mu, sigma) = log_moments(mean, cv);
                let at = |deviations: f64| (mu + deviations * sigma).exp().clamp(min, max);
                (at(-3.0), at(3.0))
            }
            Self::Empirical(ref entries) => {
                entries.iter().fold((f64::MAX, f64::MIN), |(low, high), &(value, _)| (low.min(value), high.max(value)))
            }
        }
    }

    /// Checks the values that the user gave.
    pub(super) fn check(&self, key: &str, least: f64, most: f64) -> Result<()> {
        let (low, high) =
            if let Self::Lognormal { mean, min, .. } = *self { (mean, mean.max(min)) } else { self.range() };
        within(key, low, least..=most).and(within(key, high, least..=most))
    }
}

impl<'de, T: Quantity + DeserializeOwned> Deserialize<'de> for Distribution<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Self::read(&Value::deserialize(deserializer)?).map(Self::new).map_err(D::Error::custom)
    }
}

impl<T: Quantity + Serialize> Serialize for Distribution<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let entry = |&(value, weight): &(f64, f64)| {
            if weight == 1.0 { json!(T::from_value(value)) } else { json!((T::from_value(value), weight)) }
        };
        let written = match self.shape {
            Shape::Fixed(value) => return T::from_value(value).serialize(serializer),
            Shape::Uniform(low, high) => Written::Uniform(T::from_value(low), T::from_value(high)),
            Shape::Lognormal { mean, cv, min, max } => Written::Lognormal {
                mean: if T::IS_COUNT { number(mean) } else { json!(T::from_value(mean)) },
                cv,
                min: (min > 0.0).then(|| T::from_value(min)),
                max: (max < f64::MAX).then(|| T::from_value(max)),
            },
            Shape::Empirical(ref entries) => Written::Empirical(entries.iter().map(entry).collect()),
        };
        written.serialize(serializer)
    }
}

impl<T: JsonSchema> JsonSchema for Distribution<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("DistributionOf{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Written<T>>()]})
    }
}
