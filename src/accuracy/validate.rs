//! Simulates measured points, and reports how far off they are, together and by group.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use strum::IntoEnumIterator;

use super::caveat::Caveat;
use super::compare::{Compared, Label, compare};
use super::errors::Errors;
use super::load::scenario_of;
use super::measurement::Measurement;
use crate::context::Context;
use crate::formats::Doubt;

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
    /// The points' doubts, each once, and after a calibration those about the fit.
    pub warnings: Vec<Caveat>,
}

impl Validation {
    pub(crate) fn new(points: Vec<Compared>) -> Self {
        let by = Label::iter().map(|label| (label, errors_by(label, &points))).collect();
        let warnings = doubts(&points);
        Self { format: 1, summary: Overview { all: Errors::of(&points), by }, points, warnings }
    }
}

/// Each doubt once, with the points that raise it.
fn doubts(points: &[Compared]) -> Vec<Caveat> {
    let mut groups: Vec<(&Doubt, Vec<&String>)> = Vec::new();
    for point in points {
        for doubt in &point.warnings {
            match groups.iter_mut().find(|(known, _)| *known == doubt) {
                Some((_, ids)) => ids.push(&point.id),
                None => groups.push((doubt, vec![&point.id])),
            }
        }
    }
    let caveat = |(doubt, ids): (&Doubt, Vec<&String>)| match ids.len() - 1 {
        0 => Caveat::Point { id: ids[0].clone(), doubt: doubt.clone() },
        others => Caveat::Points { id: ids[0].clone(), others, doubt: doubt.clone() },
    };
    groups.into_iter().map(caveat).collect()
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
    Validation::new(context.each(points, |point| compare(point, scenario_of(point, context), context)))
}
