//! Reasons to doubt a run's figures, or to look closer. `report` puts them into words.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};

use super::group::Group;
use super::outcome::Refusal;
use super::record::RunRecord;
use super::stability::Stability;
use crate::deployment::{Deployment, ResolvedScenario, ResolvedTenant};
use crate::scenario::Measure;
use crate::units::{Rate, Share, Time};

/// A stable run is saturated if its requests spend more than this share of their time in queues.
const SATURATED_SHARE: f64 = 0.25;
/// Preemptions are worth a warning above one in this many requests.
const REQUESTS_PER_PREEMPTION: u64 = 100;
/// A percentile is flagged if fewer samples than this lie beyond it.
const TAIL_SAMPLES: u64 = 10;

/// A percentile that distributions report above the median.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum TailPercentile {
    P90,
    P95,
    P99,
}

impl TailPercentile {
    /// The lowest that has too few of these samples beyond it.
    fn lowest_unsupported(samples: u64) -> Option<Self> {
        let percent_beyond = [(Self::P90, 10), (Self::P95, 5), (Self::P99, 1)];
        let lowest = percent_beyond.into_iter().find(|(_, percent)| samples * percent < TAIL_SAMPLES * 100);
        lowest.map(|(percentile, _)| percentile)
    }
}

/// A reason to doubt a run's figures, or to look closer. In JSON it is its sentence.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "String")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Warning {
    /// Queues grow, so latencies depend on the length of the run.
    Overloaded,
    /// Queues do not grow, but they take much of a request's time.
    Saturated { mean_wait: Time },
    /// Some requests got no answer. For those that were too long, `max_context` is the lowest pool's.
    Unserved { reason: Refusal, requests: u64, offered: u64, max_context: Option<u32> },
    /// Sessions stopped at a request that was not served, so less load was offered than the scenario describes.
    SessionsCutShort { sessions: u64 },
    /// A trace has unusable rows, counted by the reader's reason.
    TraceRowsRejected { reasons: IndexMap<String, u64>, first_line: u64 },
    /// A trace has columns or keys that a replay does not use.
    TraceColumnsUnused { columns: Vec<String> },
    /// A trace's lengths show another number of tokens to each of its `hash_ids` than its format has.
    TraceBlockSizeInferred { tokens: u32 },
    /// Rows of a trace have too many or too few `hash_ids` for their length.
    TraceIdsDoNotFit { rows: u64 },
    /// A trace's times were taken as milliseconds, which gives this high rate.
    TraceMayBeInSeconds { rate: Rate },
    /// A replayed trace's dates are rounded so coarsely that its requests arrive in bursts.
    TraceTimesRounded { resolution: Time },
    /// A tenant's `max_output_tokens` was below the drawn length of some outputs.
    OutputsClipped { outputs: u64 },
    /// A replayed trace has fewer rows than the workload's `requests`.
    TraceTooShort { rows: u64, asked: u64 },
    /// A pool often ran out of KV room. `share` is preemptions per offered request.
    Preemptions { pool: String, preemptions: u64, share: Share },
    /// A pool's stated `kv_tokens` do not fit beside its weights, so it cannot be built.
    NoMemoryForKv { pool: String },
    /// A pool's `max_context` is above what its model was made for.
    ContextAboveModelLimit { pool: String, model_limit: u32 },
    /// A failure was due only after the run had ended.
    FailureAfterEnd { pool: String, at: Time },
    /// A pool's calibration was fitted for these models and devices, which leave out its own.
    ForeignCalibration { pool: String, models: Vec<String>, hardware: Vec<String> },
    /// The run had no steady part to speak of, so its ramp and drain are measured too.
    MeasuredWhole,
    /// This percentile, and those above it, have too few samples beyond them.
    TooFewSamples { lowest: TailPercentile, samples: u64 },
    /// The sentence of a warning that was read back from JSON, which does not keep its figures.
    Stored(String),
}

impl From<String> for Warning {
    fn from(sentence: String) -> Self {
        Self::Stored(sentence)
    }
}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The warnings about a run, of which `overall` is the results of all requests. The gravest come first.
pub(super) fn warnings(
    resolved: &ResolvedScenario,
    record: &RunRecord,
    overall: &Group,
    stability: Stability,
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    warnings.extend(about_queues(record, overall, stability));
    warnings.extend(about_refusals(resolved, record, overall));
    warnings.extend(about_workloads(resolved, record));
    for ((name, deployment), pool) in resolved.scenario().pools.keys().zip(resolved.deployments()).zip(&record.pools) {
        let (preemptions, offered) = (pool.preemptions(), overall.requests.offered);
        if preemptions * REQUESTS_PER_PREEMPTION > offered {
            let share = Share(preemptions as f64 / offered as f64);
            warnings.push(Warning::Preemptions { pool: name.clone(), preemptions, share });
        }
        if let Some(deployment) = deployment {
            warnings.extend(about_settings(name, deployment, record.ended));
        }
    }
    if resolved.plan().measure == Measure::Steady && record.measure == Measure::All {
        warnings.push(Warning::MeasuredWhole);
    }
    let samples = overall.requests.measured.min(overall.requests.completed);
    if samples > 0
        && let Some(lowest) = TailPercentile::lowest_unsupported(samples)
    {
        warnings.push(Warning::TooFewSamples { lowest, samples });
    }
    warnings
}

fn about_queues(record: &RunRecord, overall: &Group, stability: Stability) -> Option<Warning> {
    if stability == Stability::Overloaded {
        return Some(Warning::Overloaded);
    }
    let wait_ms = record.requests.mean_wait_ms();
    (wait_ms > SATURATED_SHARE * overall.e2e_ms?.mean).then(|| Warning::Saturated { mean_wait: Time::from_ms(wait_ms) })
}

fn about_refusals(resolved: &ResolvedScenario, record: &RunRecord, overall: &Group) -> Vec<Warning> {
    let lowest_limit = resolved.served().map(|(_, deployment)| deployment.max_context).min();
    let mut warnings = Vec::new();
    for (&reason, &requests) in &overall.requests.reasons {
        let max_context = if reason == Refusal::TooLongForModel { lowest_limit } else { None };
        warnings.push(Warning::Unserved { reason, requests, offered: overall.requests.offered, max_context });
    }
    let sessions = record.requests.cut_sessions();
    if sessions > 0 {
        warnings.push(Warning::SessionsCutShort { sessions });
    }
    warnings
}

fn about_workloads(resolved: &ResolvedScenario, record: &RunRecord) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for warning in resolved.tenants().iter().flat_map(about_trace) {
        // Tenants may share a trace.
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    for (tenant, &outputs) in resolved.tenants().iter().zip(&record.clipped_outputs) {
        if outputs > 0 {
            warnings.push(Warning::OutputsClipped { outputs });
        }
        if let (Some(asked), Some(trace)) = (tenant.workload.requests, tenant.trace_info())
            && tenant.replays()
            && asked > trace.rows
        {
            warnings.push(Warning::TraceTooShort { rows: trace.rows, asked });
        }
    }
    warnings
}

fn about_trace(tenant: &ResolvedTenant) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let Some(trace) = tenant.trace_info() else { return warnings };
    if let Some(first_line) = trace.first_rejected_line {
        warnings.push(Warning::TraceRowsRejected { reasons: trace.rejected_rows.clone(), first_line });
    }
    if !trace.unused_columns.is_empty() {
        warnings.push(Warning::TraceColumnsUnused { columns: trace.unused_columns.clone() });
    }
    warnings.extend(trace.inferred_block_size.map(|tokens| Warning::TraceBlockSizeInferred { tokens }));
    warnings.extend(trace.rows_with_unfitting_ids.map(|rows| Warning::TraceIdsDoNotFit { rows }));
    if trace.may_be_in_seconds && tenant.workload.load().is_none() {
        warnings.push(Warning::TraceMayBeInSeconds { rate: Rate(trace.rate()) });
    }
    if let Some(seconds) = trace.time_resolution_s.filter(|_| tenant.replays()) {
        warnings.push(Warning::TraceTimesRounded { resolution: Time::from_secs(seconds) });
    }
    warnings
}

fn about_settings(name: &str, deployment: &Deployment, run_ended: Time) -> Vec<Warning> {
    let (settings, pool) = (&deployment.pool, || name.to_owned());
    let mut warnings = Vec::new();
    if !deployment.has_memory_for_kv() {
        warnings.push(Warning::NoMemoryForKv { pool: pool() });
    }
    if deployment.max_context > settings.model.max_context {
        warnings.push(Warning::ContextAboveModelLimit { pool: pool(), model_limit: settings.model.max_context });
    }
    if let Some(failure) = settings.failures.iter().find(|failure| failure.at > run_ended) {
        warnings.push(Warning::FailureAfterEnd { pool: pool(), at: failure.at });
    }
    let lacks = |fitted: &[String], own: &String| !fitted.is_empty() && !fitted.contains(own);
    if let Some(fit) = &settings.calibration
        && (lacks(&fit.hardware, &settings.hardware.name) || lacks(&fit.models, &settings.model.name))
    {
        let (models, hardware) = (fit.models.clone(), fit.hardware.clone());
        warnings.push(Warning::ForeignCalibration { pool: pool(), models, hardware });
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::TailPercentile::{self, P90, P95, P99};

    #[test]
    fn a_percentile_needs_ten_samples_beyond_it() {
        let lowest = [99, 100, 199, 200, 999, 1000].map(TailPercentile::lowest_unsupported);
        assert_eq!(lowest, [Some(P90), Some(P95), Some(P95), Some(P99), Some(P99), None]);
    }
}
