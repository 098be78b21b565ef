//! The operators of a step whose cost depends on one count of tokens.

use enum_map::Enum;

use super::amount::Amount;
use crate::cost::{Cost, Forward};

/// The target's and the drafter's operators, by the count that they depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Enum)]
pub(super) enum OperatorGroup {
    /// One rank's tokens.
    Local,
    /// The tokens of all ranks.
    Pooled,
    /// One rank's sampled positions.
    Head,
    DraftLocal,
    DraftPooled,
    DraftHead,
}

pub(super) trait Operators {
    type Amount: Amount;

    fn cost(&mut self, group: OperatorGroup, tokens: u32) -> Self::Amount;
}

/// Computes each cost afresh. Without a drafter, drafting takes no device time.
#[derive(Debug, Clone, Copy)]
pub(super) struct ModelOperators<'a> {
    pub target: &'a Forward,
    pub drafter: Option<&'a Forward>,
}

impl Operators for ModelOperators<'_> {
    type Amount = Cost;

    fn cost(&mut self, group: OperatorGroup, tokens: u32) -> Cost {
        match (group, self.drafter) {
            (OperatorGroup::Local, _) => self.target.local(tokens),
            (OperatorGroup::Pooled, _) => self.target.pooled(tokens),
            (OperatorGroup::Head, _) => self.target.head(tokens),
            (_, None) => Cost::default(),
            (OperatorGroup::DraftLocal, Some(drafter)) => drafter.local(tokens),
            (OperatorGroup::DraftPooled, Some(drafter)) => drafter.pooled(tokens),
            (OperatorGroup::DraftHead, Some(drafter)) => drafter.head(tokens),
        }
    }
}
