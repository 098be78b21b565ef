//! A per-request log: a table that is a trace, with the measured TTFT or end-to-end latency of each request.

use std::path::Path;

use super::column::{Column, Header};
use super::doubt::Doubt;
use super::metric::Latency;
use super::timing::RequestTiming;
use super::trace::TableRows;
use crate::error::{At, Result, bail, ensure};
use crate::input::table::Table;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct LoggedRequest {
    /// Since the first row's.
    pub arrival_s: f64,
    pub timing: RequestTiming,
}

/// Streams a log, and hands over each request that its trace replays. The doubts name what was left out.
pub(crate) fn read(path: &Path, each: impl FnMut(LoggedRequest)) -> Result<Vec<Doubt>> {
    read_rows(TableRows::open(path)?, each).at(path.display())
}

fn read_rows(mut rows: TableRows, mut each: impl FnMut(LoggedRequest)) -> Result<Vec<Doubt>> {
    let columns = Columns::find(rows.table())?;
    let (mut origin_ns, mut first_left_out) = (None, None);
    let (mut left_out, mut unmeasured) = (0, 0);
    while let Some(verdict) = rows.next_verdict()? {
        let Ok(row) = verdict else {
            left_out += 1;
            first_left_out.get_or_insert(rows.line());
            continue;
        };
        let Some(at_ns) = row.at else { bail!("there is no column of arrival times; name it `arrival_s`") };
        let timing = columns.timing(rows.table(), row.output).at(format_args!("line {}", rows.line()))?;
        unmeasured += u64::from(columns.ttft.lacks(timing.ttft_ms) || columns.e2e.lacks(timing.e2e_ms));
        let since_origin_ns = at_ns.saturating_sub(*origin_ns.get_or_insert(at_ns));
        each(LoggedRequest { arrival_s: since_origin_ns as f64 / 1e9, timing });
    }
    let mut names = rows.unused();
    names.retain(|name| name != columns.ttft.column.name() && name != columns.e2e.column.name());
    let doubts = [
        (!names.is_empty()).then_some(Doubt::UnreadColumns { names }),
        first_left_out.map(|first_line| Doubt::RowsLeftOut { count: left_out, first_line }),
        (unmeasured > 0).then_some(Doubt::Unmeasured { count: unmeasured }),
    ];
    Ok(doubts.into_iter().flatten().collect())
}

struct Columns {
    ttft: LatencyColumn,
    e2e: LatencyColumn,
}

impl Columns {
    fn find(table: &Table) -> Result<Self> {
        let mut header = Header::new(table);
        let mut find = |latency: Latency| {
            header.milliseconds(latency.names()).map(|(column, unit_ms)| LatencyColumn { column, unit_ms })
        };
        let (ttft, e2e) = (find(Latency::Ttft)?, find(Latency::E2e)?);
        ensure!(
            ttft.column.exists() || e2e.column.exists(),
            "there is no column `ttft_ms` or `e2e_ms`, as a per-request log has, nor `hardware`, as a measurement table has"
        );
        Ok(Self { ttft, e2e })
    }

    fn timing(&self, table: &Table, output_tokens: u32) -> Result<RequestTiming> {
        let (ttft_ms, e2e_ms) = (self.ttft.milliseconds(table)?, self.e2e.milliseconds(table)?);
        if let (Some(ttft_ms), Some(e2e_ms)) = (ttft_ms, e2e_ms) {
            let (ttft, e2e) = (self.ttft.column.name(), self.e2e.column.name());
            ensure!(ttft_ms <= e2e_ms, "`{e2e}` is below `{ttft}`, which it includes; check their units");
        }
        Ok(RequestTiming { ttft_ms, e2e_ms, output_tokens: output_tokens.into() })
    }
}

struct LatencyColumn {
    column: Column,
    unit_ms: f64,
}

impl LatencyColumn {
    /// A word without digits, such as `timeout`, says that nothing was measured. So do 0 and -1.
    fn milliseconds(&self, table: &Table) -> Result<Option<f64>> {
        if !self.column.text(table).is_some_and(|text| text.contains(|letter: char| letter.is_ascii_digit())) {
            return Ok(None);
        }
        Ok(self.column.real(table)?.filter(|&latency| latency > 0.0).map(|latency| latency * self.unit_ms))
    }

    fn lacks(&self, latency: Option<f64>) -> bool {
        self.column.exists() && latency.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(text: &str) -> Result<(Vec<LoggedRequest>, Vec<Doubt>)> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut requests = Vec::new();
        let doubts = read(file.path(), |request| requests.push(request))?;
        Ok((requests, doubts))
    }

    #[test]
    fn a_row_needs_a_time_and_an_output_but_not_every_latency() {
        let text =
            "arrival_s,input_tokens,output_tokens,ttft_ms,e2e_ms\n0.5,8,11,20,timeout\n1,8,0,20,30\n,8,5,20,30\n";
        let (requests, doubts) = log(text).unwrap();
        let timing = RequestTiming { ttft_ms: Some(20.0), e2e_ms: None, output_tokens: 11.0 };
        assert_eq!(requests, [LoggedRequest { arrival_s: 0.0, timing }]);
        assert_eq!(doubts, [Doubt::RowsLeftOut { count: 2, first_line: 3 }, Doubt::Unmeasured { count: 1 }]);
    }

    #[test]
    fn a_trace_without_latencies_is_no_log() {
        assert!(log("arrival_s,input_tokens,output_tokens\n0,8,1\n").unwrap_err().to_string().contains("`ttft_ms`"));
    }

    #[test]
    fn a_latency_that_ends_before_the_first_token_is_refused() {
        let error = log("arrival_s,input_tokens,output_tokens,ttft_ms,e2e_ms\n0,8,9,200,1.5\n").unwrap_err();
        assert!(error.to_string().contains("line 2: `e2e_ms` is below `ttft_ms`"));
    }
}
