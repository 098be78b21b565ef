//! One of several workloads that share a cluster.

use super::gateway::Client;
use super::slo::Slo;
use super::workload::Workload;
use crate::units::{Rate, Share};

/// A tenant. [`TenantFile`](super::TenantFile) describes each key.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of the file")]
pub struct Tenant {
    /// Its whole traffic: its own keys over those that it inherits, with its share of the load already taken.
    pub workload: Workload,
    pub slo: Option<Slo>,
    pub client: Option<Client>,
    pub priority: u8,
    pub rate_limit: Option<Rate>,
    pub pool: Option<String>,
    pub share: Option<Share>,
}

/// What a tenant takes from the scenario's workload: a share of its load, or else everything but its load.
pub(super) fn inherited(shared: &Workload, share: Option<Share>) -> Workload {
    let mut workload = shared.clone();
    let Some(share) = share else { return Workload { rate: None, concurrency: None, trace: None, ..workload } };
    if let Some(load) = shared.load() {
        workload.set_load(load.part(share));
    }
    let part = |count: u64| (count as f64 * share.0).round().max(1.0) as u64;
    Workload { requests: shared.requests.map(part), sessions: shared.sessions.map(part), ..workload }
}
