//! What a result says of its server fills in what the set-up leaves out. Where they differ, the set-up counts.

use std::fmt::Display;

use super::names;
use super::values::{choice, whole};
use crate::error::Result;
use crate::formats::Doubt;
use crate::formats::benchmark::Server;
use crate::profile::{Dtype, Reference};
use crate::scenario::{Method, Parallel, PoolFile, ScenarioFile, Speculation};

/// The drafts that a step has unless more were accepted.
const USUAL_DRAFTS: u32 = 3;

/// The flags are those of one server, so they are used only if the set-up has one pool.
pub(super) fn use_server(server: &Server, file: &mut ScenarioFile) -> Result<Vec<Doubt>> {
    let mut report = Reported { server, doubts: Vec::new() };
    if file.pools.len() == 1 {
        report.storage_types(file);
        report.layout(&mut file.pools[0]);
        report.limits(&mut file.pools[0])?;
    }
    if server.disable_radix_cache == Some(true) {
        // Without a prefix cache, shared text is computed like any other.
        file.workload.shared_prefix = None;
    }
    for pool in file.pools.values_mut().filter(|pool| pool.hosted.is_none()) {
        report.speculation(pool);
    }
    report.doubts.dedup();
    Ok(report.doubts)
}

struct Reported<'a> {
    server: &'a Server,
    doubts: Vec<Doubt>,
}

impl Reported<'_> {
    fn fill<T: PartialEq + Display>(&mut self, key: &'static str, stated: &mut Option<T>, reported: Option<T>) {
        match (&*stated, reported) {
            (None, reported) => *stated = reported,
            (Some(stated), Some(reported)) if *stated != reported => {
                self.doubts.push(Doubt::ScenarioDiffers {
                    key,
                    stated: stated.to_string(),
                    reported: reported.to_string(),
                });
            }
            (Some(_), _) => {}
        }
    }

    fn storage_types(&mut self, file: &mut ScenarioFile) {
        let weights = self.storage_type("quantization", self.server.quantization.as_deref());
        let kv = self.storage_type("kv_cache_dtype", self.server.kv_cache_dtype.as_deref());
        if weights.is_some() || kv.is_some() {
            let stated = file.pools[0].quantization.as_mut().unwrap_or(file.quantization.get_or_insert_default());
            self.fill("quantization.weights", &mut stated.weights, weights);
            self.fill("quantization.kv", &mut stated.kv, kv);
        }
    }

    fn storage_type(&mut self, setting: &'static str, written: Option<&str>) -> Option<Dtype> {
        let dtype = choice(names::storage_type(written.filter(|word| *word != "auto")?), setting).ok();
        if dtype.is_none() {
            self.doubts.push(Doubt::NotSimulated { setting });
        }
        dtype
    }

    fn layout(&mut self, pool: &mut PoolFile) {
        let server = self.server;
        if let Some(tp) = server.tp_size {
            let dp_attention = server.attention_ranks().is_some_and(|ranks| ranks > 1);
            let (pp, ep) = (server.pp_size.unwrap_or(1), server.ep_size.unwrap_or(1));
            pool.parallel.get_or_insert(Parallel { tp, pp, ep, dp_attention, ..Parallel::default() });
            if pool.engine.is_empty() {
                pool.engine = Reference::named("sglang");
            }
        }
        let Some(stated) = pool.parallel else { return };
        self.fill("parallel.tp", &mut Some(stated.tp), server.tp_size);
        self.fill("parallel.pp", &mut Some(stated.pp), server.pp_size);
        self.fill("parallel.ep", &mut Some(stated.ep), server.ep_size);
        self.fill("parallel.dp_attention", &mut Some(stated.dp_attention), server.enable_dp_attention);
        if server.enable_dp_attention != Some(true) {
            self.fill("replicas", &mut pool.replicas, server.dp_size.filter(|&replicas| replicas > 1));
        }
    }

    /// The server reports its KV pool and its token budget for one rank, and a scenario states them for a replica.
    fn limits(&mut self, pool: &mut PoolFile) -> Result<()> {
        let ranks = match pool.parallel {
            Some(parallel) if parallel.dp_attention => self.server.attention_ranks().unwrap_or(parallel.tp),
            _ => 1,
        };
        let of_replica =
            |of_rank: Option<f64>| of_rank.filter(|&tokens| tokens > 0.0).map(|tokens| tokens * f64::from(ranks));
        let mut settings = pool.engine.stated();
        let kv_tokens = whole(of_replica(self.server.kv_tokens), "max_total_num_tokens")?;
        self.fill("engine.kv_tokens", &mut settings.kv_tokens, kv_tokens);
        let budget = whole(of_replica(self.server.chunked_prefill_size), "chunked_prefill_size")?;
        self.fill("engine.max_batch_tokens", &mut settings.max_batch_tokens, budget);
        let running = whole(self.server.max_running_requests, "max_running_requests")?;
        self.fill("engine.max_batch_size", &mut settings.max_batch_size, running);
        if self.server.chunked_prefill_size.is_some_and(|tokens| tokens < 0.0) {
            self.doubts.push(Doubt::NotSimulated { setting: "chunked_prefill_size: -1" });
        }
        pool.engine = pool.engine.with(&settings);
        Ok(())
    }

    fn speculation(&mut self, pool: &mut PoolFile) {
        let Server { accepted_length, draft_tokens, speculative_algorithm, .. } = self.server;
        if pool.speculation.is_none() {
            let algorithm = speculative_algorithm.as_ref().map(|word| word.to_lowercase());
            let named = algorithm.as_ref().and_then(|word| choice(names::speculation_method(word), "method").ok());
            let method = match (named, *accepted_length) {
                (Some(method), _) => method,
                (None, Some(accepted_length)) => {
                    self.doubts.push(Doubt::SpeculationAssumed { accepted_length });
                    Method::Eagle
                }
                (None, None) => {
                    self.doubts.extend(algorithm.map(|_| Doubt::NotSimulated { setting: "speculative_algorithm" }));
                    return;
                }
            };
            pool.speculation = Some(speculation_by(method));
        }
        let Some(stated) = &mut pool.speculation else { return };
        if stated.acceptance.is_some() {
            self.doubts.extend(accepted_length.map(|_| Doubt::NotSimulated { setting: "accept_length" }));
            return;
        }
        self.fill("speculation.accepted_length", &mut stated.accepted_length, *accepted_length);
        self.fill("speculation.draft_tokens", &mut stated.draft_tokens, *draft_tokens);
        let needed = accepted_length.map(|tokens| (tokens - 1.0).ceil() as u32).filter(|&drafts| drafts > USUAL_DRAFTS);
        stated.draft_tokens = stated.draft_tokens.or(needed);
    }
}

/// With every default.
pub(super) fn speculation_by(method: Method) -> Speculation<Reference> {
    Speculation {
        method,
        draft_tokens: None,
        draft_model: None,
        acceptance: None,
        accepted_length: None,
        max_batch_size: None,
    }
}
