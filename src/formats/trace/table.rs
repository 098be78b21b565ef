//! A trace that is a table.

use std::borrow::Cow;
use std::path::Path;

use super::fields::{BURST_GPT, INPUT, NO_TIME, OUTPUT, Verdict, checked, is_redundant};
use super::time::{SECOND, TimeField, is_date_alone, is_time_of_day};
use crate::error::{At, Result, bail, ensure};
use crate::input::table::{Table, normalise};

/// Normalised names of what a per-request log says of each outcome, beside its latencies.
const OUTCOMES: [&str; 7] = ["status", "detail", "tenant", "retries", "replica", "cachedtokens", "preemptions"];
const BURST_GPT_LABELS: [&str; 2] = ["model", "logtype"];
/// A column with one of these words in its name holds a span, even if it reads as a time of day.
const SPANS: [&str; 3] = ["duration", "latency", "elapsed"];

struct TimeColumns {
    field: TimeField,
    column: usize,
    /// Set if `column` has only the date.
    time_of_day: Option<usize>,
}

pub(in crate::formats) struct TableRows {
    table: Table,
    /// The table stands on its first row, which has shown what the columns hold and is yet to be handed over.
    is_at_first_row: bool,
    time: Option<TimeColumns>,
    input: usize,
    output: usize,
    /// No row so far has had a time of day beside its date.
    has_only_dates: bool,
    pub format: &'static str,
}

impl TableRows {
    pub(in crate::formats) fn open(path: &Path) -> Result<Self> {
        Self::new(Table::open(path, &INPUT.map(|(name, _)| name))?).at(path.display())
    }

    fn new(mut table: Table) -> Result<Self> {
        let mut found = None;
        for (name, format) in INPUT {
            found = found.or(table.column(&[name])?.map(|column| (column, format)));
        }
        let (Some((input, format)), Some(output)) = (found, table.column(&OUTPUT)?) else {
            bail!("there is no column of output lengths; name it `output_tokens`")
        };
        let is_at_first_row = advance(&mut table, input, output)?;
        let time = TimeColumns::find(&table, (format == BURST_GPT).then_some(SECOND))?;
        let has_only_dates = time.as_ref().is_some_and(|time| is_date_alone(&time.text(&table), &table.notation));
        Ok(Self { table, is_at_first_row, time, input, output, has_only_dates, format })
    }

    /// It stands on the row of the last verdict.
    pub(in crate::formats) fn table(&self) -> &Table {
        &self.table
    }

    pub(in crate::formats) fn line(&self) -> u64 {
        self.table.line()
    }

    pub(in crate::formats) fn next_verdict(&mut self) -> Result<Option<Verdict>> {
        if std::mem::take(&mut self.is_at_first_row) || advance(&mut self.table, self.input, self.output)? {
            return self.verdict().map(Some).map_err(|error| error.at(format_args!("line {}", self.line())));
        }
        match &self.time {
            Some(time) if self.has_only_dates => bail!(
                "`{}` has dates but no time of day; add the times, or remove the column and give a `rate`",
                time.field.name
            ),
            _ => Ok(None),
        }
    }

    fn verdict(&mut self) -> Result<Verdict> {
        let (table, notation) = (&self.table, &self.table.notation);
        if table.is_comment() {
            return Ok(Err("it starts with `#`, as a comment does"));
        }
        let mut at = None;
        if let Some(time) = &mut self.time {
            let text = time.text(table);
            // Some programs write midnight as the date alone.
            self.has_only_dates = self.has_only_dates && !text.contains(':');
            at = time.field.read(&text, notation)?;
            if at.is_none() {
                return Ok(Err(NO_TIME));
            }
        }
        Ok(checked(at, table.count(self.input)?, table.count(self.output)?))
    }

    /// The columns that may say something about the requests, and are not read.
    pub(in crate::formats) fn unused(&self) -> Vec<String> {
        let time = self.time.iter().flat_map(|time| [Some(time.column), time.time_of_day]).flatten();
        let used: Vec<usize> = time.chain([self.input, self.output]).collect();
        let is_log = self.time.is_some() && self.table.column(&["ttft_ms", "e2e_ms"]) != Ok(None);
        let is_expected = |name: &str| {
            let normal = normalise(name);
            is_redundant(name)
                || is_log && (name.ends_with("_ms") || OUTCOMES.contains(&normal.as_str()))
                || self.format == BURST_GPT && BURST_GPT_LABELS.contains(&normal.as_str())
        };
        let columns = self.table.header().iter().enumerate();
        columns
            .filter(|(column, name)| !used.contains(column) && !is_expected(name))
            .map(|(_, name)| name.clone())
            .collect()
    }
}

/// Moves to the next row. A comment that has both lengths counts as one, since an id or a prompt may start with `#`.
fn advance(table: &mut Table, input: usize, output: usize) -> Result<bool> {
    while table.advance_to_row_or_comment()? {
        let has_length = |column| table.cell(column).trim_start_matches('#').parse::<u32>().is_ok();
        if !table.is_comment() || has_length(input) && has_length(output) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl TimeColumns {
    /// The table stands on its first row.
    fn find(table: &Table, timestamp_unit: Option<i64>) -> Result<Option<Self>> {
        let (header, notation) = (table.header(), &table.notation);
        let cells: Vec<Cow<'_, str>> = (0..header.len()).map(|column| table.cell(column)).collect();
        let fields = header.iter().zip(&cells).map(|(name, cell)| (name.as_str(), cell.as_ref()));
        let Some(field) = TimeField::choose(fields, timestamp_unit, notation) else { return Ok(None) };
        let Some(column) = table.column(&[&field.name])? else { return Ok(None) };
        if !is_date_alone(&cells[column], notation) {
            return Ok(Some(Self { field, column, time_of_day: None }));
        }
        let is_span = |column: usize| SPANS.iter().any(|word| normalise(&header[column]).contains(word));
        let mut clocks: Vec<usize> =
            (0..header.len()).filter(|&other| is_time_of_day(&cells[other], notation) && !is_span(other)).collect();
        if clocks.is_empty() && !field.has_sure_name() {
            return Ok(None);
        }
        let is_arrival = |&other: &usize| TimeField::named(&header[other]).is_some();
        if clocks.iter().any(is_arrival) {
            clocks.retain(is_arrival);
        }
        ensure!(
            clocks.len() < 2,
            "`{}` has only the date, and both `{}` and `{}` have a time of day; remove the one that is not the arrival",
            field.name,
            header[clocks[0]],
            header[clocks[1]]
        );
        Ok(Some(Self { field, column, time_of_day: clocks.first().copied() }))
    }

    fn text<'a>(&self, table: &'a Table) -> Cow<'a, str> {
        match self.time_of_day {
            None => table.cell(self.column),
            Some(column) if table.cell(column).is_empty() => Cow::default(),
            Some(column) => format!("{} {}", table.cell(self.column), table.cell(column)).into(),
        }
    }
}
