//! Simulates measured points, and reports how far off they are, together and by group.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use strum::IntoEnumIterator;

use super::caveat::Caveat;
use super::compare::{Compared, Label, compare};
use super::errors::Errors;
use super::limits::raise_unstated_limits;
use super::measurement::Measurement;
use crate::context::Context;

/// Errors over all points, and by each label.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Overview {
    /// Over every point, whatever its labels.
    #[serde(flatten)]
    pub all: Errors,
    /// By label, then by its value in alphabetical order.
    pub by: IndexMap<Label, IndexMap<String, Errors>>,
}

/// The result of `validate`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// The version of this document's format.
    pub format: u32,
    /// In the order of the input.
    pub points: Vec<Compared>,
    /// The median errors of the points.
    pub summary: Overview,
    /// Each point's doubts, and after a calibration those about the fit.
    pub warnings: Vec<Caveat>,
}

impl Validation {
    pub(crate) fn new(points: Vec<Compared>) -> Self {
        let by = Label::iter().map(|label| (label, errors_by(label, &points))).collect();
        let mut warnings = Vec::new();
        for point in &points {
            warnings.extend(point.warnings.iter().map(|&doubt| Caveat::Point { id: point.id.clone(), doubt }));
        }
        Self { format: 1, summary: Overview { all: Errors::of(&points), by }, points, warnings }
    }
}

fn errors_by(label: Label, points: &[Compared]) -> IndexMap<String, Errors> {
    let mut groups: BTreeMap<&String, Vec<&Compared>> = BTreeMap::new();
    for point in points {
        if let Some(value) = point.labels.get(&label) {
            groups.entry(value).or_default().push(point);
        }
    }
    groups.into_iter().map(|(value, group)| (value.clone(), Errors::of(group))).collect()
}

pub(crate) fn validate(points: &[Measurement], context: &Context<'_>) -> Validation {
    Validation::new(context.each(points, |point| compare(point, raise_unstated_limits(point, context), context)))
}
