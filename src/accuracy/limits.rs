//! The limits that a measured point must have had, where it does not state them.

use serde_json::{Value, json};

use super::measurement::Measurement;
use crate::context::Context;
use crate::deployment::ResolvedScenario;
use crate::error::Result;
use crate::input::document;
use crate::profile::Batching;
use crate::scenario::{Role, Source};

/// Memory shares that are tried in turn, until a measured point's load fits.
const MEMORY_SHARES: [&str; 2] = ["95%", "99%"];

/// The smallest and the largest token budget that any engine has by default.
const LEAST_BUDGET: u32 = 2048;
const MOST_BUDGET: u32 = 16_384;

/// A measured point did run, so each limit that it leaves unstated is raised until it is large enough for its load.
///
/// If the engine's flags are not known, neither is its token budget, which is then one prompt beside every decode.
pub(crate) fn raise_unstated_limits(point: &Measurement, context: &Context<'_>) -> Result<Source> {
    context.keep_going()?;
    let (source, flags_known) = (point.source.as_ref().map_err(Clone::clone)?, point.flags_known);
    let scenario = source.resolve()?;
    let (mut source, workload) = (source.alone(), &scenario.workload);
    let raise = |source: &mut Source, pool: &str, key: &str, value: Value| {
        let mut tree = source.tree()["pools"].clone();
        let stated = !tree[pool]["engine"][key].is_null();
        if !stated {
            document::set(&mut tree[pool], &format!("engine.{key}"), value)?;
        }
        source.set("pools", tree)
    };
    let longest = [&workload.input_tokens, &workload.output_tokens]
        .into_iter()
        .flatten()
        .map(|lengths| lengths.shape.range().1)
        .sum::<f64>();
    for (name, pool) in scenario.served() {
        let (batch, _) = pool.engine.batch_limits(&pool.hardware, pool.speculation.is_some());
        if let Some(clients) = workload.concurrency.filter(|&clients| clients > batch) {
            raise(&mut source, name, "max_batch_size", json!(clients))?;
        }
        let mixes =
            pool.role == Role::Colocated && pool.engine.batching == Batching::Mixed && pool.hardware.pipeline.is_none();
        if let Some((clients, prompts)) =
            workload.concurrency.zip(workload.input_tokens.as_ref()).filter(|_| mixes && !flags_known)
        {
            let decodes = clients * pool.speculation.as_ref().map_or(1, |speculation| speculation.drafts() + 1);
            raise(
                &mut source,
                name,
                "max_batch_tokens",
                json!((prompts.shape.range().1 as u32 + decodes).clamp(LEAST_BUDGET, MOST_BUDGET)),
            )?;
        }
        if longest > pool.model.max_context.into() {
            raise(&mut source, name, "max_context", json!(longest as u32))?;
        }
    }
    let mut roomier = source.clone();
    for share in MEMORY_SHARES {
        let scenario = roomier.resolve()?;
        let setup = ResolvedScenario::new(scenario.clone(), context);
        let cramped = |index: usize| match &setup {
            Ok(setup) => setup.deployments()[index].as_ref().is_some_and(|deployment| {
                let clients =
                    workload.concurrency.filter(|_| deployment.pool.role != Role::Prefill && share == MEMORY_SHARES[0]);
                let wanted = clients
                    .map_or(1, |clients| clients.div_ceil(deployment.pool.replicas))
                    .min(deployment.max_batch_size);
                deployment.room_for(setup.demand()) < wanted
                    || deployment.kv.units(longest as u32) > deployment.kv.capacity
            }),
            Err(_) => true,
        };
        let names: Vec<&String> =
            scenario.pools.keys().enumerate().filter(|&(index, _)| cramped(index)).map(|(_, name)| name).collect();
        if names.is_empty() {
            break;
        }
        for (name, pool) in scenario.served().filter(|(name, _)| names.contains(name)) {
            let key = if pool.engine.kv_share.0 < 1.0 { "kv_share" } else { "memory_utilization" };
            roomier.set(&format!("pools.{name}"), source.tree()["pools"][name].clone())?;
            raise(&mut roomier, name, key, json!(share))?;
        }
    }
    Ok(roomier)
}
