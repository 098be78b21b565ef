//! What a step computes, as sums over its batch.

#![cfg_attr(not(feature = "internals"), allow(unreachable_pub, reason = "`internals` exports it"))]

/// What a step computes. With data-parallel attention, the plain fields are the largest of any rank.
#[derive(Debug, Clone, Copy, Default)]
pub struct BatchShape {
    /// Requests that decode, however many drafts each brings.
    pub(crate) decodes: u32,
    /// The same, over all ranks.
    pub(crate) all_decodes: u32,
    /// Each of them brings drafts to verify.
    pub(crate) speculating: bool,
    /// Tokens of KV that are read.
    pub(crate) context: f64,
    /// The same, with each request cut to the model's window or top-k.
    pub(crate) capped_context: f64,
    /// Prompt tokens that are computed, and not found in a cache.
    pub(crate) prefill: u32,
    /// The same, over all ranks.
    pub(crate) all_prefill: u32,
    /// Prompts that end in this step.
    pub(crate) prompts: u32,
    /// Pairs of a prompt token and a key.
    pub pairs: f64,
    /// The same, within the window or top-k.
    pub capped_pairs: f64,
}

impl BatchShape {
    /// Adds the prompts of one more rank.
    #[inline]
    pub(crate) fn add_rank(&mut self, rank: &Self) {
        self.all_prefill += rank.all_prefill;
        self.prefill = self.prefill.max(rank.prefill);
        self.prompts = self.prompts.max(rank.prompts);
        if rank.pairs > self.pairs {
            (self.pairs, self.capped_pairs) = (rank.pairs, rank.capped_pairs);
            (self.context, self.capped_context) = (rank.context, rank.capped_context);
        }
    }

    /// Adds `tokens` of a prompt of which `done` are already computed.
    pub fn add_chunk(&mut self, done: u32, tokens: u32, cap: Option<u32>) {
        let pairs = |length: u32, cap: u32| {
            let within = f64::from(length.min(cap));
            within * (within + 1.0) / 2.0 + f64::from(length.saturating_sub(cap)) * within
        };
        self.prefill += tokens;
        self.all_prefill += tokens;
        self.context += f64::from(done);
        self.pairs += f64::from(tokens) * (f64::from(done) + f64::midpoint(tokens.into(), 1.0));
        if let Some(cap) = cap {
            self.capped_context += f64::from(done.min(cap));
            self.capped_pairs += pairs(done + tokens, cap) - pairs(done, cap);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_token_of_a_chunk_sees_itself_and_those_before_it_within_the_window() {
        let mut shape = BatchShape::default();
        shape.add_chunk(2, 3, Some(4));
        assert_eq!([shape.pairs, shape.capped_pairs], [3.0 + 4.0 + 5.0, 3.0 + 4.0 + 4.0]);
        assert_eq!((shape.prefill, shape.context), (3, 2.0));
    }

    #[test]
    fn ranks_wait_for_the_one_with_most_tokens_and_for_the_one_with_most_pairs() {
        let mut step = BatchShape::default();
        for (done, tokens) in [(1000, 1), (0, 10)] {
            let mut rank = BatchShape::default();
            rank.add_chunk(done, tokens, None);
            step.add_rank(&rank);
        }
        assert_eq!((step.prefill, step.all_prefill, step.pairs), (10, 11, 1001.0));
    }
}
