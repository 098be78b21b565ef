//! A per-request log: a plain trace with the measured `ttft_ms` or `e2e_ms` of each request.

use std::path::Path;

use super::column::{Column, Header};
use super::timing::RequestTiming;
use crate::error::{At, Result, ensure};
use crate::input::table::Table;

/// The column that tells a log from other tables.
pub(super) const TELLTALE: &str = "arrival_s";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct LoggedRequest {
    pub arrival_s: f64,
    pub timing: RequestTiming,
}

/// Streams a log, and hands over each request that has a time and an output. A trace leaves out the same rows.
pub(crate) fn read(path: &Path, each: impl FnMut(LoggedRequest)) -> Result<()> {
    read_table(Table::open(path, &[TELLTALE])?, each).at(path.display())
}

fn read_table(mut table: Table, mut each: impl FnMut(LoggedRequest)) -> Result<()> {
    let mut header = Header::new(&table);
    let columns = Columns {
        arrival: header.column(&[TELLTALE])?,
        output: header.column(&["output_tokens"])?,
        ttft: header.column(&["ttft_ms"])?,
        e2e: header.column(&["e2e_ms"])?,
    };
    ensure!(
        columns.ttft.exists() || columns.e2e.exists(),
        "there is no column `ttft_ms` or `e2e_ms`, so nothing was measured"
    );
    while table.advance()? {
        if let Some(request) = columns.request(&table).at(format_args!("line {}", table.line()))? {
            each(request);
        }
    }
    Ok(())
}

struct Columns {
    arrival: Column,
    output: Column,
    ttft: Column,
    e2e: Column,
}

impl Columns {
    fn request(&self, table: &Table) -> Result<Option<LoggedRequest>> {
        let arrival = table.notation.real(&self.arrival.text(table).unwrap_or_default())?;
        let output = table.notation.count(&self.output.text(table).unwrap_or_default())?;
        let e2e_ms = latency(&self.e2e, table)?;
        let (Some(arrival_s), Some(output_tokens @ 1.0..)) = (arrival, output) else { return Ok(None) };
        let timing = RequestTiming { ttft_ms: latency(&self.ttft, table)?, e2e_ms, output_tokens };
        Ok(Some(LoggedRequest { arrival_s, timing }))
    }
}

/// A word without digits, such as `timeout`, says that nothing was measured.
fn latency(column: &Column, table: &Table) -> Result<Option<f64>> {
    let has_digits = column.text(table).is_some_and(|text| text.contains(|letter: char| letter.is_ascii_digit()));
    if has_digits { column.real(table) } else { Ok(None) }
}

#[cfg(test)]
mod tests {
    use super::super::column::table_of;
    use super::*;

    #[test]
    fn a_row_needs_a_time_and_an_output_but_not_every_latency() {
        let text = "arrival_s,output_tokens,ttft_ms,e2e_ms\n0.5,11,20,timeout\n1,0,20,30\n,5,20,30\n";
        let mut requests = Vec::new();
        read_table(table_of(text, TELLTALE), |request| requests.push(request)).unwrap();
        let timing = RequestTiming { ttft_ms: Some(20.0), e2e_ms: None, output_tokens: 11.0 };
        assert_eq!(requests, [LoggedRequest { arrival_s: 0.5, timing }]);
    }

    #[test]
    fn a_trace_without_latencies_is_no_log() {
        assert!(read_table(table_of("arrival_s,output_tokens\n0,1\n", TELLTALE), drop).is_err());
    }
}
