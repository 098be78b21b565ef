//! In front of the pools: rate limits, the semantic cache, the circuit breaker, load shedding and the choice of pool.

mod breaker;
mod pool_choice;

use rand::RngExt;

use self::breaker::CircuitBreaker;
use self::pool_choice::PoolChoice;
use super::ids::PoolId;
use super::in_flight::{InFlightRequest, Stage};
use super::token_bucket::TokenBucket;
use crate::deployment::ResolvedScenario;
use crate::metrics::Refusal;
use crate::random::Stream;
use crate::scenario::SemanticCache;
use crate::units::Time;
use crate::workload::Request;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Admission {
    /// It is in flight until it is given to [`Gateway::leave`].
    To(PoolId),
    Cached {
        wrong: bool,
    },
    Refused(Refusal),
}

pub(super) struct Gateway {
    overhead: Time,
    cache: Option<SemanticCache>,
    /// One entry for each tenant, in order.
    rate_limits: Vec<Option<TokenBucket>>,
    breaker: Option<CircuitBreaker>,
    max_in_flight: Option<u32>,
    in_flight: u32,
    pool_choice: PoolChoice,
}

impl Gateway {
    pub(super) fn new(resolved: &ResolvedScenario) -> Self {
        let settings = &resolved.scenario().gateway;
        Self {
            overhead: settings.overhead,
            cache: settings.semantic_cache,
            rate_limits: resolved.tenants().iter().map(|tenant| tenant.rate_limit.map(TokenBucket::new)).collect(),
            breaker: settings.circuit_breaker.map(CircuitBreaker::new),
            max_in_flight: settings.max_in_flight,
            in_flight: 0,
            pool_choice: PoolChoice::new(resolved),
        }
    }

    /// Its own work on an attempt, which comes before [`Gateway::admit`]. A cache hit skips retrieval.
    #[inline]
    pub(super) fn delay(&self, request: &Request) -> Time {
        let retrieval = if self.cache_hit(request).is_some() { Time::ZERO } else { request.retrieval };
        self.overhead + self.cache.map_or(Time::ZERO, |cache| cache.lookup) + retrieval
    }

    /// `load` gives a pool's requests in flight per replica.
    #[inline]
    pub(super) fn admit(
        &mut self,
        request: &mut InFlightRequest,
        now: Time,
        load: impl Fn(PoolId) -> f64,
    ) -> Admission {
        if self.rate_limits[request.tenant.index()].as_mut().is_some_and(|bucket| !bucket.take(now)) {
            return Admission::Refused(Refusal::RateLimited);
        }
        if let Some(hit) = self.cache_hit(&request.request) {
            return hit;
        }
        if self.breaker.as_ref().is_some_and(|breaker| breaker.is_open(now)) {
            return Admission::Refused(Refusal::BreakerOpen);
        }
        if self.max_in_flight.is_some_and(|most| self.in_flight >= most) {
            return Admission::Refused(Refusal::Shed);
        }
        let choice = self.pool_choice.choose(request.tenant, &request.request, load);
        self.in_flight += 1;
        request.stage = Stage::Admitted;
        request.escalate_to = choice.escalate_to;
        Admission::To(choice.pool)
    }

    /// A pool has answered. Returns the pool that has to answer again, or counts the attempt out.
    #[inline]
    pub(super) fn review_answer(&mut self, request: &mut InFlightRequest, now: Time) -> Option<PoolId> {
        let next = request.escalate_to.take();
        match next {
            Some(_) => request.lost += now - request.dispatched,
            None => self.leave(request, None, now),
        }
        next
    }

    /// Counts an attempt out, if it was admitted. Only a refusal that may pass counts towards the circuit breaker.
    #[inline]
    pub(super) fn leave(&mut self, request: &mut InFlightRequest, refusal: Option<Refusal>, now: Time) {
        if matches!(request.stage, Stage::Sending) {
            return;
        }
        request.stage = Stage::Sending;
        self.in_flight -= 1;
        if let Some(breaker) = &mut self.breaker {
            breaker.record(refusal.is_some_and(Refusal::is_transient), now);
        }
    }

    /// The draws follow from the request alone, so it gets the same whenever it asks.
    #[inline]
    fn cache_hit(&self, request: &Request) -> Option<Admission> {
        let cache = self.cache.as_ref()?;
        let mut rng = Stream::SemanticCache.of(request.key);
        rng.random_bool(cache.hit_rate.0).then(|| Admission::Cached { wrong: rng.random_bool(cache.wrong_hit_rate.0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::fixtures::{request, resolved};
    use crate::cluster::ids::TenantId;

    const TO_MAIN: Admission = Admission::To(PoolId::new(0));

    fn admit(gateway: &mut Gateway) -> (Admission, InFlightRequest) {
        let mut request = InFlightRequest::new(request(1, 1), TenantId::new(0), Time::ZERO);
        (gateway.admit(&mut request, Time::ZERO, |_| 0.0), request)
    }

    #[test]
    fn only_an_admitted_attempt_frees_a_place_when_it_leaves() {
        let mut gateway = Gateway::new(&resolved(&["gateway.max_in_flight=1"]));
        let [(first, mut admitted), (second, mut shed)] = [(); 2].map(|()| admit(&mut gateway));
        assert_eq!([first, second], [TO_MAIN, Admission::Refused(Refusal::Shed)]);
        gateway.leave(&mut shed, Some(Refusal::Shed), Time::ZERO);
        assert_eq!(admit(&mut gateway).0, Admission::Refused(Refusal::Shed));
        gateway.leave(&mut admitted, None, Time::ZERO);
        assert_eq!(admit(&mut gateway).0, TO_MAIN);
    }

    #[test]
    fn a_request_that_can_never_be_served_does_not_open_the_breaker() {
        let next_after = |refusal: Refusal| {
            let mut gateway = Gateway::new(&resolved(&["gateway.circuit_breaker={attempts: 1}"]));
            let (_, mut request) = admit(&mut gateway);
            gateway.leave(&mut request, Some(refusal), Time::ZERO);
            admit(&mut gateway).0
        };
        assert_eq!(next_after(Refusal::TooLongForModel), TO_MAIN);
        assert_eq!(next_after(Refusal::TimedOut), Admission::Refused(Refusal::BreakerOpen));
    }

    #[test]
    fn a_cache_hit_pays_for_the_look_up_but_not_for_retrieval() {
        let with_hit_rate = |rate: u32| {
            let settings = format!("gateway={{overhead: 1 ms, semantic_cache: {{hit_rate: {rate}, lookup: 2 ms}}}}");
            let mut gateway = Gateway::new(&resolved(&[&settings]));
            (gateway.delay(&Request { retrieval: Time::from_ms(40.0), ..request(1, 1) }).ms(), admit(&mut gateway).0)
        };
        assert_eq!([0, 1].map(with_hit_rate), [(43.0, TO_MAIN), (3.0, Admission::Cached { wrong: false })]);
    }

    #[test]
    fn an_escalated_request_loses_its_first_answer_and_stays_in_flight() {
        let mut gateway = Gateway::new(&resolved(&[
            "pools.large={hardware: h100-sxm}",
            "gateway={max_in_flight: 1, routes: [{pool: main, escalate: {to: large, share: 1}}]}",
        ]));
        let (_, mut request) = admit(&mut gateway);
        assert_eq!((gateway.review_answer(&mut request, Time(70)), request.lost), (Some(PoolId::new(1)), Time(70)));
        assert_eq!(admit(&mut gateway).0, Admission::Refused(Refusal::Shed));
        assert_eq!((gateway.review_answer(&mut request, Time(90)), request.lost), (None, Time(70)));
        assert_eq!(admit(&mut gateway).0, TO_MAIN);
    }
}
