//! One pool's router: session affinity first, then its policy, and the record of what it has sent.

use super::affinity::SessionAffinity;
use super::loads::Loads;
use super::policies::AnyPolicy;
use crate::cluster::ids::{ReplicaId, SessionId};
use crate::random::Stream;
use crate::scenario::{self, Role};

/// All that a router may know of a request. The length of its output is not among it.
#[derive(Debug, Clone, Copy)]
pub(in crate::cluster) struct Query {
    pub role: Role,
    pub prompt_tokens: u32,
    /// The prompt starts with text that other requests may have too.
    pub has_prefix: bool,
    /// Its session, if that asks for affinity.
    pub session: Option<SessionId>,
}

/// A request in its router's record. It stays there until it is given to [`Router::release`].
#[derive(Debug, Clone, Copy)]
pub(in crate::cluster) struct Routed {
    replica: ReplicaId,
    prompt_tokens: u32,
    pending_tokens: u32,
}

impl Routed {
    #[inline]
    pub(in crate::cluster) fn replica(self) -> ReplicaId {
        self.replica
    }
}

pub(in crate::cluster) struct Router {
    policy: AnyPolicy,
    loads: Loads,
}

impl Router {
    /// For `replicas` from `first` on, none of which takes requests yet.
    pub(in crate::cluster) fn new(kind: scenario::Router, first: ReplicaId, replicas: u32, seed: u64) -> Self {
        // With nothing to choose, the policy that keeps no index and reads no cache is the cheapest.
        let kind = if replicas == 1 { scenario::Router::RoundRobin } else { kind };
        Self { policy: AnyPolicy::new(kind, Stream::Router.of(seed)), loads: Loads::new(first, replicas) }
    }

    /// The replicas that take requests, in order.
    #[inline]
    pub(in crate::cluster) fn accepting(&self) -> &[ReplicaId] {
        self.loads.accepting()
    }

    #[inline]
    pub(in crate::cluster) fn in_flight(&self) -> u32 {
        self.loads.in_flight()
    }

    pub(in crate::cluster) fn is_idle(&self, replica: ReplicaId) -> bool {
        self.loads[replica].requests == 0
    }

    pub(in crate::cluster) fn set_accepting(&mut self, replica: ReplicaId, accepts: bool) {
        self.loads.set_accepting(replica, accepts);
        self.policy.accepting_changed(replica, &self.loads);
    }

    /// Picks a replica, unless none takes requests. `cached` gives the tokens of the prompt that a replica has.
    #[inline]
    pub(in crate::cluster) fn route(
        &mut self,
        query: Query,
        affinity: &mut SessionAffinity,
        cached: impl Fn(ReplicaId) -> u32,
    ) -> Option<Routed> {
        // A decode replica computes no prompt, so it is chosen by its load alone.
        let (to_compute, session) = match query.role {
            Role::Decode => (0, None),
            Role::Colocated | Role::Prefill => (query.prompt_tokens, query.session),
        };
        let reads_caches = query.has_prefix && query.role != Role::Decode && self.policy.reads_caches();
        let uncached = |replica: ReplicaId| if reads_caches { to_compute - cached(replica) } else { to_compute };
        let replica = match (session.and_then(|session| affinity.last_replica(session)), self.loads.accepting()) {
            (Some(last), _) if self.loads.accepts(last) => last,
            (_, []) => return None,
            (_, &[only]) => only,
            _ => self.policy.pick(&self.loads, uncached),
        };
        if let Some(session) = session {
            affinity.remember(session, replica);
        }
        let routed = Routed { replica, prompt_tokens: query.prompt_tokens, pending_tokens: uncached(replica) };
        let load = self.loads.add(replica, routed.prompt_tokens, routed.pending_tokens);
        self.policy.requests_changed(replica, load.requests);
        Some(routed)
    }

    #[inline]
    pub(in crate::cluster) fn prompt_computed(&mut self, routed: &mut Routed) {
        self.loads.mark_computed(routed.replica, std::mem::take(&mut routed.pending_tokens));
    }

    #[inline]
    pub(in crate::cluster) fn release(&mut self, routed: Routed) {
        let load = self.loads.remove(routed.replica, routed.prompt_tokens, routed.pending_tokens);
        self.policy.requests_changed(routed.replica, load.requests);
    }
}

#[cfg(test)]
mod tests {
    use slotmap::SlotMap;

    use super::*;
    use crate::scenario::Router::{LeastLoaded, PowerOfTwo, PrefixAware, Random, RoundRobin};

    const QUERY: Query = Query { role: Role::Colocated, prompt_tokens: 100, has_prefix: true, session: None };

    /// Its replicas are 10, 11 and so on, as in a pool that is not the first.
    fn router(kind: scenario::Router, replicas: u32) -> Router {
        let mut router = Router::new(kind, ReplicaId::new(10), replicas, 1);
        for index in 10..10 + replicas as usize {
            router.set_accepting(ReplicaId::new(index), true);
        }
        router
    }

    fn route(router: &mut Router) -> Routed {
        router.route(QUERY, &mut SessionAffinity::default(), |_| 0).unwrap()
    }

    fn picks<const COUNT: usize>(router: &mut Router) -> [usize; COUNT] {
        std::array::from_fn(|_| route(router).replica().index())
    }

    #[test]
    fn round_robin_passes_over_a_replica_that_takes_no_requests() {
        let mut router = router(RoundRobin, 3);
        assert_eq!(picks(&mut router), [10, 11, 12]);
        router.set_accepting(ReplicaId::new(11), false);
        assert_eq!(picks(&mut router), [10, 12, 10]);
    }

    #[test]
    fn least_loaded_follows_releases_and_outages() {
        let mut router = router(LeastLoaded, 3);
        let [_, second, _] = std::array::from_fn(|_| route(&mut router));
        router.release(second);
        assert_eq!(picks(&mut router), [11, 10]);
        router.set_accepting(ReplicaId::new(11), false);
        assert_eq!(picks(&mut router), [12, 10, 12]);
        router.set_accepting(ReplicaId::new(11), true);
        assert_eq!((picks(&mut router), router.in_flight()), ([11, 11, 10], 10));
    }

    #[test]
    fn random_gives_each_replica_its_share() {
        let picked = picks::<4000>(&mut router(Random, 4));
        for replica in 10..14 {
            // The count is binomial, with a standard deviation of 27.
            assert!(picked.iter().filter(|&&other| other == replica).count().abs_diff(1000) < 4 * 27);
        }
    }

    #[test]
    fn the_power_of_two_compares_both_of_two_replicas() {
        let mut router = router(PowerOfTwo, 2);
        for _ in 0..50 {
            let [first, second] = picks(&mut router);
            assert_ne!(first, second);
        }
    }

    #[test]
    fn prefix_aware_weighs_a_cached_prefix_against_the_load() {
        let (mut router, warm) = (router(PrefixAware, 2), ReplicaId::new(11));
        let route = |router: &mut Router, prompt_tokens: u32, cached: u32| {
            let cached = |replica: ReplicaId| if replica == warm { cached } else { 0 };
            router.route(Query { prompt_tokens, ..QUERY }, &mut SessionAffinity::default(), cached).unwrap()
        };
        let mut first = route(&mut router, 100, 60);
        assert_eq!(first.replica(), warm);
        // With 100 tokens held and 40 pending there, a prefix has to save more than 140.
        for (cached, wins) in [(139, false), (141, true)] {
            let routed = route(&mut router, 1000, cached);
            assert_eq!(routed.replica() == warm, wins);
            router.release(routed);
        }
        router.prompt_computed(&mut first);
        assert_eq!(route(&mut router, 1000, 101).replica(), warm);
    }

    #[test]
    fn a_session_keeps_its_replica_while_that_takes_requests() {
        let (mut router, mut affinity) = (router(RoundRobin, 3), SessionAffinity::default());
        let session = Some(SlotMap::<SessionId, ()>::with_key().insert(()));
        let mut route = |router: &mut Router, role: Role| {
            router.route(Query { role, session, ..QUERY }, &mut affinity, |_| 0).unwrap().replica().index()
        };
        // A decode replica is picked by the policy, and is not remembered.
        assert_eq!([Role::Prefill, Role::Decode, Role::Prefill].map(|role| route(&mut router, role)), [10, 11, 10]);
        router.set_accepting(ReplicaId::new(10), false);
        assert_eq!(route(&mut router, Role::Prefill), 11);
        router.set_accepting(ReplicaId::new(10), true);
        assert_eq!(route(&mut router, Role::Prefill), 11);
    }

    #[test]
    fn nothing_is_routed_while_no_replica_takes_requests() {
        let mut router = Router::new(LeastLoaded, ReplicaId::new(0), 2, 1);
        assert!(router.route(QUERY, &mut SessionAffinity::default(), |_| 0).is_none());
        assert_eq!(router.in_flight(), 0);
    }
}
