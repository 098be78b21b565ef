//! A lazy stream of requests, from generators or trace files.

mod arrivals;
mod request;
mod sampler;
mod session;
mod shapes;
mod traffic;

pub(crate) use request::Request;
pub(crate) use sampler::Sampler;
pub(crate) use session::Conversation;
pub(crate) use traffic::{Task, Traffic};

pub(crate) use crate::formats::trace::Segment;
