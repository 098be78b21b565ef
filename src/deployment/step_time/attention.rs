//! The rates of attention in a step: the target's and the drafter's together.

use crate::cost::{AttentionRates, Cost, Forward};
use crate::units::Seconds;

#[derive(Debug, Clone, Copy)]
pub(super) struct StepAttention<T> {
    /// Without and with speculation.
    decode: [AttentionRates<T>; 2],
    prefill: AttentionRates<T>,
}

impl<T> StepAttention<T> {
    pub(super) fn new(decode: AttentionRates<T>, speculating: AttentionRates<T>, prefill: AttentionRates<T>) -> Self {
        Self { decode: [decode, speculating], prefill }
    }

    #[inline]
    pub(super) fn decode(&self, speculating: bool) -> &AttentionRates<T> {
        &self.decode[usize::from(speculating)]
    }

    #[inline]
    pub(super) fn prefill(&self) -> &AttentionRates<T> {
        &self.prefill
    }
}

impl StepAttention<Cost> {
    /// The drafter attends once for each of its `drafts`, and once over each prompt.
    pub(super) fn of(target: &Forward, drafter: Option<&Forward>, drafts: u32) -> Self {
        let cap = |forward: &Forward| forward.placement().model().context_cap();
        let of_drafter = |rates: fn(&Forward) -> AttentionRates<Cost>, passes: u32| {
            let Some(drafter) = drafter else { return AttentionRates::default() };
            let rates = rates(drafter).map(|rate| rate * f64::from(passes));
            if cap(drafter) == cap(target) {
                return rates;
            }
            // Only the target's window is tracked, so a drafter with another one is taken to have none.
            AttentionRates { per_key: rates.per_key + rates.per_capped_key, per_capped_key: Cost::default(), ..rates }
        };
        Self::new(
            target.decode_attention(1),
            target.decode_attention(drafts + 1) + of_drafter(|drafter| drafter.decode_attention(1), drafts),
            target.prefill_attention() + of_drafter(Forward::prefill_attention, 1),
        )
    }

    pub(super) fn in_seconds(self) -> StepAttention<Seconds> {
        let in_seconds = |rates: AttentionRates<Cost>| rates.map(|rate| rate.seconds());
        StepAttention { decode: self.decode.map(in_seconds), prefill: in_seconds(self.prefill) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deployment::step_time::fixtures::deployment;
    use crate::units::Bytes;

    #[test]
    fn a_drafter_reads_its_cache_for_each_draft_and_the_target_reads_its_own_once() {
        let deployment = deployment(&["pools.main.speculation.method=mtp"]);
        let attention = StepAttention::of(&deployment.target, deployment.drafter.as_ref(), 3);
        // A token has 1,024 bytes of KV in each of the target's four layers, and in the drafter's one.
        let bytes = [false, true].map(|speculating| attention.decode(speculating).per_key.bytes);
        assert_eq!(bytes, [Bytes(4.0 * 1024.0), Bytes((4.0 + 3.0) * 1024.0)]);
    }
}
