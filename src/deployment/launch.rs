//! The engine's own command line for a deployment, from the template in its profile.

use super::pool::Deployment;
use crate::profile::Dtype;
use crate::scenario::Role;

/// A line of the template that starts with a condition is kept only if that holds.
pub(super) fn command(deployment: &Deployment) -> String {
    let (engine, parallel) = (&deployment.pool.engine, deployment.parallel());
    let speculation = deployment.pool.speculation.as_ref().filter(|_| deployment.pool.role != Role::Prefill);
    let drafts = speculation.map_or(0, |speculation| speculation.drafts());
    let conditions = [
        ("expert_parallel", parallel.ep > 1),
        ("dp_attention", parallel.dp_attention),
        ("fp8_kv", deployment.precision().kv == Dtype::Fp8),
        ("speculating", speculation.is_some()),
        ("chunked", engine.chunked_prefill),
        ("unchunked", !engine.chunked_prefill),
        ("uncached", !engine.prefix_cache),
        ("disaggregated", deployment.pool.role != Role::Colocated),
    ];
    let whole_budget = deployment.max_batch_tokens * if engine.ranks_share_budget { parallel.ranks() } else { 1 };
    let values = [
        ("model", format!("<{} checkpoint in {}>", deployment.pool.model.name, deployment.precision().weights)),
        (
            "drafter",
            speculation
                .and_then(|speculation| engine.launch_drafters.get(&speculation.method.to_string()))
                .cloned()
                .unwrap_or_default(),
        ),
        ("drafts", drafts.to_string()),
        ("verified", (drafts + 1).to_string()),
        ("role", deployment.pool.role.to_string()),
        ("tp", parallel.tp.to_string()),
        ("attention_tp", (parallel.tp / parallel.ranks()).to_string()),
        ("dp", parallel.ranks().to_string()),
        ("pp", parallel.pp.to_string()),
        ("ep", parallel.ep.to_string()),
        ("max_batch_size", deployment.max_batch_size.to_string()),
        ("rank_batch_size", deployment.max_batch_size.div_ceil(parallel.ranks()).to_string()),
        ("max_batch_tokens", deployment.max_batch_tokens.to_string()),
        ("chunk_or_off", if engine.chunked_prefill { whole_budget.to_string() } else { "-1".to_owned() }),
        ("max_context", u64::from(deployment.max_context).min(deployment.kv.tokens()).to_string()),
        ("memory_utilization", engine.memory_utilization.0.to_string()),
        ("kv_share", engine.kv_share.0.to_string()),
    ];
    let line = |line: &String| {
        let line = conditions.iter().try_fold(line.as_str(), |line, (name, holds)| {
            match line.strip_prefix(&format!("{{{name}}}")) {
                Some(rest) => holds.then_some(rest),
                None => Some(line),
            }
        })?;
        Some(values.iter().fold(line.to_owned(), |line, (name, value)| line.replace(&format!("{{{name}}}"), value)))
    };
    engine.launch.iter().filter_map(line).collect::<Vec<_>>().join(" ")
}
