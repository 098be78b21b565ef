//! A log of single requests with their latencies. Its arrivals and lengths are replayed as a trace.

use std::path::Path;

use serde_json::json;

use super::{Measurement, Metric, Metrics, enter};
use crate::accuracy::statistics::Latencies;
use crate::error::{At, Result, bail, ensure};
use crate::input::table::Table;
use crate::scenario::Source;

pub(super) fn of_log(path: &Path, setup: &Source) -> Result<Measurement> {
    let mut source = setup.alone();
    source.set_from("workload", json!({"trace": path}), Path::new(""))?;
    Ok(Measurement { id: path.display().to_string(), ..of_scenario(source)? })
}

pub(super) fn of_scenario(source: Source) -> Result<Measurement> {
    let Some(path) = source.get("workload.trace").and_then(|path| path.as_str()).map(Path::new) else {
        bail!(
            "a scenario counts as a measurement only if its trace has measured latencies; give a set-up with `--scenario`"
        )
    };
    let measured = measure(Table::open(path, &["arrival_s"])?).at(path.display())?;
    Ok(Measurement { id: source.name(), source: Ok(source), flags_known: true, measured, warnings: Vec::new() })
}

fn measure(mut table: Table) -> Result<Metrics> {
    let mut columns = [None; 4];
    for (column, name) in columns.iter_mut().zip(["arrival_s", "output_tokens", "ttft_ms", "e2e_ms"]) {
        *column = table.column(&[name])?;
    }
    ensure!(columns[2].or(columns[3]).is_some(), "there is no column `ttft_ms` or `e2e_ms`, so nothing was measured");
    let (mut latencies, mut tokens, mut first, mut last) = (Latencies::default(), 0.0, f64::MAX, f64::MIN);
    while table.advance()? {
        let cell = |index: usize| {
            let text = columns[index].map(|column| table.cell(column)).unwrap_or_default();
            let value = if index == 1 { table.notation.count(&text) } else { table.notation.real(&text) };
            value
                .and_then(|value| {
                    let unread = index > 1 && value.is_none() && text.contains(|letter: char| letter.is_ascii_digit());
                    ensure!(!unread, "`{text}` is not a plain number of milliseconds");
                    Ok(value)
                })
                .at(format_args!("line {}", table.line()))
        };
        let (Some(arrival), Some(output @ 1.0..), e2e) = (cell(0)?, cell(1)?, cell(3)?) else { continue };
        latencies.add(cell(2)?, e2e, output);
        (tokens, first, last) =
            (tokens + output, first.min(arrival), e2e.map_or(last, |e2e| last.max(arrival + e2e / 1e3)));
    }
    let mut metrics = latencies.metrics();
    enter(&mut metrics, Metric::OutputTokensPerS, Some(tokens / (last - first)));
    Ok(metrics)
}
