//! From a scenario back to a file's keys. Looking those up again gives a scenario that runs the same.

use serde_json::json;

use super::defaults::is_default;
use super::description::Scenario;
use super::file::{PoolFile, ScenarioFile, TenantFile};
use super::gateway::KvTransfer;
use super::plan::Plan;
use super::pool::{Pool, Role};
use super::tenant::{Tenant, inherited};
use super::workload::Workload;
use crate::input::document::difference;
use crate::profile::{Profile, Quantization};

pub(super) fn file(scenario: &Scenario) -> ScenarioFile {
    let mut pools: Vec<PoolFile> = scenario.pools.values().map(pool).collect();
    let tenants = scenario.tenants.iter().map(|(name, own)| (name.clone(), tenant(own, &scenario.workload)));
    // A file with `kv_transfer` and no use for it is refused, as when a variant had the prefill pool.
    let transfers_kv = scenario.pools.values().any(|pool| pool.role() == Role::Prefill);
    let may_transfer_kv = transfers_kv || scenario.plan != Plan::default();
    ScenarioFile {
        name: scenario.name.clone(),
        note: scenario.note.clone(),
        seed: Some(scenario.seed).filter(|&seed| seed != ScenarioFile::DEFAULT_SEED),
        model: take_common(&mut pools, |pool| &mut pool.model),
        quantization: take_common(&mut pools, |pool| &mut pool.quantization),
        calibration: take_common(&mut pools, |pool| &mut pool.calibration),
        pools: scenario.pools.keys().cloned().zip(pools).collect(),
        kv_transfer: if may_transfer_kv { scenario.kv_transfer } else { KvTransfer::default() },
        client: scenario.client,
        gateway: scenario.gateway.clone(),
        workload: scenario.workload.clone(),
        tenants: tenants.collect(),
        slo: scenario.slo,
        window: scenario.window,
        plan: scenario.plan.clone(),
        ..ScenarioFile::default()
    }
}

/// Takes a key out of the pools on simulated hardware if they all agree on it, so that it is written once.
fn take_common<T: PartialEq>(pools: &mut [PoolFile], key: fn(&mut PoolFile) -> &mut Option<T>) -> Option<T> {
    let values: Vec<&mut Option<T>> = pools.iter_mut().filter(|pool| pool.hosted.is_none()).map(key).collect();
    if values.iter().any(|value| *value != values[0]) {
        return None;
    }
    values.into_iter().fold(None, |_, value| value.take())
}

fn pool(pool: &Pool) -> PoolFile {
    let pool = match pool {
        Pool::Hosted { hosted } => return PoolFile { hosted: Some(hosted.clone()), ..PoolFile::default() },
        Pool::Served(served) => served,
    };
    let speculation = pool.speculation.as_ref().map(|speculation| {
        speculation.with_draft_model(speculation.draft_model.as_ref().map(|draft: &Profile<_>| draft.reference()))
    });
    PoolFile {
        role: Some(pool.role).filter(|role| !is_default(role)),
        hardware: Some(pool.hardware.reference()),
        model: Some(pool.model.reference()),
        engine: pool.engine.reference(),
        quantization: Some(pool.quantization.clone()).filter(|stated| *stated != Quantization::default()),
        calibration: pool.calibration.clone(),
        replicas: Some(pool.replicas),
        parallel: pool.parallel,
        router: Some(pool.router).filter(|router| !is_default(router)),
        speculation,
        autoscale: pool.autoscale,
        failures: pool.failures.clone(),
        hosted: None,
    }
}

fn tenant(tenant: &Tenant, shared: &Workload) -> TenantFile {
    TenantFile {
        workload: difference(&json!(inherited(shared, tenant.share)), &json!(tenant.workload)),
        slo: tenant.slo,
        client: tenant.client,
        priority: tenant.priority,
        rate_limit: tenant.rate_limit,
        pool: tenant.pool.clone(),
        share: tenant.share,
    }
}
