//! A measured point did run, so each limit that it leaves unstated is raised until it is large enough for its load.

use super::measurement::Measurement;
use crate::context::Context;
use crate::deployment::{Deployment, ResolvedScenario};
use crate::error::Result;
use crate::profile::Batching;
use crate::scenario::{Pool, Role, Scenario, Served, Workload};
use crate::units::Share;

/// The smallest and the largest token budget that any engine has by default.
const LEAST_BUDGET: u32 = 2048;
const MOST_BUDGET: u32 = 16_384;

/// What a pool's KV has to hold.
#[derive(Clone, Copy)]
enum Room {
    AllClients,
    OneRequest,
}

impl Room {
    /// The share of memory that a pool gets if it lacks this room: the very number that `95%` or `99%` reads as.
    fn memory_share(self) -> Share {
        match self {
            Self::AllClients => Share(95.0 * 0.01),
            Self::OneRequest => Share(99.0 * 0.01),
        }
    }
}

/// The point's source is resolved here and nowhere else.
pub(super) fn raise_unstated_limits(point: &Measurement, context: &Context<'_>) -> Result<Scenario> {
    context.keep_going()?;
    let mut scenario = point.source.as_ref().map_err(Clone::clone)?.resolve()?;
    for pool in scenario.pools.values_mut() {
        if let Pool::Served(pool) = pool {
            raise_batch_and_context(pool, &scenario.workload);
            if !point.flags_known {
                assume_token_budget(pool, &scenario.workload);
            }
        }
    }
    for room in [Room::AllClients, Room::OneRequest] {
        let cramped = cramped_pools(&scenario, room, context);
        if cramped.is_empty() {
            break;
        }
        for index in cramped {
            if let Pool::Served(pool) = &mut scenario.pools[index] {
                raise_memory(pool, room.memory_share());
            }
        }
    }
    Ok(scenario)
}

/// The most input and output in one request; 0 for a trace.
fn longest_request(workload: &Workload) -> f64 {
    [&workload.input_tokens, &workload.output_tokens].into_iter().flatten().map(|lengths| lengths.shape.range().1).sum()
}

fn raise_batch_and_context(pool: &mut Served, workload: &Workload) {
    let stated = pool.engine.stated();
    let max_batch_size = pool.engine.batch_limits(&pool.hardware, pool.speculation.is_some()).max_batch_size;
    if stated.max_batch_size.is_none() && workload.concurrency.is_some_and(|clients| clients > max_batch_size) {
        pool.engine.max_batch_size = workload.concurrency;
    }
    let longest = longest_request(workload);
    if stated.max_context.is_none() && longest > pool.model.max_context.into() {
        pool.engine.max_context = Some(longest as u32);
    }
}

/// Where the engine's flags are not known, the budget of a mixed step is taken to be one prompt beside every decode.
fn assume_token_budget(pool: &mut Served, workload: &Workload) {
    let (Some(clients), Some(prompts)) = (workload.concurrency, &workload.input_tokens) else { return };
    let mixes =
        pool.role == Role::Colocated && pool.engine.batching == Batching::Mixed && pool.hardware.pipeline.is_none();
    if mixes && pool.engine.stated().max_batch_tokens.is_none() {
        let decodes = clients * pool.speculation.as_ref().map_or(1, |speculation| speculation.drafts() + 1);
        let budget = prompts.shape.range().1 as u32 + decodes;
        pool.engine.max_batch_tokens = Some(budget.clamp(LEAST_BUDGET, MOST_BUDGET));
    }
}

/// The positions of the pools that lack this room. If the scenario does not deploy at all, any of them may.
fn cramped_pools(scenario: &Scenario, room: Room, context: &Context<'_>) -> Vec<usize> {
    let all = 0..scenario.pools.len();
    let Ok(resolved) = ResolvedScenario::new(scenario.clone(), context) else { return all.collect() };
    let is_cramped = |deployment: &Deployment| {
        let requests = match (room, scenario.workload.concurrency) {
            (Room::AllClients, Some(clients)) if deployment.pool.role != Role::Prefill => {
                clients.div_ceil(deployment.pool.replicas)
            }
            _ => 1,
        };
        deployment.room_for(resolved.demand()) < requests.min(deployment.max_batch_size)
            || deployment.kv.units(longest_request(&scenario.workload) as u32) > deployment.kv.capacity
    };
    all.filter(|&index| resolved.deployments()[index].as_ref().is_some_and(is_cramped)).collect()
}

/// Sets whichever of the two shares the engine sizes its KV pool by, unless its profile has a higher one.
fn raise_memory(pool: &mut Served, share: Share) {
    let stated = pool.engine.stated();
    let raised = |own: Share| Share(own.0.max(share.0));
    if pool.engine.kv_share.0 < 1.0 {
        pool.engine.kv_share = stated.kv_share.unwrap_or(raised(pool.engine.kv_share));
    } else {
        pool.engine.memory_utilization = stated.memory_utilization.unwrap_or(raised(pool.engine.memory_utilization));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Engine;
    use crate::scenario::Source;

    fn raised(engine: &str, workload: &str, flags_known: bool) -> Engine {
        let source = Source::parse(&format!(
            "model: llama-3.1-8b
pools: {{main: {{hardware: h100-sxm, parallel: {{tp: 1}}, engine: {engine}}}}}
workload: {{output_tokens: 10, {workload}}}"
        ));
        let point = Measurement { flags_known, ..Measurement::new(String::new(), source, [].into()) };
        let scenario = raise_unstated_limits(&point, &Context::default()).unwrap();
        Engine::clone(&scenario.served().next().unwrap().1.engine)
    }

    #[test]
    fn a_limit_is_raised_only_if_it_is_unstated() {
        let crowd = "concurrency: 5000, input_tokens: 10";
        assert_eq!(raised("vllm", crowd, true).max_batch_size, Some(5000));
        assert_eq!(raised("{max_batch_size: 8}", crowd, true).max_batch_size, Some(8));
        assert_eq!(raised("vllm", "concurrency: 1, input_tokens: 200000", true).max_context, Some(200_010));
    }

    #[test]
    fn a_token_budget_is_assumed_only_where_the_flags_are_unknown() {
        let budget = |flags_known| raised("vllm", "concurrency: 64, input_tokens: 4000", flags_known).max_batch_tokens;
        assert_eq!((budget(false), budget(true)), (Some(4064), None));
    }

    #[test]
    fn a_base_profiles_higher_memory_share_is_kept() {
        let engine = "{base: {base: vllm, memory_utilization: 97%}}";
        assert_eq!(
            Ok(raised(engine, "concurrency: 100, input_tokens: 100000", true).memory_utilization),
            "97%".parse()
        );
    }

    #[test]
    fn memory_is_raised_further_for_one_request_than_for_all_clients() {
        // A token's KV is 128 KiB, so the device holds some 500,000 tokens beside the weights.
        let share = |workload| raised("vllm", workload, true).memory_utilization;
        assert_eq!(Ok(share("concurrency: 100, input_tokens: 100000")), "95%".parse());
        assert_eq!(Ok(share("concurrency: 1, input_tokens: 900000")), "99%".parse());
        assert!(share("concurrency: 1, input_tokens: 1000").0 < 0.95);
    }
}
