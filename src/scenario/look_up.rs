//! From a file's keys to a checked scenario: profiles are looked up, and pools and tenants inherit.

use serde_json::{Value, json};

use super::description::Scenario;
use super::file::{PoolFile, ScenarioFile, TenantFile};
use super::pool::{Pool, Served};
use super::tenant::{Tenant, inherited};
use super::workload::Workload;
use crate::error::{At, Result, bail, ensure};
use crate::input::{document, typed};
use crate::profile::{Library, Profile};

pub(super) fn scenario(file: ScenarioFile, library: &Library) -> Result<Scenario> {
    let format = file.format.unwrap_or(1);
    ensure!(format == 1, "format: this release reads format 1, not {format}");
    ensure!(!file.pools.is_empty(), "pools: give at least one, as in `pools: {{main: {{hardware: h100-sxm}}}}`");
    let pools = file.pools.iter().map(|(name, own)| Ok((name.clone(), pool(name, own, &file, library)?)));
    let tenants = file
        .tenants
        .iter()
        .map(|(name, own)| Ok((name.clone(), tenant(own, &file.workload).at(format_args!("tenants.{name}"))?)));
    let scenario = Scenario {
        pools: pools.collect::<Result<_>>()?,
        tenants: tenants.collect::<Result<_>>()?,
        name: file.name,
        note: file.note,
        seed: file.seed.unwrap_or(ScenarioFile::DEFAULT_SEED),
        kv_transfer: file.kv_transfer,
        client: file.client,
        gateway: file.gateway,
        workload: file.workload,
        slo: file.slo,
        window: file.window,
        plan: file.plan,
    };
    scenario.check()?;
    Ok(scenario)
}

fn pool(name: &str, own: &PoolFile, file: &ScenarioFile, library: &Library) -> Result<Pool> {
    let place = |key: &str| format!("pools.{name}.{key}");
    if let Some(hosted) = &own.hosted {
        let alone = PoolFile { hosted: Some(hosted.clone()), ..PoolFile::default() };
        ensure!(*own == alone, "pools.{name}: a `hosted` pool has no other key; remove them, or remove `hosted`");
        return Ok(Pool::Hosted { hosted: hosted.clone() });
    }
    let model = match (&own.model, &file.model) {
        (Some(own), _) => Profile::model(own, library).at(place("model"))?,
        (None, Some(shared)) => Profile::model(shared, library).at("model")?,
        (None, None) => bail!("missing key `model`, as in `model: llama-3.3-70b`; see `tokencast list`"),
    };
    let Some(hardware) = &own.hardware else {
        bail!("pools.{name}: missing key `hardware`, as in `hardware: h100-sxm`")
    };
    let hardware = Profile::hardware(hardware, library).at(place("hardware"))?;
    let speculation = own.speculation.as_ref().map(|speculation| {
        let draft_model = speculation.draft_model.as_ref().map(|draft| Profile::model(draft, library)).transpose();
        draft_model.map(|draft_model| speculation.with_draft_model(draft_model)).at(place("speculation.draft_model"))
    });
    let least_replicas = own.autoscale.map_or(0, |autoscale| autoscale.min_replicas.min(autoscale.max_replicas));
    Ok(Pool::Served(Box::new(Served {
        role: own.role.unwrap_or_default(),
        engine: Profile::engine(&own.engine, &hardware.engine, library).at(place("engine"))?,
        hardware,
        model,
        quantization: own.quantization.clone().unwrap_or_default().or(&file.quantization.clone().unwrap_or_default()),
        calibration: own.calibration.clone().or_else(|| file.calibration.clone()),
        replicas: own.replicas.unwrap_or(1).max(least_replicas),
        parallel: own.parallel,
        router: own.router.unwrap_or_default(),
        speculation: speculation.transpose()?,
        autoscale: own.autoscale,
        failures: own.failures.clone(),
    })))
}

fn tenant(own: &TenantFile, shared: &Workload) -> Result<Tenant> {
    let states = |keys: &[&str]| keys.iter().any(|&key| own.workload.get(key).is_some_and(|value| !value.is_null()));
    let has_load = states(&["rate", "concurrency", "trace"]);
    match own.share {
        Some(_) => ensure!(!has_load, "share: this tenant's workload states its own load; remove one of the two"),
        None => ensure!(has_load, "give `share`, or a load in its `workload`"),
    }
    let mut base = inherited(shared, own.share);
    // These keys stand in for each other, so stating one drops the others.
    if states(&["requests", "sessions", "duration"]) {
        (base.requests, base.sessions, base.duration) = (None, None, None);
    }
    if states(&["trace"]) {
        (base.input_tokens, base.output_tokens) = (None, None);
    }
    // A tenant's keys are overrides like any other, so they may be dotted paths.
    let mut workload = json!(base);
    for (path, value) in &own.workload {
        document::set(&mut workload, path, value.clone()).at("workload")?;
    }
    check_rate_unit(&workload).at("workload")?;
    Ok(Tenant {
        workload: typed(&workload).at("workload")?,
        slo: own.slo,
        client: own.client,
        priority: own.priority,
        rate_limit: own.rate_limit,
        pool: own.pool.clone(),
        share: own.share,
    })
}

/// A rate that says what it counts has to count what the workload starts. Only the written rate still has that unit.
pub(super) fn check_rate_unit(workload: &Value) -> Result<()> {
    let (rate, sessions) = (workload["rate"].as_str().unwrap_or_default(), !workload["session"].is_null());
    ensure!(
        !(sessions && (rate.contains("req") || rate.contains("rp"))),
        "rate: with `session`, the load is in sessions/s"
    );
    ensure!(sessions || !rate.contains("session"), "rate: `{rate}` counts sessions, and there is no `session`");
    Ok(())
}
