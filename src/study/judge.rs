//! Whether a deployment holds a load in the long run. `docs/metrics.md` says what that means to users.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::load::LoadControl;
use super::verdict::{Breach, SHORTAGE_SHARE, breach, shortage};
use crate::cluster::{Options, simulate_resolved};
use crate::context::Context;
use crate::deployment::ResolvedScenario;
use crate::error::Result;
use crate::metrics::{Group, SloSummary, Stability, Summary};

/// Fresh seeds are numbered from here, clear of those that `--runs` takes.
const FIRST_FRESH_SEED: u64 = 1000;
/// Seeds run in waves of this many, so that no verdict depends on the number of threads.
const WAVE: u64 = 2;
const MOST_SEEDS: u64 = 8;
/// One more long run has to meet the SLO with this probability, so that three more all do 95 times in 100.
const CONFIDENCE: f64 = 0.985;
/// An open loop has to keep up with this much more load. Just below its limit, a cluster can run well for hours and
/// then collapse, which no spread of attainments foretells.
const HEADROOM: f64 = 0.02;
/// A short run is in doubt if its share of misses is between these multiples of the share that the SLO allows.
const DOUBTFUL_MISSES: std::ops::RangeInclusive<f64> = 0.2..=4.0;
/// It is also in doubt above this use of a KV pool, where pressure can build for longer than the run lasts.
const DOUBTFUL_KV_USE: f64 = 0.7;

pub(super) struct Judged {
    /// A run that shows the verdict.
    pub result: Summary,
    /// Absent if the load holds.
    pub breach: Option<Breach>,
    pub seeds: u32,
}

/// One run as the scenario states it: quick enough for a search, but no verdict.
pub(super) fn screen(resolved: &ResolvedScenario, context: &Context<'_>) -> Result<Judged> {
    let result = simulate_resolved(resolved, Options::default(), &mut (), context)?.summary;
    Ok(Judged { breach: breach(&result, resolved.scenario()), result, seeds: 1 })
}

/// The verdict. It makes long runs on fresh seeds until one fails, or until they leave no doubt. Doubt that remains is
/// a breach.
pub(super) fn judge(resolved: &ResolvedScenario, context: &Context<'_>) -> Result<Judged> {
    let long = resolved.lengthened();
    let mut runs: Vec<Summary> = Vec::new();
    let doubt = loop {
        let done = runs.len() as u64;
        for run in wave(&long, done, context)? {
            if run.breach.is_some() {
                return Ok(Judged { seeds: runs.len() as u32 + 1, ..run });
            }
            runs.push(run.result);
        }
        let doubt = doubt_about_slo(&runs);
        if doubt.is_none() || done + WAVE >= MOST_SEEDS {
            break doubt;
        }
    };
    let breach = if doubt.is_some() { doubt } else { lack_of_headroom(&long, context)? };
    Ok(Judged { seeds: runs.len() as u32, result: runs.swap_remove(0), breach })
}

/// Whether a longer run could overturn what this one says of its SLO.
pub(super) fn is_in_doubt(result: &Summary, resolved: &ResolvedScenario) -> bool {
    let is_near = |slo: &SloSummary| DOUBTFUL_MISSES.contains(&((1.0 - slo.attainment) / allowed_misses(slo)));
    let is_far_off = |slo: &SloSummary| !slo.met && !is_near(slo);
    let slos = || with_slos(result).map(|(_, _, slo)| slo);
    let pressure_builds = resolved.demand().clients.is_none()
        && result
            .pools
            .values()
            .any(|pool| pool.peak_kv_use > DOUBTFUL_KV_USE || pool.waiting_for_batch > SHORTAGE_SHARE);
    resolved.plan().long_run.is_some()
        && result.load == Stability::Stable
        && !matches!(breach(result, resolved.scenario()), Some(Breach::Saturated { .. }))
        && !slos().any(is_far_off)
        && slos().any(|slo| is_near(slo) || pressure_builds)
}

fn wave(long: &ResolvedScenario, first: u64, context: &Context<'_>) -> Result<Vec<Judged>> {
    let seeds: Vec<u64> = (first..first + WAVE).map(|number| FIRST_FRESH_SEED + number).collect();
    context.each(&seeds, |&seed| screen(&long.on_other_seed(seed), context)).into_iter().collect()
}

fn lack_of_headroom(long: &ResolvedScenario, context: &Context<'_>) -> Result<Option<Breach>> {
    let control = LoadControl::of(long.scenario(), context)?;
    let mut load = control.stated();
    if load.is_closed() || long.plan().varies {
        return Ok(None);
    }
    load.amount *= 1.0 + HEADROOM;
    let busier = ResolvedScenario::new(control.apply(long.scenario(), load), context)?;
    let overloaded = wave(&busier, MOST_SEEDS, context)?.into_iter().find(|run| run.result.load != Stability::Stable);
    Ok(overloaded.map(|run| Breach::NoHeadroom { headroom: HEADROOM, shortage: shortage(&run.result) }))
}

/// The groups whose SLOs decide: each tenant, or else all requests.
fn with_slos(result: &Summary) -> impl Iterator<Item = (Option<&String>, &Group, &SloSummary)> {
    let tenants = result.tenants.iter().map(|(name, group)| (Some(name), group));
    let groups = tenants.chain(result.tenants.is_empty().then_some((None, &result.overall)));
    groups.filter_map(|(name, group)| Some((name, group, group.slo.as_ref()?)))
}

fn allowed_misses(slo: &SloSummary) -> f64 {
    1.0 - slo.percentile / 100.0
}

/// The first SLO that these runs all meet, but that one more could miss.
fn doubt_about_slo(runs: &[Summary]) -> Option<Breach> {
    with_slos(&runs[0]).enumerate().find_map(|(index, (tenant, group, slo))| {
        let of_runs = || runs.iter().filter_map(move |run| with_slos(run).nth(index)).map(|(_, _, slo)| slo);
        let misses: Vec<f64> = of_runs().map(|slo| 1.0 - slo.attainment).collect();
        let limit = of_runs().find_map(SloSummary::worst)?;
        let allowed = allowed_misses(slo);
        (most_misses_of_next_run(&misses, group.requests.measured) > allowed).then(|| Breach::InDoubt {
            tenant: tenant.cloned(),
            share: misses.mean(),
            limit,
            allowed,
        })
    })
}

/// Student's prediction bound. A few runs can agree by chance, so their spread is taken to be at least binomial.
fn most_misses_of_next_run(misses: &[f64], requests: u64) -> f64 {
    let (count, mean) = (misses.len() as f64, misses.mean());
    let spread = misses.std_dev().max((mean * (1.0 - mean) / requests.max(1) as f64).sqrt());
    let student = StudentsT::new(0.0, 1.0, count - 1.0).expect("a wave has two runs or more");
    mean + student.inverse_cdf(CONFIDENCE) * spread * (1.0 + 1.0 / count).sqrt()
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    #[test]
    fn two_runs_bound_a_third_by_the_cauchy_quantile() {
        // With one degree of freedom, Student's distribution is Cauchy's.
        let reach = (PI * (CONFIDENCE - 0.5)).tan() * 1.5_f64.sqrt();
        let bound = most_misses_of_next_run(&[0.01, 0.03], 1_000_000);
        assert!((bound - (0.02 + reach * 0.01 * 2_f64.sqrt())).abs() < 1e-6);
        // Runs that agree exactly still have the spread of 100 fair coins.
        assert!((most_misses_of_next_run(&[0.5, 0.5], 100) - (0.5 + reach * 0.05)).abs() < 1e-6);
    }
}
