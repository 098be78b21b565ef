//! In front of the pools: the semantic cache, rate limits, load shedding, the circuit breaker, and the choice of pool.

use std::collections::VecDeque;

use rand::RngExt;

use super::Simulation;
use crate::metrics::{Ending, Refusal};
use crate::random::Stream;
use crate::replica::{AttemptId, Timing};
use crate::scenario::{Gateway, Role, Scenario};
use crate::units::{Rate, Time};
use crate::workload::Request;

/// A rate limit that lets one second's worth through at once.
#[derive(Debug, Clone, Copy)]
pub(super) struct TokenBucket {
    interval: Time,
    /// When it would be full again.
    full_at: Time,
}

impl TokenBucket {
    pub(super) fn new(rate: Rate) -> Self {
        Self { interval: Time::from_secs(1.0 / rate.0), full_at: Time::ZERO }
    }

    pub(super) fn take(&mut self, now: Time) -> bool {
        let after = self.full_at.max(now) + self.interval;
        // A nanosecond of grace keeps arrivals at exactly the limit from failing by rounding.
        let allowed = after - now <= Time::SECOND.max(self.interval) + Time(1000);
        if allowed {
            self.full_at = after;
        }
        allowed
    }
}

pub(super) struct GatewayState {
    in_flight: u32,
    /// The pools that take requests when no route names one.
    entries: Vec<u32>,
    /// Each route's pool, and the pool that it escalates to.
    routes: Vec<(u32, Option<u32>)>,
    overflow: Option<(u32, u32)>,
    /// Whether each of the last attempts failed, and how many did.
    recent: VecDeque<bool>,
    failures: u32,
    open_until: Time,
}

impl GatewayState {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let index = |name: &String| scenario.pools.get_index_of(name).expect("pool names were checked") as u32;
        let gateway = &scenario.gateway;
        let overflow = gateway.overflow.as_ref().map(|overflow| (index(&overflow.to), overflow.above_in_flight));
        let takes_requests = |pool: &u32| scenario.pools[*pool as usize].role() != Role::Decode;
        let mut entries: Vec<u32> = (0..scenario.pools.len() as u32).filter(takes_requests).collect();
        // Pools that are kept for overflow or for one tenant take nothing else, unless there is no other.
        let dedicated: Vec<u32> =
            scenario.tenants.values().filter_map(|tenant| tenant.pool.as_ref().map(index)).collect();
        for kept in [overflow.map(|(pool, _)| vec![pool]).unwrap_or_default(), dedicated] {
            if entries.iter().any(|pool| !kept.contains(pool)) {
                entries.retain(|pool| !kept.contains(pool));
            }
        }
        Self {
            in_flight: 0,
            entries,
            routes: gateway
                .routes
                .iter()
                .map(|route| (index(&route.pool), route.escalate.as_ref().map(|next| index(&next.to))))
                .collect(),
            overflow,
            recent: VecDeque::new(),
            failures: 0,
            open_until: Time::ZERO,
        }
    }
}

impl Gateway {
    /// If the request hits the semantic cache, whether the answer is wrong.
    #[inline]
    pub(super) fn hits_cache(&self, request: &Request) -> Option<bool> {
        let cache = self.semantic_cache?;
        let mut rng = Stream::SemanticCache.of(request.key);
        rng.random_bool(cache.hit_rate.0).then(|| rng.random_bool(cache.wrong_hit_rate.0))
    }

    /// The position of the route that takes a request.
    fn route(&self, request: &Request) -> usize {
        let mut luck: f64 = Stream::Route.of(request.key).random();
        let takes = self.routes.iter().position(|route| {
            let drawn = route.share.is_none_or(|share| (0.0..share.0).contains(&luck));
            luck -= route.share.map_or(0.0, |share| share.0);
            drawn && route.max_input_tokens.is_none_or(|most| request.input <= most)
        });
        takes.unwrap_or(self.routes.len() - 1)
    }
}

impl Simulation<'_, '_> {
    #[inline]
    pub(super) fn reach_gateway(&mut self, ticket: AttemptId) {
        let (settings, now) = (&self.resolved.scenario().gateway, self.now);
        let Some(call) = self.calls.get_mut(ticket.slot as usize).filter(|call| call.attempt == ticket.attempt) else {
            return;
        };
        let tenant = &mut self.tenants[call.tenant as usize];
        if tenant.bucket.as_mut().is_some_and(|bucket| !bucket.take(now)) {
            return self.refuse(ticket, Refusal::RateLimited);
        }
        if let Some(wrong) = settings.hits_cache(&call.request) {
            return self.end_call(ticket, Ending::Cached { wrong }, &Timing::instant(now));
        }
        if now < self.gateway.open_until {
            return self.refuse(ticket, Refusal::BreakerOpen);
        }
        if settings.max_in_flight.is_some_and(|most| self.gateway.in_flight >= most) {
            return self.refuse(ticket, Refusal::Shed);
        }
        self.gateway.in_flight += 1;
        call.journey.admitted = true;
        let mut pool = match tenant.pool {
            Some(pool) => pool,
            None if settings.routes.is_empty() => self.least_loaded(&self.gateway.entries),
            None => {
                let route = settings.route(&call.request);
                let share = settings.routes[route].escalate.as_ref().map_or(0.0, |escalate| escalate.share.0);
                let (pool, next) = self.gateway.routes[route];
                call.escalate_to = next.filter(|_| Stream::Escalation.of(call.request.key).random_bool(share));
                pool
            }
        };
        if let Some((spare, _)) = self.gateway.overflow.filter(|&(_, most)| self.load_behind(pool) >= f64::from(most)) {
            pool = spare;
        }
        self.dispatch(ticket, pool);
    }

    /// Requests in flight per replica that is up; for a prefill pool, on it or on its decode pool, whichever is more.
    fn load_behind(&self, pool: u32) -> f64 {
        let fleet = &self.fleets[pool as usize];
        fleet.load().max(
            fleet.partners.iter().map(|&decode| self.fleets[decode as usize].load()).reduce(f64::min).unwrap_or(0.0),
        )
    }

    /// The first of the pools with the fewest requests in flight per replica.
    #[inline]
    pub(super) fn least_loaded(&self, pools: &[u32]) -> u32 {
        match *pools {
            [only] => only,
            _ => *pools
                .iter()
                .min_by(|&&a, &&b| self.load_behind(a).total_cmp(&self.load_behind(b)))
                .expect("a scenario has a pool"),
        }
    }

    /// An attempt's answer is whole. It goes to the client, or is judged too weak and starts again on another pool.
    #[inline]
    pub(super) fn answer(&mut self, ticket: AttemptId, timing: &Timing) {
        let call = &mut self.calls[ticket.slot as usize];
        let pool = call.journey.pool;
        if let Some(next) = call.escalate_to.take().filter(|&next| next != call.journey.entry) {
            call.lost += self.now - call.journey.began;
            return self.dispatch(ticket, next);
        }
        self.leave_gateway(ticket, None);
        self.end_call(ticket, Ending::Served(pool as usize), timing);
    }

    /// Counts an attempt out, and opens the circuit breaker if too many of the last ones failed.
    #[inline]
    pub(super) fn leave_gateway(&mut self, ticket: AttemptId, refusal: Option<Refusal>) {
        if !std::mem::take(&mut self.calls[ticket.slot as usize].journey.admitted) {
            return;
        }
        let state = &mut self.gateway;
        state.in_flight -= 1;
        let Some(breaker) = self.resolved.scenario().gateway.circuit_breaker.filter(|_| self.now >= state.open_until)
        else {
            return;
        };
        let failed = refusal.is_some_and(Refusal::is_transient);
        state.recent.push_back(failed);
        state.failures += u32::from(failed);
        if state.recent.len() > breaker.attempts as usize {
            state.failures -= u32::from(state.recent.pop_front() == Some(true));
        }
        if f64::from(state.failures) >= breaker.failure_rate.0 * f64::from(breaker.attempts) {
            (state.open_until, state.failures) = (self.now + breaker.cooldown, 0);
            state.recent.clear();
        }
    }
}
