//! A lazy stream of requests, from generators or trace files.

mod arrivals;
mod request;
mod sampler;
mod session;
mod trace;
mod traffic;

pub(crate) use request::{Request, Segment};
pub(crate) use sampler::Sampler;
pub(crate) use session::Conversation;
pub use trace::TraceInfo;
pub(crate) use traffic::{RunLength, Task, Traffic};
