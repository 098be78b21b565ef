//! KV that a scheduler keeps free for the output of running requests, as SGLang and TensorRT-LLM do.

use crate::deployment::{KvLayout, KvUnits};
use crate::profile::Reserve;
use crate::replica::kv_cache::KvCacheManager;
use crate::replica::sequence::Sequence;
use crate::scenario::Role;

/// SGLang counts at most this much of a request's output.
const MAX_NEW_TOKENS: u32 = 4096;
/// Its ratio starts here, and falls to a share of that in so many steps.
const INITIAL_RATIO: f64 = 0.7;
const MIN_RATIO_FACTOR: f64 = 0.14;
const DECAY_STEPS: f64 = 600.0;
/// With data-parallel attention it starts lower by this factor.
const DATA_PARALLEL_FACTOR: f64 = 0.3;
/// After a retraction, it expects this many more tokens of each request than the request has made.
const RETRACTION_TOKENS: u64 = 20;

#[derive(Debug, Clone, Copy)]
pub(in crate::replica) struct ReserveConfig {
    pub kind: Reserve,
    /// Every request states its true length, as in benchmarks, so a decaying reserve stays whole.
    pub pinned_outputs: bool,
    pub data_parallel: bool,
    pub num_lookahead_tokens: u32,
}

impl ReserveConfig {
    fn decays(&self) -> bool {
        self.kind == Reserve::Decaying && !self.pinned_outputs
    }

    fn initial_ratio(&self) -> f64 {
        INITIAL_RATIO * if self.data_parallel { DATA_PARALLEL_FACTOR } else { 1.0 }
    }
}

/// The share of running requests' reserves that counts against a new request.
#[derive(Debug, Clone, Copy)]
struct NewTokenRatio {
    value: f64,
    decay_per_step: f64,
}

#[derive(Debug)]
pub(super) struct Reserves {
    config: ReserveConfig,
    /// What admitted requests would hold at the end of their reserves, if they shared nothing.
    total: KvUnits,
    /// The ratio was last set to this, at that step.
    new_token_ratio: f64,
    ratio_set_at: u64,
}

impl Reserves {
    pub(super) fn new(config: ReserveConfig) -> Self {
        Self { config, total: KvUnits::ZERO, new_token_ratio: config.initial_ratio(), ratio_set_at: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.total == KvUnits::ZERO
    }

    /// What a request would hold at the end of its reserve.
    #[inline]
    fn units_for(&self, sequence: &Sequence, layout: &KvLayout) -> KvUnits {
        let num_left = sequence.request.max_output - sequence.num_output_tokens - 1;
        let num_reserved = match self.config.kind {
            Reserve::None => return KvUnits::ZERO,
            _ if sequence.role == Role::Prefill => 0,
            Reserve::Full => num_left + self.config.num_lookahead_tokens,
            Reserve::Decaying => num_left.min(MAX_NEW_TOKENS) + self.config.num_lookahead_tokens,
        };
        layout.units(sequence.num_tokens() + num_reserved)
    }

    #[inline]
    pub(super) fn add(&mut self, sequence: &mut Sequence, layout: &KvLayout) {
        sequence.reserved = self.units_for(sequence, layout);
        self.total += sequence.reserved;
    }

    #[inline]
    pub(super) fn remove(&mut self, sequence: &mut Sequence) {
        self.total -= std::mem::take(&mut sequence.reserved);
    }

    /// `None` if the reserves leave room for a request, of which others already hold `pinned`. Otherwise a lower
    /// bound on the steps until they may. A request that would run alone is never held back.
    #[inline]
    pub(super) fn steps_until_room(
        &self,
        sequence: &Sequence,
        pinned: KvUnits,
        kv_cache: &KvCacheManager,
        step: u64,
    ) -> Option<u64> {
        if self.config.kind == Reserve::None {
            return None;
        }
        let reserved = self.total - kv_cache.saved_by_sharing();
        let room = kv_cache.layout().capacity - (self.units_for(sequence, kv_cache.layout()) - pinned);
        if reserved <= room || reserved == KvUnits::ZERO {
            return None;
        }
        let (used, ratio) = (kv_cache.used(step), self.ratio_at(step));
        let unused = (reserved - used).max(KvUnits::ZERO).0 as f64;
        let excess = (used - room).0 as f64 + ratio.value * unused;
        (excess > 0.0).then(|| ((excess / (ratio.decay_per_step * unused)) as u64).saturating_sub(1).max(1))
    }

    fn ratio_at(&self, step: u64) -> NewTokenRatio {
        if !self.config.decays() {
            return NewTokenRatio { value: 1.0, decay_per_step: 0.0 };
        }
        let least = self.config.initial_ratio() * MIN_RATIO_FACTOR;
        let decay_per_step = (self.config.initial_ratio() - least) / DECAY_STEPS;
        let value = self.new_token_ratio - decay_per_step * (step - self.ratio_set_at) as f64;
        if value > least {
            NewTokenRatio { value, decay_per_step }
        } else {
            NewTokenRatio { value: least, decay_per_step: 0.0 }
        }
    }

    /// After a preemption, sets the ratio by how far the requests that still decode have come.
    pub(super) fn reset_ratio<'a>(&mut self, decoding: impl Iterator<Item = &'a Sequence>, step: u64) {
        if !self.config.decays() {
            return;
        }
        let (mut expected, mut limits) = (0, 1);
        for sequence in decoding {
            let num_output_tokens =
                sequence.decode.context().tokens_at(step) as u64 - u64::from(sequence.request.input);
            expected += num_output_tokens + RETRACTION_TOKENS;
            limits += u64::from(sequence.request.max_output);
        }
        self.new_token_ratio = (expected as f64 / limits as f64).min(1.0);
        self.ratio_set_at = step;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replica::decode_state::DecodeState;
    use crate::replica::fixtures::{attempt, request};
    use crate::replica::sequence::Sequences;
    use crate::units::Time;

    const DECAYING: ReserveConfig =
        ReserveConfig { kind: Reserve::Decaying, pinned_outputs: false, data_parallel: false, num_lookahead_tokens: 0 };

    fn assert_ratio(reserves: &Reserves, step: u64, expected: f64) {
        let ratio = reserves.ratio_at(step).value;
        assert!((ratio - expected).abs() < 1e-12, "{ratio} at step {step}");
    }

    #[test]
    fn the_ratio_falls_in_a_line_to_its_floor_unless_outputs_are_pinned() {
        for (step, expected) in [(0, 0.7), (300, (0.7 + 0.098) / 2.0), (5000, 0.098)] {
            assert_ratio(&Reserves::new(DECAYING), step, expected);
        }
        assert_ratio(&Reserves::new(ReserveConfig { data_parallel: true, ..DECAYING }), 0, 0.21);
        assert_ratio(&Reserves::new(ReserveConfig { pinned_outputs: true, ..DECAYING }), 300, 1.0);
    }

    #[test]
    fn a_preemption_sets_the_ratio_by_the_output_so_far() {
        let (mut reserves, mut sequences) = (Reserves::new(DECAYING), Sequences::default());
        let id = sequences.insert(attempt(), request(500, 199), Role::Colocated, 0, Time::ZERO).id;
        sequences[id].decode = DecodeState::new(&request(500, 199), 1, 1000, None, None);
        reserves.reset_ratio(sequences.iter(), 1079);
        assert_ratio(&reserves, 1079, (80.0 + 20.0) / 200.0);
    }
}
