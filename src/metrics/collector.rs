//! Sorts each ended request into the groups that are reported.

use std::collections::BTreeMap;

use enum_map::EnumMap;

use super::tally::{Judgement, Tally, Weight};
use super::{Curves, Ending, Group, Histogram, Outcome, Phase, PromptClass, Refusal};
use crate::deployment::ResolvedScenario;
use crate::scenario::{Role, Slo};
use crate::units::Time;

/// Later requests are counted in the last window.
const WINDOW_LIMIT: usize = 1000;

/// The measured part of a run. Either end is [`Time::NEVER`] until it is known.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub from: Time,
    pub to: Time,
}

impl Window {
    pub(crate) fn is_open(self) -> bool {
        self.from != Time::NEVER && self.to == Time::NEVER
    }

    /// The share of a span that lies inside.
    #[inline]
    pub(crate) fn share(self, start: Time, end: Time) -> f64 {
        if start >= self.from && end <= self.to {
            return 1.0;
        }
        (end.min(self.to) - start.max(self.from)).secs() / (end - start).max(Time::TICK).secs()
    }
}

/// Which groups to keep apart.
#[derive(Debug, Clone)]
pub(crate) struct Groups {
    /// Each tenant's SLO.
    pub slos: Vec<Option<Slo>>,
    pub by_tenant: bool,
    /// The number of pools, if requests can end in more than one.
    pub pools: usize,
    pub by_cache: bool,
    pub window: Option<Time>,
    pub reasoning: bool,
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

pub(crate) struct Collector {
    pub window: Window,
    groups: Groups,
    all: Tally,
    tenants: Vec<Tally>,
    pools: Vec<Tally>,
    /// Misses, then hits.
    cache: [Tally; 2],
    windows: Vec<Tally>,
    /// TTFT by the power of two that the prompt length reaches.
    by_prompt: [Histogram; 32],
    phases: EnumMap<Phase, u128>,
    pub refusals: BTreeMap<Refusal, u64>,
    pub wrong_hits: u64,
    pub cut_sessions: u64,
    pub last_end: Time,
}

impl Collector {
    pub(crate) fn new(groups: Groups, window: Window) -> Self {
        Self {
            window,
            all: Tally::default(),
            tenants: vec![Tally::default(); if groups.by_tenant { groups.slos.len() } else { 0 }],
            pools: vec![Tally::default(); groups.pools],
            cache: Default::default(),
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

    /// Records a request that the cluster finished with at `now`.
    #[inline]
    pub(crate) fn add(&mut self, outcome: &Outcome, now: Time) {
        let (tpot, reasoning) = (outcome.tpot(), self.groups.reasoning);
        let judgement = self.groups.slos[outcome.tenant].as_ref().map(|slo| Judgement::of(outcome, tpot, slo));
        let generating = now - outcome.generation;
        let weight = Weight {
            measured: self.window.is_open(),
            request: self.window.share(generating - outcome.phases[Phase::Prefill], now),
            tokens: self.window.share(generating, now),
        };
        self.last_end = self.last_end.max(outcome.end);
        self.all.add(outcome, tpot, judgement, weight, reasoning);
        let add = |tally: &mut Tally| tally.add(outcome, tpot, judgement, weight, reasoning);
        self.tenants.get_mut(outcome.tenant).map(add);
        match outcome.ending {
            Ending::Served(pool) => self.pools.get_mut(pool).into_iter().for_each(add),
            Ending::Cached { wrong } => self.wrong_hits += u64::from(wrong),
            Ending::Refused(reason) => *self.refusals.entry(reason).or_default() += 1,
        }
        if self.groups.by_cache {
            add(&mut self.cache[usize::from(matches!(outcome.ending, Ending::Cached { .. }))]);
        }
        if let Some(length) = self.groups.window {
            let index = ((outcome.sent.0 / length.0) as usize).min(WINDOW_LIMIT - 1);
            self.windows.resize_with(self.windows.len().max(index + 1), Tally::default);
            self.windows[index].add(
                outcome,
                tpot,
                judgement,
                Weight { measured: true, request: 1.0, tokens: 1.0 },
                reasoning,
            );
        }
        if weight.measured && outcome.refusal().is_none() {
            self.by_prompt[outcome.input_tokens.ilog2() as usize].add(outcome.ttft(), 1);
            for (sum, time) in self.phases.values_mut().zip(outcome.phases.values()) {
                *sum += u128::from(time.0);
            }
        }
    }

    /// Records a session's time, or `None` if one of its requests was not served.
    pub(crate) fn add_session(&mut self, tenant: usize, time: Option<Time>) {
        self.cut_sessions += u64::from(time.is_none());
        if self.window.is_open() {
            let limit = self.groups.slos[tenant].and_then(|slo| slo.session);
            self.all.add_session(time, limit);
            self.tenants.get_mut(tenant).into_iter().for_each(|tally| tally.add_session(time, limit));
        }
    }

    /// Requests that have ended, and those of them that are measured.
    pub(crate) fn counts(&self) -> (u64, u64) {
        (self.all.requests.offered, self.all.requests.measured)
    }

    /// The measured part of the run, once it is over.
    pub(crate) fn span(&self) -> (Time, Time) {
        (self.window.from, if self.window.to == Time::NEVER { self.last_end } else { self.window.to })
    }

    fn summarise(&self, tally: &Tally, percentile: Option<f64>) -> Group {
        let (from, to) = self.span();
        tally.summarise((to - from).secs(), percentile)
    }

    /// The strictest tenant's percentile.
    fn percentile(&self) -> Option<f64> {
        self.groups.slos.iter().flatten().map(|slo| slo.percentile).reduce(f64::max)
    }

    /// All requests. With tenants, the SLO is met when each tenant's is.
    pub(crate) fn overall(&self) -> Group {
        let mut group = self.summarise(&self.all, self.percentile());
        group.requests.reasons = self.refusals.iter().map(|(&reason, &count)| (reason, count)).collect();
        if let Some(slo) = group.slo.as_mut().filter(|_| self.groups.by_tenant) {
            slo.met = self.tenants().all(|tenant| tenant.slo.is_none_or(|slo| slo.met));
        }
        group
    }

    pub(crate) fn tenants(&self) -> impl Iterator<Item = Group> {
        self.tenants
            .iter()
            .zip(&self.groups.slos)
            .map(|(tally, slo)| self.summarise(tally, slo.map(|slo| slo.percentile)))
    }

    /// The requests that one pool finished, if pools are kept apart.
    pub(crate) fn pool(&self, index: usize) -> Option<Group> {
        self.pools
            .get(index)
            .filter(|tally| tally.requests.offered > 0)
            .map(|tally| self.summarise(tally, self.percentile()))
    }

    /// The semantic cache's misses, then its hits.
    pub(crate) fn cache(&self) -> [Group; 2] {
        self.cache.each_ref().map(|tally| self.summarise(tally, self.percentile()))
    }

    /// Each window's start and end, and the requests sent in it.
    pub(crate) fn windows(&self) -> impl Iterator<Item = (Time, Time, Group)> {
        let length = self.groups.window.unwrap_or_default();
        self.windows.iter().enumerate().map(move |(index, tally)| {
            let start = Time(length.0 * index as u64);
            let end = if index + 1 == WINDOW_LIMIT { self.last_end } else { self.last_end.min(start + length) };
            (start, end, tally.summarise((end - start).secs(), self.percentile()))
        })
    }

    /// Mean milliseconds by phase.
    pub(crate) fn breakdown(&self) -> EnumMap<Phase, f64> {
        let count = self.all.e2e.count().max(1) as f64;
        self.phases.map(|_, sum| sum as f64 / count / 1e9)
    }

    pub(crate) fn by_prompt(&self) -> Vec<PromptClass> {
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

    pub(crate) fn curves(&self, gaps: &Histogram) -> Curves {
        [&self.all.ttft, &self.all.tpot, gaps, &self.all.e2e].map(Histogram::curve)
    }
}
