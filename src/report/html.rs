//! A report as one self-contained page.

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde_json::json;

use super::contents::Report;
use super::table::Table;
use super::text::printable;

/// Longer tables are cut; the JSON has every row.
const MOST_ROWS: usize = 2000;

pub(super) fn page(report: &Report, pictures: &[String], command: &str) -> String {
    let all = |texts: &[String]| texts.iter().map(|text| printable(text)).collect::<Vec<_>>();
    let table = |table: &Table| {
        json!({
            "title": printable(&table.title),
            "header": all(&table.header),
            "numeric": (0..table.header.len()).map(|column| table.is_numeric(column)).collect::<Vec<_>>(),
            "rows": table.rows.iter().take(MOST_ROWS).map(|row| all(row)).collect::<Vec<_>>(),
            "more": table.rows.len().saturating_sub(MOST_ROWS),
        })
    };
    let context = json!({
        "title": printable(&report.title),
        "answer": all(&report.answer),
        "warnings": all(&report.warnings),
        "pictures": pictures,
        "tables": report.tables.iter().filter(|table| !table.rows.is_empty()).map(table).collect::<Vec<_>>(),
        "facts": report.facts.iter().map(|(label, text)| [printable(label), printable(text)]).collect::<Vec<_>>(),
        "assumptions": all(&report.assumptions),
        "command": printable(command),
        "version": env!("CARGO_PKG_VERSION"),
    });
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.render_str(include_str!("report.html"), Serde(context)).expect("the template is valid")
}
