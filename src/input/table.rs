//! The one reader of delimited tables. It finds the header and the delimiter, and streams the rows.

use std::borrow::Cow;
use std::io::{Cursor, Read, Take};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};

use super::cell::Notation;
use super::open;
use crate::error::{At, Error, Result, bail, ensure};

/// The header has to start within this many lines, and bytes.
const HEADER_LINES: usize = 50;
const HEADER_BYTES: u64 = 1 << 16;
/// So that a stray quote in a huge file does not fill the memory.
const ROW_LIMIT: u64 = 64 << 20;
/// A comment that is put after the last line. It ends up inside a cell if a quote is never closed.
const END_MARK: &[u8] = b"#\x04";

/// A column name with letter case, spaces and punctuation removed.
pub(crate) fn normalise(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(crate) struct Table {
    reader: csv::Reader<Take<Box<dyn Read + Send>>>,
    delimiter: u8,
    /// And not with a carriage return, after which the reader leaves any line feed to the next row.
    ends_lines_with_feed: bool,
    header: Vec<String>,
    /// The header's names, normalised.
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
                let header: Vec<String> =
                    cells.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
                let columns: Vec<String> = header.iter().map(|name| normalise(name)).collect();
                if columns.len() > 1 && columns.iter().any(|column| wanted.contains(column)) {
                    let ends_lines_with_feed = !line.ends_with(b"\r");
                    let line_end: &[u8] = if ends_lines_with_feed { b"\n" } else { b"\r" };
                    let rows = Cursor::new(head[offset..].to_vec()).chain(source);
                    let rest: Box<dyn Read + Send> = Box::new(rows.chain(line_end).chain(END_MARK));
                    let (reader, notation) = (reader(delimiter, rest.take(0)), Notation::for_delimiter(delimiter));
                    return Ok(Self {
                        reader,
                        delimiter,
                        ends_lines_with_feed,
                        header,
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

    /// The names of the columns, as they are written.
    pub(crate) fn header(&self) -> &[String] {
        &self.header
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
        while self.advance_to_row_or_comment()? {
            if !self.is_comment() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn advance_to_row_or_comment(&mut self) -> Result<bool> {
        loop {
            let line_before = self.reader.position().line();
            self.reader.get_mut().set_limit(ROW_LIMIT);
            if !self.reader.read_byte_record(&mut self.row).map_err(Error::invalid)? {
                return Ok(false);
            }
            ensure!(
                self.reader.get_ref().limit() > 0,
                "line {}: the row is longer than the limit of 64 MiB; look for a quote that is never closed",
                self.lines_above + self.row.position().map_or(0, csv::Position::line)
            );
            // Nearly every row takes the reader one line further, and then needs no closer look.
            if self.reader.position().line() != line_before + 1 || self.row.as_slice().ends_with(END_MARK) {
                self.check_quotes()?;
            }
            if self.row.as_slice().trim_ascii().is_empty() || self.repeats_header() {
                continue;
            }
            ensure!(
                self.is_comment() || self.row.iter().skip(self.columns.len()).all(|cell| cell.trim_ascii().is_empty()),
                "line {}: {} cells under a header of {}; a number with a comma in it needs quotes",
                self.line(),
                self.row.len(),
                self.columns.len()
            );
            return Ok(true);
        }
    }

    pub(crate) fn is_comment(&self) -> bool {
        self.row.as_slice().starts_with(b"#")
    }

    /// A quoted cell may have line breaks, but a stray quote would take the rows after it for such a cell.
    fn check_quotes(&self) -> Result<()> {
        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        if !self.row.as_slice().iter().any(is_break) {
            return Ok(());
        }
        const FIX: &str = "remove it, or write the cell as \"a \"\"quoted\"\" word\"";
        ensure!(!self.row.as_slice().ends_with(END_MARK), "line {}: a quote is never closed; {FIX}", self.line());
        let text = self.row.iter().collect::<Vec<_>>().join(&self.delimiter);
        let lines: Vec<&[u8]> = text.split(is_break).filter(|line| !line.is_empty()).collect();
        let rows = lines.iter().filter(|line| self.looks_like_row(line)).count();
        ensure!(
            rows < 2 || 2 * rows <= lines.len(),
            "line {}: a quote is not closed on its line, and joins {rows} rows into one; {FIX}",
            self.line()
        );
        Ok(())
    }

    /// It has a cell for each column, and two of them are numbers.
    fn looks_like_row(&self, line: &[u8]) -> bool {
        let cells = line.split(|&byte| byte == self.delimiter).map(<[u8]>::trim_ascii);
        let is_number = |cell: &&[u8]| !cell.is_empty() && cell.iter().all(|byte| b"0123456789.,".contains(byte));
        cells.clone().count() == self.columns.len() && cells.filter(is_number).count() >= 2
    }

    fn repeats_header(&self) -> bool {
        let same = |index: usize| normalise(&self.cell(index)) == self.columns[index];
        !self.row.as_slice().first().is_some_and(u8::is_ascii_digit) && (0..self.columns.len()).all(same)
    }

    /// A cell of the current row, trimmed; empty if the row is short.
    pub(crate) fn cell(&self, column: usize) -> Cow<'_, str> {
        let bytes = self.row.get(column).unwrap_or_default().trim_ascii();
        // The strict check is the faster one.
        str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
    }

    /// A cell as [`Notation::count`] reads it, with a short cut for the plain digits of a long table.
    #[inline]
    pub(crate) fn count(&self, column: usize) -> Result<Option<f64>> {
        let bytes = self.row.get(column).unwrap_or_default();
        if (1..=9).contains(&bytes.len()) && bytes.iter().all(u8::is_ascii_digit) {
            return Ok(Some(bytes.iter().fold(0, |count, digit| count * 10 + u32::from(digit - b'0')).into()));
        }
        self.notation.count(&self.cell(column))
    }

    /// The line of the file on which the current row starts.
    pub(crate) fn line(&self) -> u64 {
        // The row's own position is that of any empty lines above it, so count back from its end.
        let breaks = self.row.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let lacks_own_break = self.ends_lines_with_feed && self.row.as_slice().ends_with(END_MARK);
        let counted_back = self.reader.position().line().saturating_sub(breaks + u64::from(!lacks_own_break));
        // A file whose lines end in carriage returns has no line feeds to count.
        let rows = self.row.position().map_or(0, |start| start.record() + 1);
        self.lines_above + counted_back.max(rows)
    }
}
