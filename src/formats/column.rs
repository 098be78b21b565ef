//! A table's column by its name. What is written in a cell and cannot be read is refused, never taken as empty.

use std::borrow::Cow;

use crate::error::{At, Result, bail};
use crate::input::cell::Notation;
use crate::input::table::Table;

/// What spreadsheets and data frames write for a missing value.
const MISSING: [&str; 7] = ["", "-", "na", "n/a", "nan", "null", "none"];

/// It reads a table's current row. If the table lacks it, all its cells are empty.
#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    name: &'a str,
    position: Option<usize>,
}

impl<'a> Column<'a> {
    pub(super) fn find(table: &Table, name: &'a str) -> Result<Self> {
        Ok(Self { name, position: table.column(&[name])? })
    }

    pub(super) fn exists(self) -> bool {
        self.position.is_some()
    }

    pub(super) fn text(self, table: &Table) -> Option<Cow<'_, str>> {
        let text = table.cell(self.position?);
        (!MISSING.iter().any(|missing| text.eq_ignore_ascii_case(missing))).then_some(text)
    }

    pub(super) fn real(self, table: &Table) -> Result<Option<f64>> {
        self.number(table, Notation::real)
    }

    /// Rounded to a whole number.
    pub(super) fn count(self, table: &Table) -> Result<Option<f64>> {
        Ok(self.number(table, Notation::count)?.map(f64::round))
    }

    fn number(self, table: &Table, parse: fn(&Notation, &str) -> Result<Option<f64>>) -> Result<Option<f64>> {
        let Some(text) = self.text(table) else { return Ok(None) };
        match parse(&table.notation, &text).at(self.name)? {
            Some(value) => Ok(Some(value)),
            None => bail!("{}: `{text}` is not a plain number", self.name),
        }
    }
}

/// A table of this text, for tests.
#[cfg(test)]
pub(super) fn table_of(text: &str, telltale: &str) -> Table {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Table::open(file.path(), &[telltale]).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_a_number_or_missing_or_an_error() {
        let mut table = table_of("id,Time\na,1.5\nb,N/A\nc,20 ms\n", "id");
        let (time, absent) = (Column::find(&table, "time").unwrap(), Column::find(&table, "size").unwrap());
        let mut next = |column: Column<'_>| table.advance().and_then(|_| column.real(&table));
        assert_eq!([next(time), next(time)], [Ok(Some(1.5)), Ok(None)]);
        assert_eq!(next(time).unwrap_err().to_string(), "time: `20 ms` is not a plain number");
        assert_eq!(absent.real(&table), Ok(None));
    }
}
