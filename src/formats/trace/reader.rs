//! The rows of each trace format, with their own names and units turned into ours.

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;

use super::row::{Segment, TOKEN_LIMIT};
use crate::error::{At, Result, bail, ensure};
use crate::input::{open, table::Table};
use crate::random::combine;

/// The column of prompt lengths tells the format.
const INPUT: [(&str, &str); 6] = [
    ("input_tokens", "CSV"),
    ("ContextTokens", "Azure"),
    ("num_prefill_tokens", "Vidur"),
    ("Request tokens", "BurstGPT"),
    ("prompt_tokens", "CSV"),
    ("input_length", "CSV"),
];
const OUTPUT: [&str; 6] =
    ["output_tokens", "GeneratedTokens", "num_decode_tokens", "Response tokens", "completion_tokens", "output_length"];
const LINE_LIMIT: u64 = 16 << 20;

#[derive(Debug, Clone)]
pub(super) struct Parsed {
    /// In nanoseconds.
    pub at: Option<i64>,
    pub input: u32,
    pub output: u32,
    pub prefix: Option<Arc<[Segment]>>,
}

/// A row, or the reason to leave it out.
type Verdict = std::result::Result<Parsed, &'static str>;

#[derive(Clone, Copy)]
enum Times {
    /// Numbers, of this many nanoseconds.
    Numbers(f64),
    Dates,
}

enum Rows {
    Table { table: Box<Table>, time: Option<(usize, Times)>, input: usize, output: usize },
    Lines { source: Box<dyn BufRead + Send>, text: Vec<u8>, line: u64 },
}

#[derive(Deserialize)]
struct Line {
    timestamp: Option<f64>,
    arrival_s: Option<f64>,
    #[serde(alias = "input_tokens")]
    input_length: Option<f64>,
    #[serde(alias = "output_tokens")]
    output_length: Option<f64>,
    hash_ids: Option<Vec<serde_json::Number>>,
    chat_id: Option<serde::de::IgnoredAny>,
}

pub(super) struct Reader {
    path: PathBuf,
    rows: Rows,
    timed: bool,
    pub format: &'static str,
    pub rejected: IndexMap<&'static str, u64>,
    pub first_rejected: Option<(u64, &'static str)>,
}

fn checked(at: Option<i64>, input: Option<f64>, output: Option<f64>) -> Verdict {
    let tokens = |count: Option<f64>, none| match count {
        None => Err("a length is missing or not a number"),
        Some(count) if count <= 0.0 => Err(none),
        Some(count) if count > TOKEN_LIMIT.into() => Err("a length is above the limit of 20,000,000 tokens"),
        Some(count) if f64::from(count as u32) != count => Err("a length is not a whole number"),
        Some(count) => Ok(count as u32),
    };
    Ok(Parsed {
        at,
        input: tokens(input, "no input tokens")?,
        output: tokens(output, "no output tokens")?,
        prefix: None,
    })
}

fn nanoseconds(time: f64, unit: f64) -> i64 {
    (time * unit).round() as i64
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut source = open(path)?;
        let opening = source.fill_buf().at(path.display())?.trim_ascii_start().first().copied();
        ensure!(opening != Some(b'['), "{}: this is a JSON list; a trace has one JSON object per line", path.display());
        let (rows, format) = if opening == Some(b'{') {
            (Rows::Lines { source: Box::new(source), text: Vec::new(), line: 0 }, "JSON lines")
        } else {
            Self::columns(Table::open(path, &INPUT.map(|(name, _)| name))?).at(path.display())?
        };
        Ok(Self { path: path.to_owned(), rows, timed: false, format, rejected: IndexMap::new(), first_rejected: None })
    }

    fn columns(table: Table) -> Result<(Rows, &'static str)> {
        let mut found = None;
        for (name, format) in INPUT {
            found = found.or(table.column(&[name])?.map(|column| (column, format)));
        }
        let (Some((input, format)), Some(output)) = (found, table.column(&OUTPUT)?) else {
            bail!("there is no column of output lengths; name it `output_tokens`")
        };
        let stamps = if format == "BurstGPT" { Times::Numbers(1e9) } else { Times::Dates };
        let mut time = None;
        for (names, times) in [
            (&["arrival_s", "arrived_at", "timestamp_s", "time_s"][..], Times::Numbers(1e9)),
            (&["arrival_ms", "timestamp_ms", "time_ms"], Times::Numbers(1e6)),
            (&["timestamp", "time", "datetime", "arrival", "arrival_time"], stamps),
        ] {
            time = time.or(table.column(names)?.map(|column| (column, times)));
        }
        Ok((Rows::Table { table: Box::new(table), time, input, output }, format))
    }

    pub(super) fn line(&self) -> u64 {
        match &self.rows {
            Rows::Table { table, .. } => table.line(),
            Rows::Lines { line, .. } => *line,
        }
    }

    /// The next usable row. Others are counted by reason.
    pub(super) fn next_row(&mut self) -> Result<Option<Parsed>> {
        loop {
            match self.next_verdict().map_err(|error| error.at(self.path.display()))? {
                None => return Ok(None),
                Some(Ok(row)) => return Ok(Some(row)),
                Some(Err(reason)) => {
                    *self.rejected.entry(reason).or_default() += 1;
                    self.first_rejected = self.first_rejected.or(Some((self.line(), reason)));
                }
            }
        }
    }

    fn next_verdict(&mut self) -> Result<Option<Verdict>> {
        match &mut self.rows {
            Rows::Table { table, time, input, output } => {
                if !table.advance()? {
                    return Ok(None);
                }
                Self::table_row(table, *time, *input, *output)
                    .map(Some)
                    .map_err(|error| error.at(format_args!("line {}", table.line())))
            }
            Rows::Lines { source, text, line } => loop {
                text.clear();
                *line += 1;
                let read = std::io::Read::take(&mut *source, LINE_LIMIT)
                    .read_until(b'\n', text)
                    .at(format_args!("line {line}"))?;
                ensure!((read as u64) < LINE_LIMIT, "line {line} is longer than the limit of 16 MiB");
                if read == 0 {
                    return Ok(None);
                }
                if !text.trim_ascii().is_empty() {
                    let parsed = serde_json::from_slice(text)
                        .map_err(|_| "not one JSON object with numbers for times and lengths");
                    return Ok(Some(parsed.and_then(|parsed| self.json_row(parsed))));
                }
            },
        }
    }

    fn table_row(table: &Table, time: Option<(usize, Times)>, input: usize, output: usize) -> Result<Verdict> {
        let notation = &table.notation;
        let mut at = None;
        if let Some((column, times)) = time {
            let text = table.cell(column);
            at = match times {
                Times::Numbers(unit) => notation.real(&text)?.map(|time| nanoseconds(time, unit)),
                Times::Dates => notation.instant(&text)?.and_then(|instant| instant.try_into().ok()),
            };
            if at.is_none() {
                ensure!(
                    notation.real(&text)?.is_none(),
                    "the time `{text}` has no unit; name its column `arrival_s` or `arrival_ms`"
                );
                return Ok(Err("the time is missing, or is neither a number nor a date with a time"));
            }
        }
        Ok(checked(at, notation.count(&table.cell(input))?, notation.count(&table.cell(output))?))
    }

    /// Bailian has Mooncake's keys and more, but counts seconds, and 16 tokens to an id where Mooncake has 512.
    fn json_row(&mut self, line: Line) -> Verdict {
        let (format, unit, block) = if line.chat_id.is_some() { ("Bailian", 1e9, 16) } else { ("Mooncake", 1e6, 512) };
        let at =
            line.arrival_s.map(|time| nanoseconds(time, 1e9)).or(line.timestamp.map(|time| nanoseconds(time, unit)));
        if line.timestamp.is_some() {
            self.format = format;
        }
        self.timed |= at.is_some();
        if self.timed && at.is_none() {
            return Err("the time is missing");
        }
        let mut row = checked(at, line.input_length, line.output_length)?;
        let mut last = Segment { key: 0, end: 0 };
        let ids = line.hash_ids.unwrap_or_default().into_iter().take(row.input.div_ceil(block) as usize);
        let segments = ids.map(|id| {
            let id = id.as_i128().or(id.as_f64().map(|id| id as i128)).unwrap_or_default();
            last = Segment { key: combine(last.key, id as u64), end: (last.end + block).min(row.input) };
            last
        });
        row.prefix = Some(segments.collect::<Arc<[Segment]>>()).filter(|segments| !segments.is_empty());
        Ok(row)
    }
}
