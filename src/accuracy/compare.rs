//! One point's prediction beside its measurement.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use strum::{Display, EnumIter, IntoEnumIterator};

use super::measurement::Measurement;
use super::prediction::predict;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::formats::{Doubt, Metrics};
use crate::metrics::trust;
use crate::scenario::{Role, Scenario, Source};

/// What points are grouped by. All but the class describe the last pool on simulated hardware.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Display, EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Label {
    /// The model's name.
    Model,
    /// The device's name.
    Hardware,
    /// The name of the engine's profile.
    Engine,
    /// Colocated or disaggregated, and whether it speculates.
    Mode,
    /// The class of deployment whose error a summary quotes.
    Class,
}

/// One point's prediction beside its measurement.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Compared {
    /// The measurement's `id`.
    pub id: String,
    /// The scenario that was simulated, with all that was assumed. For a point that does not resolve it is the one
    /// that was given, if any.
    pub scenario: Option<Source>,
    /// Every metric, unless it was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted: Option<Metrics>,
    /// Why it was not simulated. It serialises as its words.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "in_words")]
    pub skipped: Option<Error>,
    /// The measurement's figures.
    pub measured: Metrics,
    /// Predicted over measured, less one.
    pub error: Metrics,
    /// The groups that it counts in; none if it has no valid scenario or no simulated hardware.
    pub labels: IndexMap<Label, String>,
    /// What was assumed in reading it, or is wrong with its data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Doubt>,
}

fn in_words<S: Serializer>(reason: &Option<Error>, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    reason.as_ref().map(Error::to_string).serialize(serializer)
}

/// Simulates `scenario`, and sets the result beside the point's figures.
pub(crate) fn compare(point: &Measurement, scenario: Result<Scenario>, context: &Context<'_>) -> Compared {
    let source = scenario.as_ref().map(Source::from).ok().or_else(|| point.source.clone().ok());
    let labels = scenario.as_ref().map(labels).unwrap_or_default();
    let mut warnings = point.warnings.clone();
    let (predicted, skipped) = match scenario.and_then(|scenario| predict(scenario, point.time_limit, context)) {
        Ok(prediction) => {
            warnings.extend(prediction.doubt);
            (Some(prediction.metrics), None)
        }
        Err(reason) => (None, Some(reason)),
    };
    Compared {
        id: point.id.clone(),
        scenario: source,
        error: predicted.as_ref().map(|predicted| relative_errors(predicted, &point.measured)).unwrap_or_default(),
        predicted,
        skipped,
        measured: point.measured.clone(),
        labels,
        warnings,
    }
}

fn relative_errors(predicted: &Metrics, measured: &Metrics) -> Metrics {
    measured.iter().filter_map(|(metric, measured)| Some((*metric, predicted.get(metric)? / measured - 1.0))).collect()
}

fn labels(scenario: &Scenario) -> IndexMap<Label, String> {
    let Some((_, pool)) = scenario.served().last() else { return IndexMap::new() };
    let value = |label| match label {
        Label::Model => pool.model.name.clone(),
        Label::Hardware => pool.hardware.name.clone(),
        Label::Engine => pool.engine.name.clone(),
        Label::Mode => {
            let mode = if pool.role == Role::Colocated { "colocated" } else { "disaggregated" };
            format!("{mode}{}", if pool.speculation.is_some() { ", speculative" } else { "" })
        }
        Label::Class => trust::class(scenario),
    };
    Label::iter().map(|label| (label, value(label))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::Metric;

    #[test]
    fn an_error_needs_both_figures_and_is_a_share_of_the_measured_one() {
        let predicted = Metrics::from([(Metric::TtftMeanMs, 30.0), (Metric::TpotMeanMs, 5.0)]);
        let measured = Metrics::from([(Metric::TtftMeanMs, 40.0), (Metric::E2eMeanMs, 900.0)]);
        assert_eq!(relative_errors(&predicted, &measured), Metrics::from([(Metric::TtftMeanMs, -0.25)]));
    }
}
