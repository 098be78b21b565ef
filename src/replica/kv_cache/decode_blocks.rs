//! The blocks of decoding requests, as a function of the step counter.

use crate::replica::context::{LinearContext, SUBTOKENS};

#[derive(Debug, Clone)]
pub(super) struct DecodeBlocks {
    block_size: i64,
    num_requests: i64,
    context: LinearContext,
    /// The most tokens by which a request's blocks exceed its context.
    max_padding: i64,
    /// `None` under speculation, where every request is taken to have the most padding.
    padding: Option<Padding>,
}

/// The unused tokens in requests' last blocks, as they would be at step 0. Each step uses one of every request's.
#[derive(Debug, Clone)]
struct Padding {
    /// The number of requests, by their unused tokens.
    counts: Box<[u32]>,
    sum: i64,
}

impl DecodeBlocks {
    pub(super) fn new(block_size: u32, num_lookahead_tokens: Option<u32>) -> Self {
        let padding = || Padding { counts: vec![0; block_size as usize].into(), sum: 0 };
        Self {
            block_size: block_size.into(),
            num_requests: 0,
            context: LinearContext::default(),
            max_padding: num_lookahead_tokens.unwrap_or(block_size - 1).into(),
            padding: num_lookahead_tokens.is_none().then(padding),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, context: LinearContext) {
        self.num_requests += 1;
        self.context += context;
        if let Some(padding) = &mut self.padding {
            let unused = modulo(-context.offset / SUBTOKENS, self.block_size);
            padding.counts[unused as usize] += 1;
            padding.sum += unused;
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, context: LinearContext) {
        self.num_requests -= 1;
        self.context -= context;
        if let Some(padding) = &mut self.padding {
            let unused = modulo(-context.offset / SUBTOKENS, self.block_size);
            padding.counts[unused as usize] -= 1;
            padding.sum -= unused;
        }
    }

    /// An upper bound on the tokens that their blocks have room for. It costs less than [`Self::num_blocks`].
    #[inline]
    pub(super) fn max_tokens(&self, step: u64) -> i64 {
        self.context.tokens_at(step) + self.num_requests * self.max_padding
    }

    /// False if [`Self::num_blocks`] is only an upper bound.
    pub(super) fn is_exact(&self) -> bool {
        self.padding.is_some()
    }

    pub(super) fn num_blocks(&self, step: u64) -> i64 {
        let Some(padding) = self.padding.as_ref().filter(|_| self.num_requests > 0) else {
            return self.max_tokens(step) / self.block_size;
        };
        // A request that had fewer unused tokens than the steps have used has opened another block.
        let used = modulo(step as i64, self.block_size);
        let num_opened: u32 = padding.counts[..used as usize].iter().sum();
        let unused = padding.sum - self.num_requests * used + self.block_size * i64::from(num_opened);
        (self.context.tokens_at(step) + unused) / self.block_size
    }
}

/// Avoids the division for the usual block sizes, which are powers of two.
#[inline]
fn modulo(tokens: i64, block_size: i64) -> i64 {
    let mask = block_size - 1;
    if block_size & mask == 0 { tokens & mask } else { tokens.rem_euclid(block_size) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closed_form_equals_rounding_each_request_up() {
        for block_size in [1, 16, 24] {
            let mut blocks = DecodeBlocks::new(block_size, None);
            for (num_tokens, joined_at) in [(100, 0), (48, 3), (1, 40), (77, 41)] {
                blocks.add(LinearContext::starting(num_tokens, joined_at, SUBTOKENS));
            }
            blocks.remove(LinearContext::starting(77, 41, SUBTOKENS));
            for step in 41..100 {
                let each = [100 + step, 48 + step - 3, 1 + step - 40].map(|tokens: u32| tokens.div_ceil(block_size));
                let expected = i64::from(each.iter().sum::<u32>());
                assert_eq!(blocks.num_blocks(step.into()), expected, "blocks of {block_size} at step {step}");
                assert!(blocks.max_tokens(step.into()) >= expected * i64::from(block_size));
            }
        }
    }

    #[test]
    fn a_speculating_request_holds_its_lookahead_too() {
        let mut blocks = DecodeBlocks::new(16, Some(18));
        blocks.add(LinearContext::starting(100, 0, 3 * SUBTOKENS));
        assert_eq!(blocks.num_blocks(10), (100 + 30 + 18) / 16);
    }
}
