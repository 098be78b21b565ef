//! A trace with one JSON object to a line.

use std::io::{BufRead, Read};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::blocks::{Hashed, block_size};
use super::fields::{NO_TIME, Verdict, checked, is_redundant};
use super::object::{HashId, Keys, Object, Scalar};
use super::row::Segment;
use super::time::{MILLISECOND, SECOND, TimeField};
use crate::error::{At, Result, ensure};
use crate::input::cell::Notation;
use crate::input::document::plain;
use crate::input::{Text, open};
use crate::random::combine;

const LINE_LIMIT: u64 = 16 << 20;
/// So many lines show which key has the times, and the size of a block.
const SURVEYED_LINES: usize = 100;

/// What a published format documents, and its files do not state.
struct Dialect {
    name: &'static str,
    /// Any of these keys tells it.
    telltales: &'static [&'static str],
    timestamp_unit: Option<i64>,
    block_size: u32,
    /// Keys that its `hash_ids` and times already account for.
    labels: &'static [&'static str],
}

const BAILIAN: Dialect = Dialect {
    name: "Bailian",
    telltales: &["chat_id"],
    timestamp_unit: Some(SECOND),
    block_size: 16,
    labels: &["chat_id", "parent_chat_id", "type", "turn"],
};
const MOONCAKE: Dialect = Dialect {
    name: "Mooncake",
    telltales: &["input_length", "hash_ids"],
    timestamp_unit: Some(MILLISECOND),
    block_size: 512,
    labels: &[],
};
const PLAIN: Dialect = Dialect { name: "JSON lines", telltales: &[], timestamp_unit: None, ..MOONCAKE };

/// A file's lines, without empty ones, comments, and the commas that are left from a list.
struct Lines {
    source: Text,
    text: Vec<u8>,
    number: u64,
}

impl Lines {
    fn open(path: &Path) -> Result<Self> {
        Ok(Self { source: open(path)?, text: Vec::new(), number: 0 })
    }

    fn next(&mut self) -> Result<Option<&[u8]>> {
        loop {
            self.text.clear();
            self.number += 1;
            let line = self.number;
            let read = self
                .source
                .by_ref()
                .take(LINE_LIMIT)
                .read_until(b'\n', &mut self.text)
                .at(format_args!("line {line}"))?;
            ensure!((read as u64) < LINE_LIMIT, "line {line} is longer than the limit of 16 MiB");
            if read == 0 {
                return Ok(None);
            }
            if !matches!(self.text.trim_ascii_start(), [] | [b'#', ..] | [b'/', b'/', ..]) {
                let line = self.text.trim_ascii();
                return Ok(Some(line.strip_suffix(b",").unwrap_or(line)));
            }
        }
    }
}

pub(super) struct JsonRows {
    lines: Lines,
    keys: Keys,
    dialect: &'static Dialect,
    time: Option<TimeField>,
    notation: Notation,
    block_size: u32,
    /// Rows whose ids are too many or too few for their length.
    pub rows_with_unfitting_ids: u64,
}

impl JsonRows {
    /// `None` if the file is not JSON.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        let mut survey = Lines::open(path)?;
        // A table may have no line feed at all.
        let Ok(Some(first @ [b'{' | b'[', ..])) = survey.next() else { return Ok(None) };
        ensure!(first[0] == b'{', "{}: this is a JSON list; a trace has one JSON object per line", path.display());
        let mut sample = vec![first.to_vec()];
        while sample.len() < SURVEYED_LINES
            && let Some(line) = survey.next().at(path.display())?
        {
            sample.push(line.to_vec());
        }
        Self::new(Lines::open(path)?, &sample).map(Some).at(path.display())
    }

    fn new(lines: Lines, sample: &[Vec<u8>]) -> Result<Self> {
        // Each key with its first value.
        let mut fields: Map<String, Value> = Map::new();
        for object in sample.iter().rev().filter_map(|line| serde_json::from_slice::<Map<String, Value>>(line).ok()) {
            fields.extend(object.into_iter().filter(|(_, value)| !value.is_null()));
        }
        let has_telltale = |dialect: &&Dialect| dialect.telltales.iter().any(|key| fields.contains_key(*key));
        let dialect = [&BAILIAN, &MOONCAKE].into_iter().find(has_telltale).unwrap_or(&PLAIN);
        let notation = Notation::for_delimiter(b',');
        let texts: Vec<(&str, String)> = fields.iter().map(|(key, value)| (key.as_str(), plain(value))).collect();
        let time =
            TimeField::choose(texts.iter().map(|(key, text)| (*key, text.as_str())), dialect.timestamp_unit, &notation);
        let mut keys = time.as_ref().map_or_else(Keys::default, |time| Keys::with_time(&time.name));
        let objects = sample.iter().filter_map(|line| keys.parse(line).ok());
        let hashed: Vec<Hashed> = objects.filter_map(|object| unsized_ids(&object, &notation)).collect();
        let block_size = block_size(&hashed, dialect.block_size)?;
        Ok(Self { lines, keys, dialect, time, notation, block_size, rows_with_unfitting_ids: 0 })
    }

    pub(super) fn line(&self) -> u64 {
        self.lines.number
    }

    pub(super) fn format(&self) -> &'static str {
        if self.time.as_ref().is_some_and(|time| time.name == "timestamp") { self.dialect.name } else { PLAIN.name }
    }

    pub(super) fn assumes_milliseconds(&self) -> bool {
        self.time.as_ref().is_some_and(TimeField::assumes_milliseconds)
    }

    /// The block size, if the lengths showed another than the format's.
    pub(super) fn inferred_block_size(&self) -> Option<u32> {
        (self.block_size != self.dialect.block_size).then_some(self.block_size)
    }

    /// The keys so far that may say something about the requests, and are not read.
    pub(super) fn unused(&self) -> Vec<String> {
        let is_expected = |key: &String| is_redundant(key) || self.dialect.labels.contains(&key.as_str());
        self.keys.unused().filter(|key| !is_expected(key)).cloned().collect()
    }

    pub(super) fn next_verdict(&mut self) -> Result<Option<Verdict>> {
        let Some(line) = self.lines.next()? else { return Ok(None) };
        let Ok(object) = self.keys.parse(line) else {
            return Ok(Some(Err("not one JSON object with numbers for times and lengths")));
        };
        self.verdict(object).map(Some).map_err(|error| error.at(format_args!("line {}", self.line())))
    }

    fn verdict(&mut self, object: Object) -> Result<Verdict> {
        let at = match (&mut self.time, &object.time) {
            (None, _) => None,
            (Some(_), Scalar::Missing) => return Ok(Err("the time is missing")),
            (Some(field), Scalar::Number(time)) => Some(field.number(*time)?),
            (Some(field), Scalar::Text(time)) => field.read(time, &self.notation)?,
        };
        if self.time.is_some() && at.is_none() {
            return Ok(Err(NO_TIME));
        }
        let mut verdict = checked(at, length(&object.input, &self.notation), length(&object.output, &self.notation));
        if let (Ok(row), Some(ids @ [_, ..])) = (&mut verdict, object.hash_ids.as_deref()) {
            let block = object.block_size.map_or(self.block_size, Into::into);
            self.rows_with_unfitting_ids += u64::from(!Hashed { tokens: row.input, ids: ids.len() as u32 }.fits(block));
            row.prefix = Some(segments(ids, block, row.input));
        }
        Ok(verdict)
    }
}

fn length(value: &Scalar, notation: &Notation) -> Option<f64> {
    match value {
        Scalar::Missing => None,
        Scalar::Number(number) => Some(*number),
        Scalar::Text(text) => notation.count(text).ok()?,
    }
}

/// `None` for a row that has no ids, or states their size.
fn unsized_ids(object: &Object, notation: &Notation) -> Option<Hashed> {
    let (tokens, ids) = (length(&object.input, notation)? as u32, object.hash_ids.as_ref()?.len() as u32);
    (object.block_size.is_none() && tokens > 0 && ids > 0).then_some(Hashed { tokens, ids })
}

fn segments(ids: &[HashId], block: u32, prompt_tokens: u32) -> Arc<[Segment]> {
    let mut last = Segment { key: 0, end: 0 };
    let next = |id: &HashId| {
        last = Segment { key: combine(last.key, id.0), end: last.end.saturating_add(block).min(prompt_tokens) };
        last
    };
    ids.iter().take(prompt_tokens.div_ceil(block) as usize).map(next).collect()
}
