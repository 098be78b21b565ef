//! The figures that a benchmark measures, in our own definitions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

/// A measured figure, named as the columns of a measurement table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each name is a latency, a statistic and a unit")]
pub enum Metric {
    TtftMeanMs,
    TtftP50Ms,
    TtftP99Ms,
    TpotMeanMs,
    TpotP50Ms,
    TpotP99Ms,
    E2eMeanMs,
    E2eP50Ms,
    E2eP90Ms,
    E2eP99Ms,
    OutputTokensPerS,
}

impl Metric {
    /// Its column in a measurement table, and its key in JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Figures by metric. A measured one is above zero, so that an error can be taken against it.
pub type Metrics = BTreeMap<Metric, f64>;

/// The figures that an error can be taken against.
pub(crate) fn comparable(figures: impl IntoIterator<Item = (Metric, Option<f64>)>) -> Metrics {
    let usable = |value: &f64| *value > 0.0 && value.is_finite();
    figures.into_iter().filter_map(|(metric, value)| Some((metric, value.filter(usable)?))).collect()
}

/// A latency that each request has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter)]
pub enum Latency {
    /// From sending the request to its first token.
    Ttft,
    /// The time after the first token, over the tokens after the first.
    Tpot,
    /// From sending the request to its last token.
    E2e,
}

impl Latency {
    /// Its mean, median and p99, which is the order of preference where one has to stand for all.
    pub fn metrics(self) -> [Metric; 3] {
        match self {
            Self::Ttft => [Metric::TtftMeanMs, Metric::TtftP50Ms, Metric::TtftP99Ms],
            Self::Tpot => [Metric::TpotMeanMs, Metric::TpotP50Ms, Metric::TpotP99Ms],
            Self::E2e => [Metric::E2eMeanMs, Metric::E2eP50Ms, Metric::E2eP99Ms],
        }
    }

    /// What tables call it. Inter-token latency is not among them, since clients differ in what they mean by it.
    pub(super) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Ttft => &["ttft", "time_to_first_token"],
            Self::Tpot => &["tpot", "time_per_output_token"],
            Self::E2e => &["e2e", "e2el", "e2e_latency", "end_to_end_latency", "request_latency", "latency"],
        }
    }

    /// Its mean and median.
    pub fn averages(self) -> [Metric; 2] {
        let [mean, median, _] = self.metrics();
        [mean, median]
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn a_metric_has_one_name_in_tables_and_in_json() {
        assert_eq!(Metric::E2eP90Ms.name(), "e2e_p90_ms");
        for metric in Metric::iter() {
            assert_eq!(serde_json::json!(metric), metric.name());
        }
    }

    #[test]
    fn a_figure_that_cannot_be_divided_by_is_left_out() {
        let values = [Some(0.0), Some(-1.0), Some(f64::INFINITY), Some(2.0), None];
        assert_eq!(comparable(Metric::iter().zip(values)), Metrics::from([(Metric::TpotMeanMs, 2.0)]));
    }
}
