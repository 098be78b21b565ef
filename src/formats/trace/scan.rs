//! One pass learns a trace's size and order; a run then replays it from memory, or streams it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::fields::Parsed;
use super::info::TraceInfo;
use super::reader::Reader;
use super::row::Row;
use super::time::Rounding;
use crate::error::{Result, bail, ensure};
use crate::units::{Time, figure};

/// An ordered trace is kept in memory up to this many rows and prefix ids, and streamed beyond.
const KEPT_LIMIT: usize = 400_000;
/// The most rows that are sorted.
const SORT_LIMIT: u64 = 5_000_000;
const ROWS_BETWEEN_CHECKS: u64 = 4096;

/// A trace's rows in order of time.
pub(crate) type Rows = Box<dyn Iterator<Item = Result<Row>> + Send>;

#[derive(Debug)]
pub(crate) struct Trace {
    info: TraceInfo,
    path: PathBuf,
    /// The first arrival, in the file's own nanoseconds.
    origin: i64,
    /// All rows in order of time, unless the trace is streamed.
    kept: Option<Vec<Parsed>>,
}

impl Trace {
    pub(crate) fn info(&self) -> &TraceInfo {
        &self.info
    }

    /// Reads a trace through once. It stops early if `keep_going` fails.
    pub(super) fn scan(path: &Path, keep_going: &dyn Fn() -> Result<()>) -> Result<Self> {
        let mut reader = Reader::open(path)?;
        let mut info = TraceInfo::default();
        let (mut kept, mut weight) = (Vec::new(), 0);
        let (mut first, mut last, mut disorder, mut timed) = (i64::MAX, i64::MIN, None, false);
        let (mut input, mut output) = (0_u64, 0_u64);
        let mut rounding = Rounding::default();
        while let Some(row) = reader.next_row()? {
            if let Some(at) = row.at {
                rounding.add(at);
                disorder = disorder.or_else(|| (at < last).then(|| reader.line()));
                (first, last, timed) = (first.min(at), last.max(at), true);
            }
            info.rows += 1;
            if info.rows.is_multiple_of(ROWS_BETWEEN_CHECKS) {
                keep_going()?;
            }
            info.longest = info.longest.max(row.input + row.output);
            info.has_prefixes |= row.prefix.is_some();
            (input, output) = (input + u64::from(row.input), output + u64::from(row.output));
            if let Some(line) = disorder.filter(|_| info.rows > SORT_LIMIT) {
                bail!(
                    "{}: line {line} is out of order, and only up to {} rows are sorted; sort it by time",
                    path.display(),
                    figure(SORT_LIMIT as f64)
                );
            }
            weight += 1 + row.prefix.as_ref().map_or(0, |prefix| prefix.len() / 2);
            if weight <= KEPT_LIMIT {
                kept.push(row);
            }
        }
        let rejected: u64 = reader.rejected.values().sum();
        if let Some((line, reason)) = reader.first_rejected.as_ref().filter(|_| rejected > info.rows) {
            bail!(
                "{}: {rejected} of {} rows cannot be used; line {line}: {reason}",
                path.display(),
                rejected + info.rows
            );
        }
        ensure!(info.rows > 0, "{}: there are no requests in it", path.display());
        if disorder.is_some() {
            if weight > KEPT_LIMIT {
                let mut again = Reader::open(path)?;
                kept = std::iter::from_fn(|| keep_going().and_then(|()| again.next_row()).transpose())
                    .collect::<Result<_>>()?;
            }
            kept.sort_by_key(|row| row.at);
        }
        let duration_s = timed.then(|| last.abs_diff(first) as f64 / 1e9);
        ensure!(
            duration_s.unwrap_or(0.0) <= Time::LIMIT.secs(),
            "{}: its times span more than the limit of {}; check their unit",
            path.display(),
            Time::LIMIT
        );
        let mut info = TraceInfo {
            time_resolution_s: rounding.resolution_s(info.rows),
            duration_s,
            mean_input_tokens: input as f64 / info.rows as f64,
            mean_output_tokens: output as f64 / info.rows as f64,
            ..info
        };
        reader.describe(&mut info);
        let kept = (weight <= KEPT_LIMIT || disorder.is_some()).then_some(kept);
        Ok(Self { info, path: path.to_owned(), origin: first, kept })
    }

    pub(crate) fn rows(self: &Arc<Self>) -> Result<Rows> {
        let origin = self.origin;
        let relative = move |Parsed { at, input, output, prefix }| Row {
            at: Time(at.map_or(0, |at: i64| at.abs_diff(origin).saturating_mul(1000))),
            input,
            output,
            prefix,
        };
        if self.kept.is_some() {
            let trace = Arc::clone(self);
            return Ok(Box::new(
                (0..).map_while(move |index| Some(Ok(relative(trace.kept.as_ref()?.get::<usize>(index)?.clone())))),
            ));
        }
        let mut reader = Reader::open(&self.path)?;
        Ok(Box::new(std::iter::from_fn(move || reader.next_row().map(|row| row.map(relative)).transpose())))
    }
}
