//! The name under which a replica reports on a request.

/// The cluster's name for one attempt at a request. A replica only hands it back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AttemptId {
    pub slot: u32,
    pub attempt: u32,
}
