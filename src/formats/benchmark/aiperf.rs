//! AIPerf's summaries. Its "inter token latency" is our TPOT, and its output sequence length includes reasoning.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::aiperf_config;
use super::lenient::{has_key, or_default, typed};
use super::run::{BenchmarkRun, Lengths, SavedFigures, SavedLatency, failures};
use crate::error::Result;
use crate::formats::doubt::Doubt;
use crate::formats::metric::Metric;
use crate::input::table::Table;
use crate::units::Time;

/// The column of titles, which tells AIPerf's CSV from other tables.
pub(in crate::formats) const TELLTALE: &str = "metric";

/// `profile_export_aiperf.json`. The current layout has its figures at the top level.
#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Export {
    /// The early layout's figures.
    records: Option<Figures>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Figures {
    request_count: Statistics,
    error_request_count: Statistics,
    input_sequence_length: Statistics,
    output_sequence_length: Statistics,
    time_to_first_token: Statistics,
    /// The early name of `time_to_first_token`.
    ttft: Statistics,
    inter_token_latency: Statistics,
    request_latency: Statistics,
    output_token_throughput: Statistics,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Serialize, Deserialize)]
struct Statistics {
    unit: Option<String>,
    avg: Option<f64>,
    p50: Option<f64>,
    p99: Option<f64>,
    std: Option<f64>,
}

impl Statistics {
    fn lengths(&self) -> Option<Lengths> {
        Lengths::with_mean(self.avg, self.std)
    }

    fn latency(&self) -> SavedLatency {
        let stated = SavedLatency { mean: self.avg, p50: self.p50, p99: self.p99 };
        milliseconds_in(self.unit.as_deref()).map(|unit| stated.times(unit)).unwrap_or_default()
    }
}

/// The size of a figure's unit, unless it is not one of time. A figure without a unit is in milliseconds.
pub(super) fn milliseconds_in(unit: Option<&str>) -> Option<f64> {
    format!("1 {}", unit.unwrap_or("ms")).parse().ok().map(Time::ms)
}

pub(super) fn read(documents: &[Value]) -> Option<Vec<BenchmarkRun>> {
    let of_export = |document: &Value| {
        let export: Export = typed(document);
        run(&export.records.unwrap_or_else(|| typed(document)), aiperf_config::traffic(&document["input_config"]))
    };
    let is_export = has_key(documents, "records") || has_key(documents, "request_latency");
    is_export.then(|| documents.iter().map(of_export).collect())
}

/// `profile_export_aiperf.csv`: the same figures under titles such as `Request Latency (ms)`, without the load.
pub(in crate::formats) fn read_table(mut table: Table, titles: usize) -> Result<BenchmarkRun> {
    let mut by_name = HashMap::new();
    while table.advance()? {
        let title = table.cell(titles).to_lowercase();
        let (name, unit) = title.split_once(" (").unwrap_or((&title, "ms"));
        let figure = |column: &str| match table.column(&[column])? {
            Some(column) => table.notation.real(&table.cell(column)),
            None => Ok(None),
        };
        let unit = Some(unit.trim_end_matches(')').to_owned());
        let statistics =
            Statistics { unit, avg: figure("avg")?, p50: figure("p50")?, p99: figure("p99")?, std: figure("std")? };
        by_name.insert(name.replace(' ', "_"), statistics);
    }
    Ok(run(&typed(&json!(by_name)), BenchmarkRun::default()))
}

/// A run with this `traffic`, and these figures.
fn run(figures: &Figures, mut traffic: BenchmarkRun) -> BenchmarkRun {
    let failed = figures.error_request_count.avg;
    traffic.doubts.extend(failures(failed));
    for (metric, statistics) in [
        (Metric::TtftMeanMs, &figures.time_to_first_token),
        (Metric::TtftMeanMs, &figures.ttft),
        (Metric::TpotMeanMs, &figures.inter_token_latency),
        (Metric::E2eMeanMs, &figures.request_latency),
    ] {
        if milliseconds_in(statistics.unit.as_deref()).is_none() {
            traffic.doubts.push(Doubt::FigureLeftOut { metric });
        }
    }
    BenchmarkRun {
        requests: figures.request_count.avg.map(|succeeded| succeeded + failed.unwrap_or(0.0)),
        input_tokens: figures.input_sequence_length.lengths(),
        output_tokens: figures.output_sequence_length.lengths(),
        saved: SavedFigures {
            ttft: figures.time_to_first_token.latency().or(figures.ttft.latency()),
            tpot: figures.inter_token_latency.latency(),
            e2e: figures.request_latency.latency(),
            output_tokens_per_s: figures.output_token_throughput.avg,
        },
        ..traffic
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::benchmark::run::ArrivalPattern;
    use crate::formats::column::table_of;

    #[test]
    fn the_early_layout_is_read_and_failed_requests_were_sent_too() {
        let export = json!({
            "records": {"ttft": {"unit": "us", "avg": 5000}, "request_count": {"avg": 8}, "error_request_count": {"avg": 2}},
            "input_config": {"loadgen": {"request_rate": 3, "request_rate_mode": "constant"}},
        });
        let run = read(&[export]).unwrap().remove(0);
        assert_eq!((run.rate, run.arrivals, run.requests), (Some(3.0), Some(ArrivalPattern::Even), Some(10.0)));
        assert_eq!((run.saved.ttft.mean, run.doubts), (Some(5.0), vec![Doubt::FailedRequests { count: 2.0 }]));
    }

    #[test]
    fn a_title_gives_the_name_and_the_unit() {
        let text = "Metric,avg,p99\nRequest Latency (sec),2,N/A\nInput Sequence Length (tokens),50,60\n";
        let run = read_table(table_of(text, TELLTALE), 0).unwrap();
        assert_eq!(run.saved.e2e, SavedLatency { mean: Some(2000.0), p50: None, p99: None });
        assert_eq!(run.input_tokens, Some(Lengths::Fixed(50.0)));
    }
}
