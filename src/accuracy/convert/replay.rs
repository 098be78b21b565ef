//! A log of single requests with their latencies. Its arrivals and lengths are replayed as a trace.

use std::path::Path;

use crate::accuracy::measurement::Measurement;
use crate::accuracy::statistics::Latencies;
use crate::error::{At, Result, bail};
use crate::formats::metric::comparable;
use crate::formats::request_log::{self, LoggedRequest};
use crate::formats::{Doubt, Metric, Metrics};
use crate::scenario::{Source, Workload};

pub(super) fn of_log(path: &Path, setup: &Source) -> Result<Measurement> {
    let replayed = Workload { trace: Some(path.to_owned()), ..Workload::default() };
    let source = setup.alone().edited(|file| file.workload = replayed).at("with the scenario").at(path.display())?;
    Ok(Measurement { id: path.display().to_string(), ..of_scenario(source)? })
}

/// A scenario whose trace is a log.
pub(super) fn of_scenario(source: Source) -> Result<Measurement> {
    let Some(log) = source.file()?.workload.trace else {
        bail!(
            "a scenario counts as a measurement only if its trace has measured latencies; give a set-up with `--scenario`"
        )
    };
    let (measured, warnings) = measure(&log)?;
    Ok(Measurement { warnings, ..Measurement::new(source.name(), Ok(source), measured) })
}

fn measure(log: &Path) -> Result<(Metrics, Vec<Doubt>)> {
    let (mut latencies, mut tokens) = (Latencies::default(), 0.0);
    let (mut first_arrival_s, mut last_end_s) = (f64::MAX, f64::MIN);
    let doubts = request_log::read(log, |LoggedRequest { arrival_s, timing }| {
        latencies.add(timing);
        tokens += timing.output_tokens;
        first_arrival_s = first_arrival_s.min(arrival_s);
        if let Some(e2e_ms) = timing.e2e_ms {
            last_end_s = last_end_s.max(arrival_s + e2e_ms / 1e3);
        }
    })?;
    let mut metrics = latencies.metrics();
    metrics.extend(comparable([(Metric::OutputTokensPerS, Some(tokens / (last_end_s - first_arrival_s)))]));
    Ok((metrics, doubts))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn throughput(text: &str) -> Option<f64> {
        let log = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&log, text).unwrap();
        measure(log.path()).unwrap().0.get(&Metric::OutputTokensPerS).copied()
    }

    #[test]
    fn throughput_spans_the_first_arrival_and_the_last_end() {
        assert_eq!(throughput("arrival_s,input_tokens,output_tokens,e2e_ms\n10,8,30,4000\n11,8,10,1000\n"), Some(10.0));
        assert_eq!(throughput("arrival_s,input_tokens,output_tokens,ttft_ms\n10,8,30,40\n11,8,10,10\n"), None);
    }
}
