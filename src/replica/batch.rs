//! Sums over a decoding batch, as functions of the step counter. A step changes nothing here.

use crate::deployment::LinearStepTime;

const SUB: i64 = LinearStepTime::SUBTOKENS;

/// Context in subtokens, of one request or of many: `offset + rate * step`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Growth {
    pub offset: i64,
    pub rate: i64,
}

impl Growth {
    #[inline]
    pub(super) fn at(self, step: u64) -> i64 {
        self.offset + self.rate * step as i64
    }
}

/// The contexts of some decoding requests, and the blocks that they hold.
#[derive(Debug, Clone)]
pub(super) struct Contexts {
    pub count: i64,
    pub sum: Growth,
    block_size: i64,
    /// Under speculation, blocks follow from the tokens plus this slack per request.
    slack: Option<i64>,
    /// Otherwise they are exact: this counts requests by the free tokens in their last block at step 0.
    spare: Vec<u32>,
    spare_sum: i64,
}

impl Contexts {
    pub(super) fn new(block_size: u32, slack: Option<u32>) -> Self {
        let spare = vec![0; if slack.is_some() { 0 } else { block_size as usize }];
        Self {
            count: 0,
            sum: Growth::default(),
            block_size: block_size.into(),
            slack: slack.map(i64::from),
            spare,
            spare_sum: 0,
        }
    }

    /// Adds a request with `sign` 1, or removes it with -1.
    #[inline]
    pub(super) fn change(&mut self, growth: Growth, sign: i32) {
        self.count += i64::from(sign);
        self.sum.offset += growth.offset * i64::from(sign);
        self.sum.rate += growth.rate * i64::from(sign);
        if self.slack.is_none() {
            let spare = self.within_block(-growth.offset / SUB);
            self.spare[spare as usize] = self.spare[spare as usize].wrapping_add_signed(sign);
            self.spare_sum += spare * i64::from(sign);
        }
    }

    #[inline]
    fn within_block(&self, tokens: i64) -> i64 {
        let mask = self.block_size - 1;
        if self.block_size & mask == 0 { tokens & mask } else { tokens.rem_euclid(self.block_size) }
    }

    /// An upper bound on the tokens in their blocks, which costs less than [`Contexts::blocks`].
    #[inline]
    pub(super) fn most_tokens(&self, step: u64) -> i64 {
        self.sum.at(step) / SUB + self.count * self.slack.unwrap_or(self.block_size - 1)
    }

    /// The blocks that they need for this step.
    pub(super) fn blocks(&self, step: u64) -> i64 {
        if self.slack.is_some() || self.count == 0 {
            return self.most_tokens(step) / self.block_size;
        }
        let turned = self.within_block(step as i64);
        let wrapped: u32 = self.spare[..turned as usize].iter().sum();
        let spare = self.spare_sum - self.count * turned + self.block_size * i64::from(wrapped);
        (self.sum.at(step) / SUB + spare) / self.block_size
    }
}
