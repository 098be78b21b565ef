//! The scenario that repeats a benchmark client's run. The file gives the traffic, and the user's set-up the rest.

use super::values::whole;
use crate::accuracy::compare::simulate;
use crate::accuracy::measurement::Measurement;
use crate::accuracy::statistics::Latencies;
use crate::context::Context;
use crate::error::{At, Result, ensure};
use crate::formats::Doubt;
use crate::formats::benchmark::{ArrivalPattern, BenchmarkRun, Lengths};
use crate::profile::EngineSettings;
use crate::scenario::{Arrivals, Distribution, Measure, ScenarioFile, Shape, Source, Workload};
use crate::units::Rate;

/// The place of a mistake that only the run and the set-up together make.
const TOGETHER: &str = "with the scenario";

pub(super) fn point(id: String, run: &BenchmarkRun, setup: &Source, context: &Context<'_>) -> Result<Measurement> {
    let mut measured = run.saved.metrics();
    measured.extend(run.timings.iter().copied().collect::<Latencies>().metrics());
    ensure!(!measured.is_empty(), "it holds no latency or throughput that can be compared");

    let mut file = setup.alone().file().at(TOGETHER)?;
    let mut warnings = run.doubts.clone();
    if run.rate.is_none() && run.concurrency.is_none() {
        ensure!(
            file.workload.rate.is_some() || file.workload.concurrency.is_some(),
            "it does not record its load; give `workload.concurrency` or `workload.rate` in the scenario"
        );
        warnings.push(Doubt::LoadFromScenario);
    }
    file.name.clone_from(&id);
    let source = repeat(run, file, context).at(TOGETHER)?;
    Ok(Measurement { id, source: Ok(source), flags_known: true, measured, warnings })
}

/// The set-up under the run's traffic, checked.
fn repeat(run: &BenchmarkRun, mut file: ScenarioFile, context: &Context<'_>) -> Result<Source> {
    use_requests(run, &mut file.workload)?;
    use_kv_pool(run, &mut file)?;
    let clients = || whole(run.concurrency, "workload.concurrency");
    match run.rate {
        Some(rate) if cap_holds_back(run, rate, &file, context) => close_loop(&mut file.workload, clients()?),
        Some(rate) => open_loop(&mut file.workload, rate, run.arrivals),
        None if run.concurrency.is_some() => close_loop(&mut file.workload, clients()?),
        None => {}
    }
    let source = source_of(&file)?;
    source.resolve()?;
    Ok(source)
}

/// The set-up's paths were made absolute or inlined when it was read, so no folder is needed.
fn source_of(file: &ScenarioFile) -> Result<Source> {
    Source::from_file(file, "".as_ref())
}

/// A rate under a cap on concurrency is an open loop, unless that many clients could not keep up with it.
fn cap_holds_back(run: &BenchmarkRun, rate: f64, file: &ScenarioFile, context: &Context<'_>) -> bool {
    let Some(cap) = run.concurrency.filter(|&cap| run.requests.is_none_or(|requests| cap < requests)) else {
        return false;
    };
    let closed_loop_rate = || -> Result<f64> {
        let mut closed = file.clone();
        close_loop(&mut closed.workload, whole(Some(cap), "workload.concurrency")?);
        Ok(simulate(source_of(&closed)?.resolve()?, context)?.overall.throughput.requests_per_s)
    };
    closed_loop_rate().is_ok_and(|reached| reached < rate)
}

fn close_loop(workload: &mut Workload, clients: Option<u32>) {
    (workload.concurrency, workload.rate, workload.arrivals) = (clients, None, None);
}

fn open_loop(workload: &mut Workload, rate: f64, pattern: Option<ArrivalPattern>) {
    (workload.concurrency, workload.rate) = (None, Some(Rate(rate)));
    workload.arrivals = pattern.map(|pattern| match pattern {
        ArrivalPattern::Even => Arrivals::Even,
        ArrivalPattern::Gamma { burstiness } => Arrivals::Gamma { burstiness },
    });
}

/// The run's lengths and count, where it records them. A client measures every request, and counts reasoning as output.
fn use_requests(run: &BenchmarkRun, workload: &mut Workload) -> Result<()> {
    if let Some(lengths) = &run.input_tokens {
        workload.input_tokens = Some(distribution(lengths));
    }
    if let Some(lengths) = &run.output_tokens {
        workload.output_tokens = Some(distribution(lengths));
    }
    workload.requests = whole(run.requests, "workload.requests")?.or(workload.requests);
    workload.measure = Some(Measure::All);
    (workload.trace, workload.duration, workload.reasoning_tokens) = (None, None, None);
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

/// The KV pool that the server reported, if the set-up has only one pool and states none.
fn use_kv_pool(run: &BenchmarkRun, file: &mut ScenarioFile) -> Result<()> {
    if file.pools.len() == 1 && file.pools[0].engine.stated().kv_tokens.is_none() {
        let reported = EngineSettings { kv_tokens: whole(run.kv_tokens, "kv_tokens")?, ..EngineSettings::default() };
        file.pools[0].engine = file.pools[0].engine.with(&reported);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeated(run: &BenchmarkRun, engine: &str) -> ScenarioFile {
        let setup = Source::parse(&format!(
            "model: llama-3.1-8b
pools: {{main: {{hardware: h100-sxm, engine: {engine}}}}}
workload: {{concurrency: 99, input_tokens: 100, output_tokens: 100}}"
        ));
        repeat(run, setup.unwrap().file().unwrap(), &Context::default()).unwrap().file().unwrap()
    }

    #[test]
    fn a_capped_rate_is_a_closed_loop_only_if_the_cap_holds_it_back() {
        let load = |rate| {
            let run =
                BenchmarkRun { rate: Some(rate), concurrency: Some(2.0), requests: Some(20.0), ..Default::default() };
            let workload = repeated(&run, "vllm").workload;
            (workload.rate, workload.concurrency)
        };
        // Reading the weights takes over 4 ms a token, so two clients finish under 5 requests a second.
        assert_eq!(load(50.0), (None, Some(2)));
        assert_eq!(load(0.1), (Some(Rate(0.1)), None));
    }

    #[test]
    fn the_reported_kv_pool_yields_to_a_stated_one() {
        let run = BenchmarkRun { kv_tokens: Some(5000.0), ..Default::default() };
        let kv_tokens = |engine| repeated(&run, engine).pools[0].engine.stated().kv_tokens;
        assert_eq!((kv_tokens("sglang"), kv_tokens("{kv_tokens: 7000}")), (Some(5000), Some(7000)));
    }
}
