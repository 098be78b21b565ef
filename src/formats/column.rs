//! A table's column by its name. What is written in a cell and cannot be read is refused, never taken as empty.

use std::borrow::Cow;

use super::doubt::Doubt;
use crate::error::{At, Result, bail};
use crate::input::cell::Notation;
use crate::input::table::{Table, normalise};

/// What spreadsheets and data frames write for a missing value.
const MISSING: [&str; 8] = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"];

/// Hands out a table's columns, and keeps track of those that nothing asked for.
pub(super) struct Header<'a> {
    table: &'a Table,
    is_read: Vec<bool>,
}

impl<'a> Header<'a> {
    pub(super) fn new(table: &'a Table) -> Self {
        Self { table, is_read: vec![false; table.header().len()] }
    }

    /// The first of these columns that the table has.
    pub(super) fn column(&mut self, names: &[impl AsRef<str>]) -> Result<Column> {
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let Some(position) = self.table.column(&names)? else { return Ok(Column::default()) };
        self.is_read[position] = true;
        Ok(Column { name: self.table.header()[position].clone(), position: Some(position) })
    }

    /// A column with one of these names and a unit of time after it, and that unit in milliseconds.
    pub(super) fn milliseconds(&mut self, names: &[impl AsRef<str>]) -> Result<(Column, f64)> {
        for (unit, milliseconds) in [("ms", 1.0), ("s", 1e3), ("sec", 1e3), ("seconds", 1e3)] {
            let names: Vec<String> = names.iter().map(|name| format!("{}_{unit}", name.as_ref())).collect();
            let column = self.column(&names)?;
            if column.exists() {
                return Ok((column, milliseconds));
            }
        }
        Ok((Column::default(), 1.0))
    }

    /// Names the columns that are left, but for the `harmless` ones.
    pub(super) fn unread(&self, harmless: &[&str]) -> Option<Doubt> {
        let mut names = Vec::new();
        for (name, is_read) in self.table.header().iter().zip(&self.is_read) {
            if !is_read && !name.is_empty() && !harmless.contains(&normalise(name).as_str()) {
                names.push(name.clone());
            }
        }
        (!names.is_empty()).then_some(Doubt::UnreadColumns { names })
    }
}

/// It reads a table's current row. If the table lacks it, all its cells are empty.
#[derive(Default)]
pub(super) struct Column {
    name: String,
    position: Option<usize>,
}

impl Column {
    /// As the table spells it.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn exists(&self) -> bool {
        self.position.is_some()
    }

    pub(super) fn text<'t>(&self, table: &'t Table) -> Option<Cow<'t, str>> {
        let text = table.cell(self.position?);
        (!MISSING.iter().any(|missing| text.eq_ignore_ascii_case(missing))).then_some(text)
    }

    pub(super) fn real(&self, table: &Table) -> Result<Option<f64>> {
        self.number(table, Notation::real)
    }

    /// A number that should be whole, so that `1,234` can only be thousands. It is not rounded.
    pub(super) fn whole(&self, table: &Table) -> Result<Option<f64>> {
        self.number(table, Notation::count)
    }

    /// A fraction, or a percentage with its sign.
    pub(super) fn share(&self, table: &Table) -> Result<Option<f64>> {
        self.number(table, |notation, text| match text.strip_suffix('%') {
            Some(percent) => Ok(notation.real(percent)?.map(|percent| percent / 100.0)),
            None => notation.real(text),
        })
    }

    fn number(&self, table: &Table, parse: fn(&Notation, &str) -> Result<Option<f64>>) -> Result<Option<f64>> {
        let Some(text) = self.text(table) else { return Ok(None) };
        match parse(&table.notation, &text).at(&self.name)? {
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
        let mut header = Header::new(&table);
        let (time, absent) = (&header.column(&["time"]).unwrap(), header.column(&["size"]).unwrap());
        assert_eq!(header.unread(&[]), Some(Doubt::UnreadColumns { names: vec!["id".to_owned()] }));
        let mut next = |column: &Column| table.advance().and_then(|_| column.real(&table));
        assert_eq!([next(time), next(time)], [Ok(Some(1.5)), Ok(None)]);
        assert_eq!(next(time).unwrap_err().to_string(), "Time: `20 ms` is not a plain number");
        assert_eq!(absent.real(&table), Ok(None));
    }
}
