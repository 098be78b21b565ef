//! Sweeps and variants: the points that one scenario file describes.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::Source;
use crate::error::{At, Result, bail, ensure};
use crate::input::document::{number, plain};
use crate::input::typed;
use crate::units::{Bandwidth, Bytes, Flops, Rate, Time, significant, split_quantity};

/// The most points in one sweep.
const POINT_LIMIT: usize = 100_000;

/// A swept key and its values.
#[derive(Debug, Clone, PartialEq, serde::Serialize, Deserialize)]
pub struct Axis {
    /// The dotted path.
    pub key: String,
    /// Its values, in order.
    pub values: Vec<Value>,
}

/// One scenario of a sweep, as overrides of the file.
#[derive(Debug, Clone)]
pub struct Point {
    /// The variant that it belongs to, if the file has any.
    pub variant: Option<String>,
    /// The variant's overrides, then the swept values.
    pub set: IndexMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    from: Value,
    to: Value,
    step: Option<Value>,
    factor: Option<f64>,
    points: Option<u32>,
}

impl Axis {
    fn read(key: &str, written: &Value) -> Result<Self> {
        let values = match written {
            Value::Array(values) => values.clone(),
            Value::Object(_) => expand(&typed(written)?)?,
            _ => bail!("give a list, as `[1, 2, 4]`, or a range, as `{{from: 1, to: 64, factor: 2}}`"),
        };
        ensure!(!values.is_empty(), "the list is empty");
        Ok(Self { key: key.to_owned(), values })
    }

    /// Whether it is a workload's rate or concurrency.
    pub fn is_load(&self) -> bool {
        self.key.ends_with("workload.rate") || self.key.ends_with("workload.concurrency")
    }

    /// The key, without the section that goes without saying.
    pub fn label(&self) -> &str {
        ["workload.", "pools.main.", "pools."]
            .iter()
            .find_map(|section| self.key.strip_prefix(section))
            .unwrap_or(&self.key)
    }

    /// A value as a number in `unit`, converting from another unit of the same kind.
    fn in_unit(value: &Value, unit: &str) -> Option<f64> {
        use crate::units::Quantity;
        fn ratio<Q: Quantity + std::str::FromStr>(text: &str, unit: &str) -> Option<f64> {
            Some(text.parse::<Q>().ok()?.value() / format!("1 {unit}").parse::<Q>().ok()?.value())
        }
        let text = plain(value);
        let (amount, own) = split_quantity(&text)?;
        let conversions = [ratio::<Time>, ratio::<Rate>, ratio::<Bytes>, ratio::<Bandwidth>, ratio::<Flops>];
        if own == unit { Some(amount) } else { conversions.iter().find_map(|convert| convert(&text, unit)) }
    }

    /// The values as numbers in the first one's unit, if they all are quantities of one kind.
    pub fn numbers(&self) -> Option<(Vec<f64>, String)> {
        let unit = split_quantity(&plain(self.values.first()?))?.1.to_owned();
        Some((self.values.iter().map(|value| Self::in_unit(value, &unit)).collect::<Option<_>>()?, unit))
    }
}

fn expand(range: &Range) -> Result<Vec<Value>> {
    let first = plain(&range.from);
    let Some((from, unit)) = split_quantity(&first) else { bail!("from: `{first}` is not a number") };
    let amount = |key: &str, value: &Value| match Axis::in_unit(value, unit) {
        Some(amount) => Ok(amount),
        None => bail!("{key}: `{}` does not have the kind of unit that `from` has", plain(value)),
    };
    let to = amount("to", &range.to)?;
    ensure!(from <= to, "`from` is above `to`");
    let (step, factor) = match (&range.step, range.factor, range.points) {
        (Some(step), None, None) => (amount("step", step)?, 1.0),
        (None, Some(factor), None) => (0.0, factor),
        (None, None, Some(points)) => ((to - from) / f64::from(points.max(2) - 1), 1.0),
        (None, None, None) => (1.0, 1.0),
        _ => bail!("give one of `step`, `factor` and `points`"),
    };
    ensure!(from * factor + step > from, "the range does not grow; give a `step` above 0 or a `factor` above 1");
    let amounts = (0..).map(|index| significant(from * factor.powi(index) + step * f64::from(index), 10));
    let amounts: Vec<f64> = amounts.take_while(|&amount| amount <= to * (1.0 + 1e-9)).take(POINT_LIMIT + 1).collect();
    let space = if unit.starts_with(['/', '%']) { "" } else { " " };
    Ok(amounts
        .into_iter()
        .map(|amount| if unit.is_empty() { number(amount) } else { format!("{amount}{space}{unit}").into() })
        .collect())
}

impl Source {
    /// The swept keys, in the file's order.
    pub fn axes(&self) -> Result<Vec<Axis>> {
        let written: Option<IndexMap<String, Value>> = typed(&self.tree()["sweep"]).at("sweep")?;
        written.iter().flatten().map(|(key, values)| Axis::read(key, values).at(format_args!("sweep.{key}"))).collect()
    }

    /// Every combination of the swept values, once per variant. The first swept key changes fastest.
    pub fn points(&self) -> Result<Vec<Point>> {
        type Variants = IndexMap<String, Option<IndexMap<String, Value>>>;
        let variants = typed::<Option<Variants>>(&self.tree()["variants"]).at("variants")?.unwrap_or_default();
        let mut series: Vec<Point> = variants
            .into_iter()
            .map(|(name, set)| Point { variant: Some(name), set: set.unwrap_or_default() })
            .collect();
        if series.is_empty() {
            series.push(Point { variant: None, set: IndexMap::new() });
        }
        let axes = self.axes()?;
        let each = axes.iter().fold(1_usize, |count, axis| count.saturating_mul(axis.values.len()));
        ensure!(
            each.saturating_mul(series.len()) <= POINT_LIMIT,
            "sweep: there are more points than the limit of {POINT_LIMIT}"
        );
        let combine = |variant: &Point, mut index: usize| {
            let mut point = variant.clone();
            for axis in &axes {
                point.set.shift_remove(&axis.key);
                point.set.insert(axis.key.clone(), axis.values[index % axis.values.len()].clone());
                index /= axis.values.len();
            }
            point
        };
        Ok(series.iter().flat_map(|variant| (0..each).map(move |index| combine(variant, index))).collect())
    }
}
