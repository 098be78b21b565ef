//! A scenario's load as one number that studies can turn up and down.

use serde::{Serialize, Serializer};

use crate::context::Context;
use crate::deployment::ResolvedTenant;
use crate::error::Result;
use crate::scenario::{Axis, Load, Overrides, Scenario};
use crate::units::{Rate, Share, significant};

/// What a load counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoadUnit {
    /// Requests per second of an open loop.
    Requests,
    /// Sessions per second of an open loop.
    Sessions,
    /// Clients of a closed loop.
    Clients,
}

/// The load of all workloads together. It serialises as its amount.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct TotalLoad {
    /// Per second, or a number of clients.
    pub amount: f64,
    /// With both open and closed loops, only the open ones are counted.
    pub unit: LoadUnit,
}

impl Serialize for TotalLoad {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.amount)
    }
}

impl TotalLoad {
    pub(super) fn is_closed(self) -> bool {
        self.unit == LoadUnit::Clients
    }

    /// The nearest load to this amount that reads well: whole clients, or a rate of three digits.
    pub(super) fn near(self, amount: f64) -> Self {
        Self { amount: if self.is_closed() { amount.round().max(1.0) } else { significant(amount, 3) }, ..self }
    }

    /// So many times this load, rounded likewise.
    pub(super) fn times(self, factor: f64) -> Self {
        self.near(self.amount * factor)
    }

    /// The same, but at least one client away, as long as one is left.
    pub(super) fn beyond(self, factor: f64) -> Self {
        let scaled = self.times(factor);
        if self.is_closed() && scaled == self { self.near(self.amount + (factor - 1.0).signum()) } else { scaled }
    }
}

/// Sets a scenario's total load. Each tenant keeps its share of it.
#[derive(Debug, Clone)]
pub(super) struct LoadControl {
    stated: TotalLoad,
    /// The stated loads: a tenant's own by its name, or else the scenario's.
    parts: Vec<(Option<String>, Load)>,
}

impl LoadControl {
    pub(super) fn of(scenario: &Scenario, context: &Context<'_>) -> Result<Self> {
        let tenants = ResolvedTenant::all(scenario, context)?;
        let (mut parts, mut rate, mut clients) = (Vec::new(), 0.0, 0.0);
        let (mut shares, mut rate_of_shares) = (0.0, 0.0);
        for tenant in &tenants {
            let own_rate = tenant.rate().map_or(0.0, |rate| rate.0);
            rate += own_rate;
            clients += f64::from(tenant.workload.concurrency.unwrap_or(0));
            match scenario.tenants.get(&tenant.name).map_or(Some(Share(1.0)), |tenant| tenant.share) {
                Some(share) => (shares, rate_of_shares) = (shares + share.0, rate_of_shares + own_rate),
                None => parts.push((Some(tenant.name.clone()), tenant.load())),
            }
        }
        if parts.len() < tenants.len() {
            // A trace at its own pace states no load, so the rate that its tenants really offer stands in.
            parts.insert(0, (None, scenario.workload.load().unwrap_or(Load::Rate(Rate(rate_of_shares / shares)))));
        }
        let stated = if rate == 0.0 {
            TotalLoad { amount: clients, unit: LoadUnit::Clients }
        } else if tenants.iter().all(|tenant| tenant.workload.session.is_some()) {
            TotalLoad { amount: rate, unit: LoadUnit::Sessions }
        } else {
            TotalLoad { amount: rate, unit: LoadUnit::Requests }
        };
        Ok(Self { stated, parts })
    }

    pub(super) fn stated(&self) -> TotalLoad {
        self.stated
    }

    fn parts_at(&self, total: TotalLoad) -> impl Iterator<Item = (Option<&str>, Load)> {
        let scaled = move |stated: f64| stated * total.amount / self.stated.amount;
        self.parts.iter().map(move |(owner, stated)| {
            let load = match *stated {
                Load::Rate(rate) => Load::Rate(Rate(significant(scaled(rate.0), 6))),
                Load::Clients(clients) => Load::Clients(scaled(clients.into()).round().max(1.0) as u32),
            };
            (owner.as_deref(), load)
        })
    }

    /// The scenario at another load.
    pub(super) fn apply(&self, scenario: &Scenario, total: TotalLoad) -> Scenario {
        let mut scenario = scenario.clone();
        for (owner, load) in self.parts_at(total) {
            match owner {
                Some(tenant) => scenario.tenants[tenant].workload.set_load(load),
                None => scenario.set_shared_load(load),
            }
        }
        scenario
    }

    /// What a user would set to get this load. Results carry it as a label.
    pub(super) fn as_overrides(&self, total: TotalLoad) -> Overrides {
        self.parts_at(total).map(|(owner, load)| Axis::load_override(owner, load)).collect()
    }

    /// The x-axis of results at these loads, of which there is at least one.
    pub(super) fn axis(&self, loads: &[TotalLoad]) -> Axis {
        let firsts = loads.iter().filter_map(|&load| self.as_overrides(load).into_iter().next());
        let (mut keys, values): (Vec<_>, _) = firsts.unzip();
        Axis { key: keys.swap_remove(0), values }
    }
}
