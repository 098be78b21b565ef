//! A router's record of its replicas. Policies can read it, and only the router changes it.

use std::ops::Index;

use crate::cluster::ids::{PerReplica, ReplicaId};

/// What has been sent to one replica and has not come back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Load {
    pub requests: u32,
    pub prompt_tokens: u64,
    /// Those of the prompt tokens that are still to be computed.
    pub pending_tokens: u64,
}

pub(super) struct Loads {
    by_replica: PerReplica<Load>,
    accepting: Vec<ReplicaId>,
    in_flight: u32,
}

impl Loads {
    /// No replica takes requests at first.
    pub(super) fn new(first: ReplicaId, replicas: u32) -> Self {
        Self { by_replica: PerReplica::new(first, replicas, Load::default), accepting: Vec::new(), in_flight: 0 }
    }

    /// The replicas that take requests, in order.
    #[inline]
    pub(super) fn accepting(&self) -> &[ReplicaId] {
        &self.accepting
    }

    /// False for a replica of another pool.
    pub(super) fn accepts(&self, replica: ReplicaId) -> bool {
        self.accepting.binary_search(&replica).is_ok()
    }

    /// On all replicas, whether or not they take more.
    #[inline]
    pub(super) fn in_flight(&self) -> u32 {
        self.in_flight
    }

    pub(super) fn set_accepting(&mut self, replica: ReplicaId, accepts: bool) {
        match self.accepting.binary_search(&replica) {
            Err(position) if accepts => self.accepting.insert(position, replica),
            Ok(position) if !accepts => _ = self.accepting.remove(position),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn add(&mut self, replica: ReplicaId, prompt_tokens: u32, pending_tokens: u32) -> Load {
        let load = &mut self.by_replica[replica];
        load.requests += 1;
        load.prompt_tokens += u64::from(prompt_tokens);
        load.pending_tokens += u64::from(pending_tokens);
        self.in_flight += 1;
        *load
    }

    #[inline]
    pub(super) fn mark_computed(&mut self, replica: ReplicaId, tokens: u32) {
        self.by_replica[replica].pending_tokens -= u64::from(tokens);
    }

    #[inline]
    pub(super) fn remove(&mut self, replica: ReplicaId, prompt_tokens: u32, pending_tokens: u32) -> Load {
        let load = &mut self.by_replica[replica];
        load.requests -= 1;
        load.prompt_tokens -= u64::from(prompt_tokens);
        load.pending_tokens -= u64::from(pending_tokens);
        self.in_flight -= 1;
        *load
    }
}

impl Index<ReplicaId> for Loads {
    type Output = Load;

    #[inline]
    fn index(&self, replica: ReplicaId) -> &Load {
        &self.by_replica[replica]
    }
}
