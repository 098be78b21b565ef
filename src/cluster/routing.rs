//! Picking a replica within a pool.
//!
//! A router works from its own record of what it has sent, so it never waits for a replica. Only the prefix-aware
//! policy also reads the replicas' caches. To add a policy, see `policies.rs`.

mod affinity;
mod loads;
mod policies;
mod policy;
mod router;

pub(super) use affinity::SessionAffinity;
pub(super) use router::{Query, Routed, Router};
