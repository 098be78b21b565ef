//! A scenario's load as one number that studies can turn up and down.

use serde_json::{Value, json};

use crate::context::Context;
use crate::deployment::ResolvedTenant;
use crate::error::Result;
use crate::input::document::number;
use crate::scenario::{Scenario, Source};
use crate::units::{figure, significant};

/// The load of all workloads together. With tenants, each keeps its share of it.
#[derive(Debug, Clone)]
pub struct Load {
    /// It counts clients, not arrivals per second.
    pub closed: bool,
    /// It counts sessions, not requests.
    pub sessions: bool,
    /// As the scenario states it.
    pub stated: f64,
    /// The keys that carry load, whether each counts clients, and its stated value.
    keys: Vec<(String, bool, f64)>,
}

impl Load {
    pub(super) fn of(source: &Source, scenario: &Scenario) -> Result<Self> {
        let (mut keys, mut rate, mut clients) = (Vec::<(String, bool, f64)>::new(), 0.0, 0.0);
        for (tenant, (name, settings)) in
            ResolvedTenant::all(scenario, &Context::default())?.into_iter().zip(scenario.all_tenants())
        {
            let tenant = tenant.rate().map_or(settings.workload.concurrency.unwrap_or(1).into(), |rate| rate.0);
            let closed = settings.workload.concurrency.is_some();
            *(if closed { &mut clients } else { &mut rate }) += tenant;
            let key = if closed { "concurrency" } else { "rate" };
            let shared = name.is_empty() || settings.share.is_some();
            let path = if shared { format!("workload.{key}") } else { format!("tenants.{name}.workload.{key}") };
            let whole = match settings.share {
                Some(_) if closed => source.get(&path).and_then(Value::as_f64).unwrap_or(tenant),
                Some(share) => tenant / share.0,
                None => tenant,
            };
            if keys.iter().all(|(other, ..)| *other != path) {
                keys.push((path, closed, whole));
            }
        }
        let sessions = scenario.all_tenants().iter().all(|(_, tenant)| tenant.workload.session.is_some());
        Ok(Self { closed: rate == 0.0, sessions, stated: if rate == 0.0 { clients } else { rate }, keys })
    }

    /// The nearest load that can be written: whole clients, or a rate of three digits.
    pub(super) fn rounded(&self, load: f64) -> f64 {
        if self.closed { load.round().max(1.0) } else { significant(load, 3) }
    }

    /// The overrides that give this load.
    pub(super) fn overrides(&self, load: f64) -> impl Iterator<Item = (String, Value)> {
        self.keys.iter().map(move |(path, closed, stated)| {
            let value = stated * load / self.stated;
            (
                path.clone(),
                if *closed { number(value.round().max(1.0)) } else { json!(format!("{}/s", significant(value, 6))) },
            )
        })
    }

    pub(super) fn applied(&self, source: &Source, load: f64) -> Result<Source> {
        self.overrides(load).try_fold(source.alone(), |source, (path, value)| source.with(&path, value))
    }

    /// What it counts.
    pub fn unit(&self) -> &'static str {
        match (self.closed, self.sessions) {
            (true, _) => "concurrent users",
            (false, true) => "sessions/s",
            (false, false) => "requests/s",
        }
    }

    /// A load in words.
    pub fn describe(&self, load: f64) -> String {
        format!("{} {}", figure(load), self.unit())
    }
}
