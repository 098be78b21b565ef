//! The size of a KV pool, and of what a request takes from it.

use crate::cost::KvBytes;
use crate::scenario::Served;
use crate::units::Bytes;

/// One rank's KV pool. It is counted in units, of which a block in all layers takes [`KvLayout::BLOCK`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KvLayout {
    /// Tokens in a block.
    pub block_size: u32,
    /// Units in the pool.
    pub capacity: i64,
    /// Units of a block in the layers that keep every token.
    pub full: i64,
    /// Units of a block in the layers with a window.
    pub windowed: i64,
    /// Units of a request's recurrent state.
    pub state: i64,
    /// The window of the layers that have one.
    pub window: Option<u32>,
}

impl KvLayout {
    /// Units of a block in all layers.
    pub const BLOCK: i64 = 1 << 10;

    pub(super) fn new(pool: &Served, bytes: KvBytes, room: Bytes, ranks: u32, shares_prefixes: bool) -> Self {
        let block_size = pool.engine.block_size;
        let token_bytes = (bytes.full + bytes.windowed).max(1.0);
        let block_bytes = token_bytes * f64::from(block_size);
        let blocks = match pool.engine.kv_tokens {
            Some(tokens) => tokens / u64::from(ranks) / u64::from(block_size),
            None => (room.0 / block_bytes).min(1e12) as u64,
        };
        // The prefix cache holds the layers that keep every token. A model that has none keeps them all for it.
        let keeps_all = bytes.full == 0.0 && shares_prefixes && pool.engine.prefix_cache;
        let windowed = if keeps_all { 0 } else { (bytes.windowed / token_bytes * Self::BLOCK as f64).round() as i64 };
        Self {
            block_size,
            capacity: blocks as i64 * Self::BLOCK,
            full: Self::BLOCK - windowed,
            windowed,
            state: (bytes.state / block_bytes * Self::BLOCK as f64).ceil().min(1e12) as i64,
            window: pool.model.attentions().find_map(|(_, attention)| attention.window()),
        }
    }

    /// The pool in tokens of all layers.
    pub fn tokens(&self) -> u64 {
        (self.capacity / Self::BLOCK) as u64 * u64::from(self.block_size)
    }

    /// Units of the windowed layers for a request of `tokens`.
    pub fn window_units(&self, tokens: u32) -> i64 {
        self.window.map_or(0, |window| self.windowed * i64::from(tokens.min(window).div_ceil(self.block_size)))
    }

    /// Units for a request of `tokens`.
    pub fn units(&self, tokens: u32) -> i64 {
        self.full * i64::from(tokens.div_ceil(self.block_size)) + self.window_units(tokens) + self.state
    }
}
