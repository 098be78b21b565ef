//! Which pool takes a request: its tenant's own, a route's, or the least loaded; and the overflow pool if that is full.

use rand::RngExt;

use crate::cluster::ids::{PoolId, TenantId};
use crate::deployment::ResolvedScenario;
use crate::random::Stream;
use crate::scenario::{self, Role, Scenario};
use crate::units::Share;
use crate::workload::Request;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Choice {
    pub pool: PoolId,
    /// Another pool, which answers again afterwards.
    pub escalate_to: Option<PoolId>,
}

struct Route {
    pool: PoolId,
    share: Option<Share>,
    max_input_tokens: Option<u32>,
    escalation: Option<(PoolId, Share)>,
}

#[derive(Clone, Copy)]
struct Overflow {
    pool: PoolId,
    /// Requests in flight per replica.
    from_load: f64,
}

pub(super) struct PoolChoice {
    /// One entry for each tenant, in order.
    dedicated: Vec<Option<PoolId>>,
    routes: Vec<Route>,
    /// The pools that take requests if there are no routes. There is at least one.
    shared: Vec<PoolId>,
    overflow: Option<Overflow>,
}

impl PoolChoice {
    pub(super) fn new(resolved: &ResolvedScenario) -> Self {
        let scenario = resolved.scenario();
        let id = |name: &String| PoolId::new(scenario.pools.get_index_of(name).expect("pool names were checked"));
        let route = |route: &scenario::Route| Route {
            pool: id(&route.pool),
            share: route.share,
            max_input_tokens: route.max_input_tokens,
            escalation: route.escalate.as_ref().map(|escalate| (id(&escalate.to), escalate.share)),
        };
        let dedicated: Vec<_> = resolved.tenants().iter().map(|tenant| tenant.pool.map(PoolId::new)).collect();
        let overflow = scenario.gateway.overflow.as_ref();
        let overflow =
            overflow.map(|overflow| Overflow { pool: id(&overflow.to), from_load: overflow.above_in_flight.into() });
        Self {
            shared: shared_pools(scenario, overflow.map(|overflow| overflow.pool), &dedicated),
            routes: scenario.gateway.routes.iter().map(route).collect(),
            dedicated,
            overflow,
        }
    }

    /// `load` gives a pool's requests in flight per replica. A request's draws are the same on every attempt.
    #[inline]
    pub(super) fn choose(&self, tenant: TenantId, request: &Request, load: impl Fn(PoolId) -> f64) -> Choice {
        let (mut pool, escalate_to) = if let Some(pool) = self.dedicated[tenant.index()] {
            (pool, None)
        } else if let Some(route) = self.route(request) {
            let is_drawn = |&(_, share): &(PoolId, Share)| Stream::Escalation.of(request.key).random_bool(share.0);
            (route.pool, route.escalation.filter(is_drawn).map(|(pool, _)| pool))
        } else {
            let least_loaded = self.shared.iter().copied().min_by(|&a, &b| load(a).total_cmp(&load(b)));
            (least_loaded.expect("a scenario has a pool that takes requests"), None)
        };
        if let Some(overflow) = self.overflow
            && load(pool) >= overflow.from_load
        {
            pool = overflow.pool;
        }
        Choice { pool, escalate_to: escalate_to.filter(|&next| next != pool) }
    }

    /// The first that matches, or else the last. One draw falls into the routes' shares, laid end to end.
    #[inline]
    fn route(&self, request: &Request) -> Option<&Route> {
        let last = self.routes.last()?;
        let mut draw: f64 = Stream::Route.of(request.key).random();
        for route in &self.routes {
            let is_drawn = route.share.is_none_or(|share| (0.0..share.0).contains(&draw));
            if is_drawn && route.max_input_tokens.is_none_or(|most| request.input <= most) {
                return Some(route);
            }
            draw -= route.share.map_or(0.0, |share| share.0);
        }
        Some(last)
    }
}

/// Pools that are kept for overflow or for one tenant take nothing else, unless there is no other.
fn shared_pools(scenario: &Scenario, overflow: Option<PoolId>, dedicated: &[Option<PoolId>]) -> Vec<PoolId> {
    let takes_prompts = |&index: &usize| scenario.pools[index].role() != Role::Decode;
    let mut shared: Vec<PoolId> = (0..scenario.pools.len()).filter(takes_prompts).map(PoolId::new).collect();
    for kept in [&[overflow], dedicated] {
        let is_free = |pool: &PoolId| !kept.contains(&Some(*pool));
        if shared.iter().any(is_free) {
            shared.retain(is_free);
        }
    }
    shared
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::fixtures::{request, resolved};

    /// Among the pools `main`, `second` and `third`.
    fn pool_choice(gateway: &str) -> PoolChoice {
        let (second, third) = ("pools.second={hardware: h100-sxm}", "pools.third={hardware: h100-sxm}");
        PoolChoice::new(&resolved(&[second, third, &format!("gateway={gateway}")]))
    }

    fn choose(choice: &PoolChoice, request: &Request, loads: [f64; 3]) -> (usize, Option<usize>) {
        let Choice { pool, escalate_to } = choice.choose(TenantId::new(0), request, |pool| loads[pool.index()]);
        (pool.index(), escalate_to.map(PoolId::index))
    }

    #[test]
    fn the_overflow_pool_takes_requests_only_when_the_least_loaded_other_is_full() {
        let choice = pool_choice("{overflow: {to: third, above_in_flight: 4}}");
        let loads = [[1.0, 1.0, 0.0], [5.0, 3.5, 0.0], [5.0, 4.0, 9.0]];
        assert_eq!(loads.map(|loads| choose(&choice, &request(1, 1), loads).0), [0, 1, 2]);
    }

    #[test]
    fn routes_take_their_shares_of_the_prompts_that_they_match() {
        let choice = pool_choice("{routes: [{pool: main, share: 0.25, max_input_tokens: 10}, {pool: second}]}");
        let on_main = |input: u32| {
            (0..4000).filter(|&key| choose(&choice, &Request { key, ..request(input, 1) }, [0.0; 3]).0 == 0).count()
        };
        // The count is binomial, with a standard deviation of 27.
        assert!(on_main(10).abs_diff(1000) < 4 * 27);
        assert_eq!(on_main(11), 0);
    }

    #[test]
    fn a_request_is_not_escalated_to_the_pool_that_it_overflowed_to() {
        let choice = pool_choice(
            "{routes: [{pool: main, escalate: {to: second, share: 1}}, {pool: third}], overflow: {to: second, above_in_flight: 1}}",
        );
        assert_eq!(choose(&choice, &request(1, 1), [0.0; 3]), (0, Some(1)));
        assert_eq!(choose(&choice, &request(1, 1), [1.0; 3]), (1, None));
    }
}
