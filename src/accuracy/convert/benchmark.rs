//! The scenario that repeats a benchmark client's run. The file gives the traffic, and the user's set-up the rest.

use super::server::use_server;
use super::values::{shared_prefix, whole};
use crate::accuracy::measurement::{Measurement, OpenLoop};
use crate::accuracy::statistics::Latencies;
use crate::error::{At, Error, Result, ensure};
use crate::formats::Doubt;
use crate::formats::benchmark::{BenchmarkRun, Lengths, Ramp};
use crate::scenario::{Distribution, Measure, ScenarioFile, Shape, Source, Stage, Workload};
use crate::units::{Rate, Time, significant};

/// The place of a mistake that only the run and the set-up together make.
const TOGETHER: &str = "with the scenario";
/// A ramp is simulated in at most so many steps of load.
const RAMP_STAGES: f64 = 32.0;

/// A run whose load cannot be repeated is kept, with the reason.
pub(super) fn point(id: String, run: &BenchmarkRun, setup: &Source) -> Result<Measurement> {
    let mut measured = run.saved.metrics();
    measured.extend(run.timings.iter().copied().collect::<Latencies>().metrics());
    ensure!(!measured.is_empty(), "it holds no latency or throughput that can be compared");
    if let Some(setting) = &run.unrepeatable {
        let reason = format!(
            "`{setting}` shaped its load in a way that cannot be simulated; measure a steady rate or concurrency"
        );
        return Ok(Measurement::new(id, Err(Error::invalid(reason)), measured));
    }

    let mut file = setup.alone().file().at(TOGETHER)?;
    file.name.clone_from(&id);
    let mut warnings = run.doubts.clone();
    if file.workload.shared_prefix.is_some() {
        warnings.retain(|doubt| *doubt != Doubt::PrefixUnknown);
    }
    warnings.extend(run.is_trimmed.then_some(Doubt::SteadyPartAssumed));
    if run.rate.is_none() && run.ramp.is_none() && run.concurrency.is_none() {
        ensure!(
            file.workload.load().is_some(),
            "it does not record its load; give `workload.concurrency` or `workload.rate` in the scenario"
        );
        warnings.push(Doubt::LoadFromScenario);
    }
    use_requests(run, &mut file.workload).at(TOGETHER)?;
    warnings.extend(use_server(&run.server, &mut file).at(TOGETHER)?);
    let rate_under_cap = use_load(run, &mut file.workload).at(TOGETHER)?;
    let source = checked(&file).at(TOGETHER)?;
    // The steady part of a run has neither the warm-up nor the requests that end late.
    let time_limit = run.time_limit.filter(|_| !run.is_trimmed);
    Ok(Measurement { warnings, rate_under_cap, time_limit, ..Measurement::new(id, Ok(source), measured) })
}

/// The set-up's paths were made absolute or inlined when it was read, so no folder is needed.
fn checked(file: &ScenarioFile) -> Result<Source> {
    let source = Source::from_file(file, "".as_ref())?;
    source.resolve()?;
    Ok(source)
}

/// The run's load, where it records one. A cap that may be reached is the load, and its rate is returned.
fn use_load(run: &BenchmarkRun, workload: &mut Workload) -> Result<Option<OpenLoop>> {
    let open_loop = match (run.ramp, run.rate) {
        (Some(ramp), _) => {
            ensure!(run.requests >= Some(1.0), "its ramp goes by the number of requests, which it does not record");
            Some(OpenLoop { pattern: run.arrivals, ..stages_of(ramp, run.requests.unwrap_or_default()) })
        }
        (None, rate) => rate.map(|rate| OpenLoop::steady(rate, run.arrivals)),
    };
    let may_be_reached = |cap: &f64| open_loop.is_none() || run.requests.is_none_or(|requests| *cap < requests);
    if let Some(clients) = whole(run.concurrency.filter(may_be_reached), "workload.concurrency")? {
        (workload.concurrency, workload.rate, workload.arrivals) = (Some(clients), None, None);
        (workload.schedule, workload.daily) = (Vec::new(), None);
        return Ok(open_loop);
    }
    if let Some(open_loop) = open_loop {
        open_loop.apply(workload);
    }
    Ok(None)
}

/// Each stage has an equal share of the requests, and lasts as long as the client took to send them.
fn stages_of(ramp: Ramp, requests: f64) -> OpenLoop {
    const SAMPLES: u32 = 16;
    let peak = ramp.first.max(ramp.last);
    let stages = requests.min(RAMP_STAGES);
    let (mut schedule, mut at) = (Vec::new(), Time::ZERO);
    for stage in 0..stages as u32 {
        let gap_s =
            |sample| 1.0 / ramp.rate_at((f64::from(stage) + (f64::from(sample) + 0.5) / f64::from(SAMPLES)) / stages);
        let mean_gap_s = (0..SAMPLES).map(gap_s).sum::<f64>() / f64::from(SAMPLES);
        schedule.push(Stage { at, load: significant(1.0 / mean_gap_s / peak, 4) });
        at += Time::from_secs(significant(mean_gap_s * requests / stages, 4));
    }
    OpenLoop { rate: Rate(peak), pattern: None, schedule }
}

/// The run's lengths and count, where it records them. A client counts reasoning as output.
fn use_requests(run: &BenchmarkRun, workload: &mut Workload) -> Result<()> {
    if let Some(lengths) = &run.input_tokens {
        workload.input_tokens = Some(distribution(lengths));
    }
    if let Some(lengths) = &run.output_tokens {
        workload.output_tokens = Some(distribution(lengths));
    }
    if let Some(prefixes) = run.prefixes {
        workload.shared_prefix = Some(shared_prefix(prefixes)?);
    }
    (workload.requests, workload.duration) = match run.time_limit {
        Some(limit) => (None, Some(Time::from_secs(limit.seconds))),
        None => (whole(run.requests, "workload.requests")?.or(workload.requests), None),
    };
    workload.measure = Some(if run.is_trimmed { Measure::Steady } else { Measure::All });
    (workload.trace, workload.reasoning_tokens) = (None, None);
    Ok(())
}

fn distribution(lengths: &Lengths) -> Distribution<u32> {
    Distribution::new(match *lengths {
        Lengths::Fixed(tokens) => Shape::Fixed(tokens),
        Lengths::Uniform { shortest, longest } => Shape::Uniform(shortest, longest),
        Lengths::Spread { mean, cv } => Shape::Lognormal { mean, cv, min: 0.0, max: f64::MAX },
        Lengths::Each(ref each) => Shape::Empirical(each.iter().map(|&tokens| (tokens, 1.0)).collect()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::benchmark::{Growth, Server};

    #[test]
    fn the_reported_kv_pool_yields_to_a_stated_one() {
        let server = Server { kv_tokens: Some(5000.0), ..Server::default() };
        let kv_tokens = |engine: &str| {
            let setup = Source::parse(&format!("pools: {{main: {{hardware: h100-sxm, engine: {engine}}}}}"));
            let mut file = setup.unwrap().file().unwrap();
            use_server(&server, &mut file).unwrap();
            file.pools[0].engine.stated().kv_tokens
        };
        assert_eq!((kv_tokens("sglang"), kv_tokens("{kv_tokens: 7000}")), (Some(5000), Some(7000)));
    }

    #[test]
    fn half_of_a_ramp_is_sent_by_the_integral_of_its_gaps() {
        let halfway_s = |growth| stages_of(Ramp { growth, first: 1.0, last: 9.0 }, 800.0).schedule[16].at.secs();
        assert!((halfway_s(Growth::Linear) - 800.0 / 8.0 * 5_f64.ln()).abs() < 0.1);
        assert!((halfway_s(Growth::Exponential) - 800.0 / 9_f64.ln() * (1.0 - 1.0 / 3.0)).abs() < 0.1);
    }
}
