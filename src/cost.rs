//! Pure functions: what fits in memory, and how long the operators of a step take.

mod amount;
mod device;
mod forward;
mod links;
mod memory;
mod placement;

pub use amount::Cost;
pub use device::{Device, ExpertShard, Rates, experts_touched};
pub use forward::Forward;
pub use memory::{KvBytes, MemoryBudget};
pub use placement::{Placement, Precision};
