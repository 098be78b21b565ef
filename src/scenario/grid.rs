//! Sweeps and variants: the points that one scenario file describes.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::workload::Load;
use crate::error::{At, Result, bail, ensure};
use crate::input::document::{number, parse_yaml, plain};
use crate::input::typed;
use crate::units::{Bandwidth, Bytes, Flops, Rate, Time, significant, split_quantity};

/// The most points in one sweep.
const POINT_LIMIT: usize = 100_000;

/// Values by dotted path, as a user writes them in a variant or a sweep.
pub type Overrides = IndexMap<String, Value>;

/// A swept key and its values.
#[derive(Debug, Clone, PartialEq, serde::Serialize, Deserialize)]
pub struct Axis {
    /// The dotted path that the values are set at.
    pub key: String,
    /// Its values, in order.
    pub values: Vec<Value>,
}

/// The kinds of swept key that results treat in their own way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AxisKind {
    /// An open loop's rate.
    Rate,
    /// A closed loop's concurrency.
    Clients,
    /// The tokens of a prompt, an answer or its reasoning.
    Length,
    /// Any other key.
    Other,
}

/// One scenario of a sweep, as overrides of the file.
#[derive(Debug, Clone)]
pub struct Point {
    /// The variant that it belongs to, if the file has any.
    pub variant: Option<String>,
    /// The variant's overrides, then the swept values.
    pub set: Overrides,
}

impl Point {
    /// Its variant and its values of these swept keys, in words.
    pub(crate) fn name(&self, axes: &[Axis]) -> String {
        let values = axes.iter().filter_map(|axis| Some(format!("{} {}", axis.label(), axis.value_in(&self.set)?)));
        self.variant.iter().cloned().chain(values).collect::<Vec<_>>().join(", ")
    }

    /// The same with more overrides, which win and come last.
    #[must_use]
    pub(crate) fn and(&self, more: &Overrides) -> Self {
        let mut point = self.clone();
        point.set.retain(|path, _| !more.contains_key(path));
        point.set.extend(more.clone());
        point
    }

    /// The first of its keys that changes the traffic, if any does.
    pub(crate) fn traffic_key(&self) -> Option<&String> {
        self.set.keys().find(|path| is_traffic(path))
    }
}

fn is_traffic(path: &str) -> bool {
    path.split('.').any(|key| key == "workload")
}

/// The sweep and the variants of a scenario.
#[derive(Debug, Clone)]
pub struct Grid {
    axes: Vec<Axis>,
    variants: IndexMap<String, Option<Overrides>>,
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

    /// The override that gives a tenant this load, or else the scenario's own workload.
    pub(crate) fn load_override(tenant: Option<&str>, load: Load) -> (String, Value) {
        let section = tenant.map_or_else(|| "workload".to_owned(), |tenant| format!("tenants.{tenant}.workload"));
        match load {
            Load::Rate(rate) => (format!("{section}.rate"), format!("{}/s", rate.0).into()),
            Load::Clients(clients) => (format!("{section}.concurrency"), clients.into()),
        }
    }

    /// Its value among some overrides, as the user wrote it.
    pub(crate) fn value_in(&self, overrides: &Overrides) -> Option<String> {
        overrides.get(&self.key).map(plain)
    }

    /// What its key sets.
    pub fn kind(&self) -> AxisKind {
        match self.key.rsplit('.').take(2).collect::<Vec<_>>()[..] {
            ["rate", "workload"] => AxisKind::Rate,
            ["concurrency", "workload"] => AxisKind::Clients,
            ["input_tokens" | "output_tokens" | "reasoning_tokens", "workload"] => AxisKind::Length,
            _ => AxisKind::Other,
        }
    }

    /// Whether it is a workload's rate or concurrency.
    pub fn is_load(&self) -> bool {
        matches!(self.kind(), AxisKind::Rate | AxisKind::Clients)
    }

    /// Whether it changes the traffic, and not what serves it.
    pub(crate) fn is_traffic(&self) -> bool {
        is_traffic(&self.key)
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

/// The key and the written values of `KEY=A,B,C`, `KEY=FROM..TO:STEP` or `KEY=FROM..TO:xFACTOR`.
pub(super) fn axis_from_text(axis: &str) -> Result<(&str, Value)> {
    let Some((key, values)) = axis.split_once('=') else {
        bail!("`{axis}` is not KEY=VALUES, as in `workload.concurrency=1..64:x2`")
    };
    let yaml = match values.split_once("..").filter(|(from, _)| from.starts_with(|c: char| c.is_ascii_digit())) {
        _ if values.starts_with('[') => values.to_owned(),
        Some((from, rest)) => match rest.split_once(':') {
            Some((to, factor)) if factor.starts_with('x') => {
                format!("{{from: {from}, to: {to}, factor: {}}}", &factor[1..])
            }
            Some((to, step)) => format!("{{from: {from}, to: {to}, step: {step}}}"),
            None => format!("{{from: {from}, to: {rest}}}"),
        },
        None => format!("[{values}]"),
    };
    Ok((key.trim(), parse_yaml(&yaml).at(key)?))
}

impl Grid {
    pub(super) fn read(sweep: &Value, variants: &Value) -> Result<Self> {
        let sweep: Option<Overrides> = typed(sweep).at("sweep")?;
        let axes = sweep.iter().flatten().map(|(key, values)| Axis::read(key, values).at(format_args!("sweep.{key}")));
        let variants: Option<_> = typed(variants).at("variants")?;
        Ok(Self { axes: axes.collect::<Result<_>>()?, variants: variants.unwrap_or_default() })
    }

    /// The swept keys in the order in which results show them: a load first, then as the file has them.
    pub fn axes(&self) -> Vec<Axis> {
        let mut axes = self.axes.clone();
        axes.sort_by_key(|axis| !axis.is_load());
        axes
    }

    /// One point for each variant, or else the scenario as it stands.
    pub fn variants(&self) -> Vec<Point> {
        if self.variants.is_empty() {
            return vec![Point { variant: None, set: Overrides::new() }];
        }
        let point = |(name, set): (&String, &Option<Overrides>)| Point {
            variant: Some(name.clone()),
            set: set.clone().unwrap_or_default(),
        };
        self.variants.iter().map(point).collect()
    }

    /// Every combination of the swept values. The file's first swept key changes fastest.
    pub fn settings(&self) -> Result<Vec<Overrides>> {
        let count = self.axes.iter().fold(1_usize, |count, axis| count.saturating_mul(axis.values.len()));
        ensure!(
            count.saturating_mul(self.variants.len().max(1)) <= POINT_LIMIT,
            "sweep: there are more points than the limit of {POINT_LIMIT}"
        );
        let setting = |mut index: usize| {
            let mut set = Overrides::new();
            for axis in &self.axes {
                set.insert(axis.key.clone(), axis.values[index % axis.values.len()].clone());
                index /= axis.values.len();
            }
            set
        };
        Ok((0..count).map(setting).collect())
    }

    /// Every setting, once per variant.
    pub fn points(&self) -> Result<Vec<Point>> {
        let settings = self.settings()?;
        Ok(self.variants().iter().flat_map(|variant| settings.iter().map(|setting| variant.and(setting))).collect())
    }
}
