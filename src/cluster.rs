//! One run: an event loop that dispatches to clients, gateway, pools, KV transfers and autoscalers.
//!
//! Each part owns its state, sets its own timers and returns what came of a call. Read `simulation.rs` for the loop,
//! `in_flight.rs` for a request's stages, and `serving.rs` for its way through the pools.

mod autoscaler;
mod clients;
mod driver;
mod event_queue;
#[cfg(test)]
mod fixtures;
mod gateway;
mod ids;
mod in_flight;
mod kv_transfers;
mod operations;
mod options;
mod pools;
mod routing;
mod serving;
mod simulation;
mod token_bucket;
mod window;

pub(crate) use driver::simulate_resolved;
pub use driver::{Run, simulate};
pub use options::{Observer, Options};
