//! The one reader of delimited tables. It finds the header and the delimiter, and streams the rows.

use std::borrow::Cow;
use std::io::{Cursor, Read};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};

use super::cell::Notation;
use super::open;
use crate::error::{At, Error, Result, bail, ensure};

/// The header has to start within this many lines, and bytes.
const HEADER_LINES: usize = 50;
const HEADER_BYTES: u64 = 1 << 16;

/// A column name with letter case, spaces and punctuation removed.
pub(crate) fn normalise(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(crate) struct Table {
    reader: csv::Reader<Box<dyn Read + Send>>,
    columns: Vec<String>,
    row: ByteRecord,
    lines_above: u64,
    pub notation: Notation,
}

fn reader<R: Read>(delimiter: u8, source: R) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(source)
}

impl Table {
    /// Opens a table at the first line that has one of the `telltale` columns beside another column.
    pub(crate) fn open(path: &Path, telltale: &[&str]) -> Result<Self> {
        let mut source = open(path)?;
        let mut head = Vec::new();
        source.by_ref().take(HEADER_BYTES).read_to_end(&mut head).at(path.display())?;
        let wanted: Vec<String> = telltale.iter().map(|name| normalise(name)).collect();
        let (mut offset, mut lines_above) = (0, 0);
        for line in head.split_inclusive(|&byte| byte == b'\n' || byte == b'\r') {
            offset += line.len();
            for delimiter in *b",;\t|" {
                let Some(Ok(cells)) = reader(delimiter, line).into_byte_records().next() else { continue };
                let columns: Vec<String> = cells.iter().map(|cell| normalise(&String::from_utf8_lossy(cell))).collect();
                if columns.len() > 1 && columns.iter().any(|column| wanted.contains(column)) {
                    let rest: Box<dyn Read + Send> = Box::new(Cursor::new(head[offset..].to_vec()).chain(source));
                    let (reader, notation) = (reader(delimiter, rest), Notation::for_delimiter(delimiter));
                    return Ok(Self {
                        reader,
                        columns,
                        row: ByteRecord::new(),
                        lines_above: lines_above + 1,
                        notation,
                    });
                }
            }
            lines_above += u64::from(line.ends_with(b"\n"));
            if lines_above as usize > HEADER_LINES {
                break;
            }
        }
        bail!("{}: found no header with a column named {}", path.display(), telltale.join(" or "))
    }

    /// The position of the first of these columns that the table has.
    pub(crate) fn column(&self, names: &[&str]) -> Result<Option<usize>> {
        for name in names {
            let normal = normalise(name);
            let mut matches = (0..self.columns.len()).filter(|&index| self.columns[index] == normal);
            if let Some(first) = matches.next() {
                ensure!(matches.next().is_none(), "the header has the column `{name}` twice; remove one");
                return Ok(Some(first));
            }
        }
        Ok(None)
    }

    /// Moves to the next row that holds data. False at the end.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        while self.reader.read_byte_record(&mut self.row).map_err(Error::invalid)? {
            let blank = self.row.as_slice().trim_ascii().is_empty();
            if blank || self.row.as_slice().starts_with(b"#") || self.repeats_header() {
                continue;
            }
            ensure!(
                self.row.iter().skip(self.columns.len()).all(|cell| cell.trim_ascii().is_empty()),
                "line {}: {} cells under a header of {}; a number with a comma in it needs quotes",
                self.line(),
                self.row.len(),
                self.columns.len()
            );
            return Ok(true);
        }
        Ok(false)
    }

    fn repeats_header(&self) -> bool {
        let same = |index: usize| normalise(&self.cell(index)) == self.columns[index];
        !self.row.as_slice().first().is_some_and(u8::is_ascii_digit) && (0..self.columns.len()).all(same)
    }

    /// A cell of the current row, trimmed; empty if the row is short.
    pub(crate) fn cell(&self, column: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.row.get(column).unwrap_or_default().trim_ascii())
    }

    /// The current row's line in the file.
    pub(crate) fn line(&self) -> u64 {
        self.lines_above + self.row.position().map_or(0, csv::Position::line)
    }
}
