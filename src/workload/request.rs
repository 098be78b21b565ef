//! One call to a model.

use std::sync::Arc;

use crate::formats::trace::Segment;
use crate::units::Time;

#[derive(Debug, Clone)]
pub(crate) struct Request {
    /// Keys the request's own random draws. It depends on the seed and the workload, never on the cluster.
    pub key: u64,
    pub input: u32,
    /// All generated tokens, reasoning included. Schedulers and routers never read it.
    pub output: u32,
    pub reasoning: u32,
    /// The limit that the request states.
    pub max_output: u32,
    pub prefix: Option<Arc<[Segment]>>,
    pub retrieval: Time,
}
