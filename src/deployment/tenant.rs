//! One stream of traffic with its trace read: how much it offers, and for how long.

use std::sync::Arc;

use super::demand::Demand;
use crate::context::Context;
use crate::error::{At, Result, ensure};
use crate::formats::trace::{Trace, TraceInfo};
use crate::scenario::{Client, Distribution, Load, Scenario, Slo, Tenant, Workload};
use crate::units::{Rate, Seconds, Time};

/// When a workload stops sending.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RunLength {
    /// After this many tasks: single requests, or sessions.
    Count(u64),
    Duration(Time),
}

/// The mean task, which is one request or a whole session.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TaskShape {
    pub turns: f64,
    pub calls_per_turn: f64,
    pub between_turns: Seconds,
}

impl TaskShape {
    pub(crate) fn calls(self) -> f64 {
        self.turns * self.calls_per_turn
    }
}

/// A tenant with every default settled. A scenario without `tenants` has one, whose name is empty.
#[derive(Debug, Clone)]
pub(crate) struct ResolvedTenant {
    pub name: String,
    pub workload: Workload,
    pub slo: Option<Slo>,
    pub client: Client,
    pub priority: u8,
    pub rate_limit: Option<Rate>,
    /// The position of its dedicated pool.
    pub pool: Option<usize>,
    pub trace: Option<Arc<Trace>>,
}

fn mean<T>(distribution: Option<&Distribution<T>>) -> f64 {
    distribution.map_or(0.0, |distribution| distribution.shape.mean())
}

fn most<T>(distribution: Option<&Distribution<T>>) -> f64 {
    distribution.map_or(0.0, |distribution| distribution.shape.range().1)
}

impl ResolvedTenant {
    /// Every tenant of a scenario, whether or not its pools fit.
    pub(crate) fn all(scenario: &Scenario, context: &Context<'_>) -> Result<Vec<Self>> {
        let resolve = |(name, tenant): (String, Tenant)| {
            let place = if name.is_empty() { "workload".to_owned() } else { format!("tenants.{name}.workload") };
            Self::new(name, tenant, scenario, context).at(place)
        };
        scenario.all_tenants().into_iter().map(resolve).collect()
    }

    fn new(name: String, tenant: Tenant, scenario: &Scenario, context: &Context<'_>) -> Result<Self> {
        let resolved = Self {
            name,
            trace: tenant.workload.trace.as_deref().map(|path| context.trace(path)).transpose().at("trace")?,
            workload: tenant.workload,
            slo: tenant.slo,
            client: tenant.client.unwrap_or_default(),
            priority: tenant.priority,
            rate_limit: tenant.rate_limit,
            pool: tenant.pool.and_then(|pool| scenario.pools.get_index_of(&pool)),
        };
        resolved.check()?;
        Ok(resolved)
    }

    fn check(&self) -> Result<()> {
        let unused = self.trace_info().map(|trace| trace.unused_columns.join("`, `")).filter(|names| !names.is_empty());
        ensure!(
            self.rate().is_some() || self.workload.concurrency.is_some(),
            "trace: it has lengths but no times; add `rate` or `concurrency`{}",
            unused
                .map(|names| format!(". If the times are in `{names}`, name that `arrival_s` or `timestamp`"))
                .unwrap_or_default()
        );
        match (self.stated_length(), self.workload.rate) {
            (Some(RunLength::Duration(duration)), Some(rate)) => ensure!(
                rate.count_in(duration.seconds()) <= Workload::REQUEST_LIMIT as f64,
                "{rate} for {duration} is more than the limit of {} requests",
                Workload::REQUEST_LIMIT
            ),
            (Some(RunLength::Count(count)), Some(rate)) => ensure!(
                rate.time_for(count as f64) <= Time::LIMIT.seconds(),
                "{count} requests at {rate} take longer than the limit of {}",
                Time::LIMIT
            ),
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn trace_info(&self) -> Option<&TraceInfo> {
        self.trace.as_deref().map(Trace::info)
    }

    /// The length that the workload states, or that follows from its trace, its day or its schedule.
    pub(crate) fn stated_length(&self) -> Option<RunLength> {
        let workload = &self.workload;
        // A schedule's last stage lasts as long as the one before it.
        let mut starts = workload.schedule.iter().rev().map(|stage| stage.at).chain([Time::ZERO]);
        let scheduled = starts.next().zip(starts.next()).map(|(last, before)| last + (last - before));
        let implied = workload.daily.map(|_| Time::DAY).or(scheduled.filter(|&end| end > Time::ZERO));
        let count = workload.requests.or(workload.sessions).map(RunLength::Count);
        let whole_trace = self.trace_info().map(|trace| RunLength::Count(trace.rows));
        count.or(workload.duration.map(RunLength::Duration)).or(whole_trace).or(implied.map(RunLength::Duration))
    }

    /// Whether arrivals follow a trace's own times, scaled or not.
    pub(crate) fn replays(&self) -> bool {
        let Workload { concurrency, arrivals, rate, .. } = &self.workload;
        let timed = |trace: &TraceInfo| trace.duration_s.is_some_and(|duration| duration > 0.0 || rate.is_none());
        concurrency.is_none() && arrivals.is_none() && self.trace_info().is_some_and(timed)
    }

    /// Tasks per second of an open loop.
    pub(crate) fn rate(&self) -> Option<Rate> {
        self.workload.rate.or_else(|| self.trace_info().filter(|_| self.replays()).map(|trace| Rate(trace.rate())))
    }

    pub(crate) fn load(&self) -> Load {
        self.rate().map_or(Load::Clients(self.workload.concurrency.unwrap_or(1)), Load::Rate)
    }

    pub(crate) fn task_shape(&self) -> TaskShape {
        match &self.workload.session {
            None => TaskShape { turns: 1.0, calls_per_turn: 1.0, between_turns: Seconds::ZERO },
            Some(session) => TaskShape {
                turns: session.turns.shape.mean(),
                calls_per_turn: session.parallel_calls.into(),
                between_turns: Seconds(mean(session.think_time.as_ref()) + mean(session.tool_time.as_ref())),
            },
        }
    }

    pub(crate) fn demand(&self) -> Demand {
        let workload = &self.workload;
        let (input, answer, longest) = match self.trace_info() {
            Some(trace) => (trace.mean_input_tokens, trace.mean_output_tokens, trace.longest.into()),
            None => {
                let (input, output) = (workload.input_tokens.as_ref(), workload.output_tokens.as_ref());
                (mean(input), mean(output), most(input) + most(output))
            }
        };
        let task = self.task_shape();
        let history = (task.turns - 1.0) * task.calls_per_turn * (input + answer);
        Demand {
            input_tokens: input + history / 2.0,
            output_tokens: answer + mean(workload.reasoning_tokens.as_ref()),
            longest: longest + history + most(workload.reasoning_tokens.as_ref()),
            clients: workload.concurrency,
            shares_prefixes: workload.shared_prefix.is_some()
                || workload.session.is_some()
                || self.trace_info().is_some_and(|trace| trace.has_prefixes),
        }
    }

    /// The tenants' demands, each weighted by its rate or its clients.
    pub(crate) fn combined_demand(tenants: &[Self]) -> Demand {
        let weight = |tenant: &Self| match tenant.load() {
            Load::Rate(rate) => rate.0,
            Load::Clients(clients) => clients.into(),
        };
        let total: f64 = tenants.iter().map(weight).sum();
        let mut sum = Demand { clients: Some(0), ..Demand::default() };
        for tenant in tenants {
            let (own, share) = (tenant.demand(), weight(tenant) / total);
            sum.input_tokens += own.input_tokens * share;
            sum.output_tokens += own.output_tokens * share;
            sum.longest = sum.longest.max(own.longest);
            sum.clients = sum.clients.zip(own.clients).map(|(others, own)| others + own);
            sum.shares_prefixes |= own.shares_prefixes;
        }
        sum
    }
}
