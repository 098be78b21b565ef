//! The size of a KV pool, and of what a request takes from it.

use std::ops::Div;

use derive_more::{Add, AddAssign, Mul, Sub, SubAssign, Sum};

use crate::cost::KvBytes;
use crate::scenario::Served;
use crate::units::Bytes;

/// KV memory in whole parts of a block, so that layers that keep different numbers of tokens can share one pool.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Add, AddAssign, Sub, SubAssign, Mul, Sum)]
pub(crate) struct KvUnits(pub i64);

impl KvUnits {
    pub(crate) const ZERO: Self = Self(0);
    /// One block in all layers.
    pub(crate) const BLOCK: Self = Self(1 << 10);
}

/// How many whole times the divisor fits.
impl Div for KvUnits {
    type Output = i64;
    fn div(self, divisor: Self) -> i64 {
        self.0 / divisor.0
    }
}

/// One rank's KV pool, and what a request takes from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct KvLayout {
    /// Tokens in a block.
    pub block_size: u32,
    /// The whole pool, which is a whole number of blocks.
    pub capacity: KvUnits,
    /// One block in the layers that keep every token.
    pub full: KvUnits,
    /// One block in the layers with a window.
    pub windowed: KvUnits,
    /// One request's recurrent state.
    pub state: KvUnits,
    /// The window of the layers that have one.
    pub window: Option<u32>,
}

impl KvLayout {
    pub(super) fn new(pool: &Served, bytes: KvBytes, room: Bytes, ranks: u32, shares_prefixes: bool) -> Self {
        let block_size = pool.engine.block_size;
        let token_bytes = bytes.per_token().max(Bytes(1.0));
        let block_bytes = token_bytes * f64::from(block_size);
        let blocks = match pool.engine.kv_tokens {
            Some(tokens) => tokens / u64::from(ranks) / u64::from(block_size),
            None => (room / block_bytes).min(1e12) as u64,
        };
        // The prefix cache holds the layers that keep every token. A model that has none keeps them all for it.
        let keeps_all = bytes.full == Bytes::ZERO && shares_prefixes && pool.engine.prefix_cache;
        let block = KvUnits::BLOCK.0 as f64;
        let windowed = KvUnits(if keeps_all { 0 } else { (bytes.windowed / token_bytes * block).round() as i64 });
        Self {
            block_size,
            capacity: KvUnits::BLOCK * blocks as i64,
            full: KvUnits::BLOCK - windowed,
            windowed,
            state: KvUnits((bytes.state / block_bytes * block).ceil().min(1e12) as i64),
            window: pool.model.attentions().find_map(|(_, attention)| attention.window()),
        }
    }

    /// The pool in tokens of all layers.
    pub(crate) fn tokens(&self) -> u64 {
        (self.capacity / KvUnits::BLOCK) as u64 * u64::from(self.block_size)
    }

    /// What a request of `tokens` takes in the layers with a window.
    pub(crate) fn window_units(&self, tokens: u32) -> KvUnits {
        self.window
            .map_or(KvUnits::ZERO, |window| self.windowed * i64::from(tokens.min(window).div_ceil(self.block_size)))
    }

    /// What a request of `tokens` takes in all: whole blocks, and its recurrent state.
    pub(crate) fn units(&self, tokens: u32) -> KvUnits {
        self.full * i64::from(tokens.div_ceil(self.block_size)) + self.window_units(tokens) + self.state
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::pool;

    #[test]
    fn a_block_is_divided_among_the_layers_by_their_bytes() {
        let bytes = KvBytes { full: Bytes(25.0), windowed: Bytes(75.0), state: Bytes(3200.0) };
        let layout = KvLayout::new(&pool(&[]), bytes, Bytes(10.5 * 1600.0), 1, false);
        assert_eq!([layout.full, layout.windowed], [KvUnits(256), KvUnits(768)]);
        assert_eq!([layout.capacity, layout.state], [KvUnits::BLOCK * 10, KvUnits::BLOCK * 2]);
    }

    #[test]
    fn a_request_takes_whole_blocks_and_stops_growing_in_windowed_layers() {
        let layout = KvLayout {
            block_size: 16,
            capacity: KvUnits::BLOCK * 10,
            full: KvUnits(256),
            windowed: KvUnits(768),
            state: KvUnits(5),
            window: Some(32),
        };
        assert_eq!(layout.units(16), KvUnits(1024 + 5));
        assert_eq!(layout.units(17), KvUnits(2 * 1024 + 5));
        assert_eq!(layout.units(100), KvUnits(7 * 256 + 2 * 768 + 5));
        assert_eq!(layout.tokens(), 160);
    }
}
