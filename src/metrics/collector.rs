//! Sorts each ended request into the groups that are reported.

use std::collections::BTreeMap;

use enum_map::EnumMap;

use super::group::{Curves, Group, PromptClass};
use super::histogram::Histogram;
use super::outcome::{Ending, Outcome, Phase, Refusal};
use super::span::Span;
use super::tally::{Judgement, Tally, Weight};
use crate::deployment::ResolvedScenario;
use crate::scenario::{Role, Slo};
use crate::units::Time;

/// Later requests are counted in the last window.
const WINDOW_LIMIT: usize = 1000;

/// Which groups to keep apart.
#[derive(Debug, Clone, Default)]
pub(crate) struct Groups {
    /// One for each tenant.
    pub(super) slos: Vec<Option<Slo>>,
    pub(super) by_tenant: bool,
    /// The number of pools, if requests can end in more than one.
    pub(super) pools: usize,
    pub(super) by_cache: bool,
    pub(super) window: Option<Time>,
    pub(super) reasoning: bool,
}

impl Groups {
    pub(crate) fn of(resolved: &ResolvedScenario) -> Self {
        let (scenario, tenants) = (resolved.scenario(), resolved.tenants());
        let endings = scenario.pools.values().filter(|pool| pool.role() != Role::Prefill).count();
        Self {
            slos: tenants.iter().map(|tenant| tenant.slo).collect(),
            by_tenant: !scenario.tenants.is_empty(),
            pools: if endings > 1 { scenario.pools.len() } else { 0 },
            by_cache: scenario.gateway.semantic_cache.is_some(),
            window: resolved.plan().window,
            reasoning: tenants.iter().any(|tenant| tenant.workload.reasoning_tokens.is_some()),
        }
    }
}

/// Tallies of ended requests. Its size does not grow with their number.
pub(crate) struct Collector {
    groups: Groups,
    all: Tally,
    tenants: Vec<Tally>,
    pools: Vec<Tally>,
    cache_hits: Tally,
    cache_misses: Tally,
    windows: Vec<Tally>,
    /// TTFT by the power of two that the prompt length reaches.
    by_prompt: [Histogram; 32],
    phases: EnumMap<Phase, u128>,
    refusals: BTreeMap<Refusal, u64>,
    wrong_hits: u64,
    cut_sessions: u64,
    last_end: Time,
}

impl Collector {
    pub(crate) fn new(groups: Groups) -> Self {
        Self {
            all: Tally::default(),
            tenants: vec![Tally::default(); if groups.by_tenant { groups.slos.len() } else { 0 }],
            pools: vec![Tally::default(); groups.pools],
            cache_hits: Tally::default(),
            cache_misses: Tally::default(),
            windows: Vec::new(),
            by_prompt: Default::default(),
            phases: EnumMap::default(),
            refusals: BTreeMap::new(),
            wrong_hits: 0,
            cut_sessions: 0,
            last_end: Time::ZERO,
            groups,
        }
    }

    /// Records a request that the cluster finished with at `now`. `measured` is as far as it is known by then.
    #[inline]
    pub(crate) fn add(&mut self, outcome: &Outcome, now: Time, measured: Span) {
        let (tpot, reasoning) = (outcome.tpot(), self.groups.reasoning);
        let judgement = self.groups.slos[outcome.tenant].as_ref().map(|slo| Judgement::of(outcome, tpot, slo));
        let generating = now - outcome.generation;
        let weight = Weight {
            measured: measured.is_open(),
            request: measured.share(generating - outcome.phases[Phase::Prefill], now),
            tokens: measured.share(generating, now),
        };
        let add_to = |tally: &mut Tally| tally.add(outcome, tpot, judgement, weight, reasoning);
        self.last_end = self.last_end.max(outcome.end);
        add_to(&mut self.all);
        if let Some(tenant) = self.tenants.get_mut(outcome.tenant) {
            add_to(tenant);
        }
        match outcome.ending {
            Ending::Served(pool) if pool < self.pools.len() => add_to(&mut self.pools[pool]),
            Ending::Served(_) => {}
            Ending::Cached { wrong } => self.wrong_hits += u64::from(wrong),
            Ending::Refused(reason) => *self.refusals.entry(reason).or_default() += 1,
        }
        if self.groups.by_cache {
            let is_hit = matches!(outcome.ending, Ending::Cached { .. });
            add_to(if is_hit { &mut self.cache_hits } else { &mut self.cache_misses });
        }
        if let Some(length) = self.groups.window {
            let index = ((outcome.sent.0 / length.0) as usize).min(WINDOW_LIMIT - 1);
            self.windows.resize_with(self.windows.len().max(index + 1), Tally::default);
            self.windows[index].add(outcome, tpot, judgement, Weight::WHOLE, reasoning);
        }
        if weight.measured && outcome.refusal().is_none() {
            self.by_prompt[outcome.input_tokens.ilog2() as usize].add(outcome.ttft(), 1);
            for (sum, time) in self.phases.values_mut().zip(outcome.phases.values()) {
                *sum += u128::from(time.0);
            }
        }
    }

    /// Records a session's time, or `None` if one of its requests was not served.
    pub(crate) fn add_session(&mut self, tenant: usize, time: Option<Time>, measured: Span) {
        self.cut_sessions += u64::from(time.is_none());
        if measured.is_open() {
            let limit = self.groups.slos[tenant].and_then(|slo| slo.session);
            self.all.add_session(time, limit);
            if let Some(tenant) = self.tenants.get_mut(tenant) {
                tenant.add_session(time, limit);
            }
        }
    }

    /// When the last answer or refusal reached its client.
    pub(crate) fn last_end(&self) -> Time {
        self.last_end
    }

    pub(super) fn offered(&self) -> u64 {
        self.all.requests.offered
    }

    pub(super) fn measured(&self) -> u64 {
        self.all.requests.measured
    }

    /// The requests that one pool finished, if pools are kept apart and it finished any.
    pub(super) fn served_by(&self, pool: usize) -> Option<u64> {
        self.pools.get(pool).map(|tally| tally.requests.offered).filter(|&requests| requests > 0)
    }

    pub(super) fn refusals(&self) -> impl Iterator<Item = (Refusal, u64)> {
        self.refusals.iter().map(|(&reason, &requests)| (reason, requests))
    }

    pub(super) fn wrong_hits(&self) -> u64 {
        self.wrong_hits
    }

    /// Sessions that stopped at a request that was not served.
    pub(super) fn cut_sessions(&self) -> u64 {
        self.cut_sessions
    }

    /// A group that mixes tenants is judged at the strictest tenant's percentile.
    fn summarise_mixed(&self, tally: &Tally, span: Span) -> Group {
        let strictest = self.groups.slos.iter().flatten().map(|slo| slo.percentile).reduce(f64::max);
        tally.summarise(span.length(), strictest)
    }

    /// All requests. With tenants, the SLO is met when each tenant's is.
    pub(super) fn overall(&self, measured: Span) -> Group {
        let mut group = self.summarise_mixed(&self.all, measured);
        group.requests.reasons = self.refusals().collect();
        if self.groups.by_tenant
            && let Some(slo) = &mut group.slo
        {
            slo.met = self.tenants(measured).all(|tenant| tenant.slo.is_none_or(|slo| slo.met));
        }
        group
    }

    pub(super) fn tenants(&self, measured: Span) -> impl Iterator<Item = Group> {
        let percentiles = self.groups.slos.iter().map(|slo| slo.map(|slo| slo.percentile));
        self.tenants
            .iter()
            .zip(percentiles)
            .map(move |(tally, percentile)| tally.summarise(measured.length(), percentile))
    }

    /// The requests that one pool finished, if pools are kept apart and it finished any.
    pub(super) fn pool(&self, index: usize, measured: Span) -> Option<Group> {
        let tally = self.pools.get(index)?;
        (tally.requests.offered > 0).then(|| self.summarise_mixed(tally, measured))
    }

    pub(super) fn cache_hits(&self, measured: Span) -> Group {
        self.summarise_mixed(&self.cache_hits, measured)
    }

    pub(super) fn cache_misses(&self, measured: Span) -> Group {
        self.summarise_mixed(&self.cache_misses, measured)
    }

    /// Each window of time, and the requests sent in it.
    pub(super) fn windows(&self) -> impl Iterator<Item = (Span, Group)> {
        let length = self.groups.window.unwrap_or_default();
        self.windows.iter().enumerate().map(move |(index, tally)| {
            let from = Time(length.0 * index as u64);
            let to = if index + 1 == WINDOW_LIMIT { self.last_end } else { self.last_end.min(from + length) };
            let span = Span { from, to };
            (span, self.summarise_mixed(tally, span))
        })
    }

    /// Means over the completed requests that are measured.
    pub(super) fn breakdown_ms(&self) -> EnumMap<Phase, f64> {
        let count = self.all.e2e.count().max(1) as f64;
        self.phases.map(|_, sum| sum as f64 / count / 1e9)
    }

    /// In the queues of replicas.
    pub(super) fn mean_wait_ms(&self) -> f64 {
        let breakdown = self.breakdown_ms();
        breakdown[Phase::Queue] + breakdown[Phase::DecodeQueue]
    }

    /// Running on replicas.
    pub(super) fn mean_service_ms(&self) -> f64 {
        let breakdown = self.breakdown_ms();
        breakdown[Phase::Prefill] + breakdown[Phase::Decode] + breakdown[Phase::Stalls]
    }

    pub(super) fn by_prompt(&self) -> Vec<PromptClass> {
        let class = |(power, ttft): (usize, &Histogram)| {
            Some(PromptClass {
                ttft_ms: ttft.distribution()?,
                from_tokens: 1 << power,
                to_tokens: (2 << power) - 1,
                requests: ttft.count(),
            })
        };
        self.by_prompt.iter().enumerate().filter_map(class).collect()
    }

    pub(super) fn curves(&self, gaps: &Histogram) -> Curves {
        [&self.all.ttft, &self.all.tpot, gaps, &self.all.e2e].map(Histogram::curve)
    }
}
