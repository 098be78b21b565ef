//! The usable rows of a trace in any format, and a count of the others.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::fields::Parsed;
use super::info::TraceInfo;
use super::json_lines::JsonRows;
use super::table::TableRows;
use crate::error::Result;

/// Few traces have more requests a second, and one in seconds that is read as milliseconds soon does.
const DOUBTFUL_RATE: f64 = 100.0;

enum Rows {
    Table(Box<TableRows>),
    Json(Box<JsonRows>),
}

pub(super) struct Reader {
    path: PathBuf,
    rows: Rows,
    pub rejected: IndexMap<&'static str, u64>,
    pub first_rejected: Option<(u64, &'static str)>,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let rows = match JsonRows::open(path)? {
            Some(rows) => Rows::Json(Box::new(rows)),
            None => Rows::Table(Box::new(TableRows::open(path)?)),
        };
        Ok(Self { path: path.to_owned(), rows, rejected: IndexMap::new(), first_rejected: None })
    }

    pub(super) fn line(&self) -> u64 {
        match &self.rows {
            Rows::Table(rows) => rows.line(),
            Rows::Json(rows) => rows.line(),
        }
    }

    /// The next usable row. Others are counted by reason.
    pub(super) fn next_row(&mut self) -> Result<Option<Parsed>> {
        loop {
            let verdict = match &mut self.rows {
                Rows::Table(rows) => rows.next_verdict(),
                Rows::Json(rows) => rows.next_verdict(),
            };
            match verdict.map_err(|error| error.at(self.path.display()))? {
                None => return Ok(None),
                Some(Ok(row)) => return Ok(Some(row)),
                Some(Err(reason)) => {
                    *self.rejected.entry(reason).or_default() += 1;
                    self.first_rejected = self.first_rejected.or_else(|| Some((self.line(), reason)));
                }
            }
        }
    }

    /// Adds how the file was read, and what of it was not, to the figures of its rows.
    pub(super) fn describe(&self, info: &mut TraceInfo) {
        info.rejected_rows = self.rejected.iter().map(|(reason, count)| ((*reason).to_owned(), *count)).collect();
        info.first_rejected_line = self.first_rejected.map(|(line, _)| line);
        match &self.rows {
            Rows::Table(rows) => {
                info.format = rows.format.to_owned();
                info.unused_columns = rows.unused();
            }
            Rows::Json(rows) => {
                info.format = rows.format().to_owned();
                info.unused_columns = rows.unused();
                let is_fast = info.duration_s.is_some_and(|span| span > 0.0) && info.rate() > DOUBTFUL_RATE;
                info.may_be_in_seconds = is_fast && rows.assumes_milliseconds();
                info.inferred_block_size = rows.inferred_block_size();
                info.rows_with_unfitting_ids = Some(rows.rows_with_unfitting_ids).filter(|&rows| rows > 0);
            }
        }
    }
}
