//! Inputs with round figures, for the unit tests of step times.

use super::attention::StepAttention;
use super::operators::{OperatorGroup, Operators};
use super::pass::Passes;
use crate::cost::{AttentionRates, fixtures};
use crate::deployment::batch_shape::BatchShape;
use crate::deployment::demand::Demand;
use crate::deployment::pool::Deployment;
use crate::units::Seconds;

/// A pass of the target takes 100 s and 1 s for each token, and a pass of the drafter 10 s.
#[derive(Debug, Clone)]
pub(super) struct RoundOperators;

impl Operators for RoundOperators {
    type Amount = Seconds;

    fn cost(&mut self, group: OperatorGroup, tokens: u32) -> Seconds {
        match group {
            OperatorGroup::Local => Seconds(100.0 + f64::from(tokens)),
            OperatorGroup::DraftLocal => Seconds(10.0),
            _ => Seconds::ZERO,
        }
    }
}

/// With those operators, and half a second for each token of context.
pub(super) fn passes(drafts: u32) -> Passes<RoundOperators> {
    let decode = AttentionRates { per_key: Seconds(0.5), ..AttentionRates::default() };
    Passes::new(RoundOperators, StepAttention::new(decode, decode, AttentionRates::default()), drafts, Seconds::ZERO)
}

pub(super) fn decodes(count: u32) -> BatchShape {
    BatchShape { decodes: count, all_decodes: count, ..BatchShape::default() }
}

/// The cost model's own test machine and model.
pub(super) fn deployment(overrides: &[&str]) -> Deployment {
    let pool = fixtures::pool(overrides);
    Deployment::with_layout(&pool, pool.parallel.unwrap(), &Demand::default()).unwrap()
}
