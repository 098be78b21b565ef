//! Picking a replica. A router works from its own record of what it sent, so it never waits for a replica.

use std::cmp::Reverse;

use priority_queue::PriorityQueue;
use rand::RngExt;
use rustc_hash::FxBuildHasher;

use crate::random::{Generator, Stream};
use crate::scenario::Router;

/// What has been sent to one replica and has not come back.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Outstanding {
    pub requests: u32,
    /// Their prompt tokens, and those of them that are still to be computed.
    pub tokens: u64,
    pub pending: u64,
}

pub(super) struct Balancer {
    policy: Router,
    /// By the replica's position in its pool.
    pub loads: Vec<Outstanding>,
    pub in_flight: u32,
    /// The replicas that take requests, in order.
    pub accepting: Vec<u32>,
    /// The same by load, for the least-loaded policy.
    by_load: PriorityQueue<u32, Reverse<(u32, u32)>, FxBuildHasher>,
    turn: usize,
    rng: Generator,
}

impl Balancer {
    pub(super) fn new(policy: Router, replicas: u32, seed: u64) -> Self {
        Self {
            policy: if replicas == 1 { Router::RoundRobin } else { policy },
            loads: vec![Outstanding::default(); replicas as usize],
            in_flight: 0,
            accepting: Vec::new(),
            by_load: PriorityQueue::default(),
            turn: 0,
            rng: Stream::Router.of(seed),
        }
    }

    pub(super) fn accepts(&self, replica: u32) -> bool {
        self.accepting.binary_search(&replica).is_ok()
    }

    pub(super) fn reads_caches(&self) -> bool {
        self.policy == Router::PrefixAware
    }

    pub(super) fn set_accepting(&mut self, replica: u32, accepting: bool) {
        match (self.accepting.binary_search(&replica), accepting) {
            (Err(position), true) => {
                self.accepting.insert(position, replica);
                self.by_load.push(replica, Reverse((self.loads[replica as usize].requests, replica)));
            }
            (Ok(position), false) => {
                self.accepting.remove(position);
                self.by_load.remove(&replica);
            }
            _ => {}
        }
    }

    /// Picks a replica, unless none is up. `uncached` gives the prompt tokens that a replica would have to compute.
    #[inline]
    pub(super) fn pick(&mut self, uncached: impl Fn(u32) -> u32) -> Option<u32> {
        let (accepting, loads) = (&self.accepting, &self.loads);
        let count = accepting.len();
        if count <= 1 {
            return accepting.first().copied();
        }
        match self.policy {
            Router::RoundRobin => {
                self.turn = if self.turn < count { self.turn + 1 } else { 1 };
                Some(accepting[self.turn - 1])
            }
            Router::Random => Some(accepting[self.rng.random_range(0..count)]),
            Router::LeastLoaded => self.by_load.peek().map(|(&replica, _)| replica),
            Router::PowerOfTwo => {
                let first = self.rng.random_range(0..count);
                let second = (first + self.rng.random_range(1..count)) % count;
                [accepting[first], accepting[second]]
                    .into_iter()
                    .min_by_key(|&replica| loads[replica as usize].requests)
            }
            Router::PrefixAware => {
                // Ties go to a random replica, so the scan starts at one.
                let (before, from) = accepting.split_at(self.rng.random_range(0..count));
                let cost = |&replica: &u32| {
                    loads[replica as usize].pending + u64::from(uncached(replica)) + loads[replica as usize].tokens
                };
                from.iter().chain(before).copied().min_by_key(cost)
            }
        }
    }

    /// Counts a request in with `sign` 1, or out with -1.
    #[inline]
    pub(super) fn count(&mut self, replica: u32, tokens: u32, pending: u32, sign: i32) {
        let load = &mut self.loads[replica as usize];
        load.requests = load.requests.wrapping_add_signed(sign);
        load.tokens = load.tokens.wrapping_add_signed(i64::from(tokens) * i64::from(sign));
        load.pending = load.pending.wrapping_add_signed(i64::from(pending) * i64::from(sign));
        self.in_flight = self.in_flight.wrapping_add_signed(sign);
        if self.policy == Router::LeastLoaded {
            self.by_load.change_priority(&replica, Reverse((load.requests, replica)));
        }
    }
}
