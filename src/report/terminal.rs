//! A report as plain text.

use std::fmt;

use comfy_table::{CellAlignment, presets};

use super::contents::Report;
use super::table::Table;
use super::text::printable;

const WIDTH: usize = 100;

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(self.header.iter().map(|cell| printable(cell)));
        table.add_rows(self.rows.iter().take(self.printed).map(|row| row.iter().map(|cell| printable(cell))));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            column.set_cell_alignment(if self.is_numeric(index) { CellAlignment::Right } else { CellAlignment::Left });
        }
        writeln!(f, "{}", table.trim_fmt())?;
        match self.rows.len().saturating_sub(self.printed) {
            0 => Ok(()),
            more => writeln!(f, "... and {more} more in report.html and the JSON"),
        }
    }
}

/// Writes a paragraph after `lead`, with later lines hanging under its start.
fn paragraph(f: &mut fmt::Formatter<'_>, lead: &str, text: &str) -> fmt::Result {
    let hanging = " ".repeat(lead.chars().count());
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&hanging)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    writeln!(f, "{}", textwrap::fill(&printable(text), options.break_words(false)))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        paragraph(f, "", &self.title)?;
        self.answer.iter().try_for_each(|sentence| paragraph(f, "", sentence))?;
        self.tables
            .iter()
            .filter(|table| table.printed > 0 && !table.rows.is_empty())
            .try_for_each(|table| write!(f, "\n{table}"))?;
        let lines: Vec<(&str, &String)> = self
            .facts
            .iter()
            .map(|(label, text)| (label.as_str(), text))
            .chain(self.assumptions.iter().map(|text| ("Assumed", text)))
            .collect();
        let width = lines.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0).min(16);
        if !lines.is_empty() {
            writeln!(f)?;
        }
        lines.iter().try_for_each(|(label, text)| paragraph(f, &format!("{:width$}  ", printable(label)), text))
    }
}
