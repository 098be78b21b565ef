//! Inputs that the unit tests of a replica's parts share.

use super::attempt::AttemptId;
use crate::deployment::{KvLayout, KvUnits};
use crate::units::Time;
use crate::workload::{Request, Segment};

pub(super) fn attempt() -> AttemptId {
    AttemptId::default()
}

/// A request that shares nothing, and states its true output length.
pub(super) fn request(input: u32, output: u32) -> Request {
    Request { key: 99, input, output, reasoning: 0, max_output: output, prefix: None, retrieval: Time::ZERO }
}

/// A request whose first `shared` tokens are the text that `key` stands for.
pub(super) fn request_with_prefix(key: u64, shared: u32, input: u32) -> Request {
    Request { prefix: Some([Segment { key, end: shared }].into()), ..request(input, 1) }
}

/// A pool of blocks of 16 tokens, for a model whose layers all keep every token.
pub(super) fn layout(num_blocks: i64) -> KvLayout {
    KvLayout {
        block_size: 16,
        capacity: KvUnits::BLOCK * num_blocks,
        full: KvUnits::BLOCK,
        windowed: KvUnits::ZERO,
        state: KvUnits::ZERO,
        window: None,
    }
}
