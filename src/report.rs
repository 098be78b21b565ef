//! Tables, JSON, CSV, charts and HTML. This layer computes no metric.
//!
//! Each command's result becomes a [`Report`], which is then printed, or saved as a folder of files.

mod accuracy;
mod catalog;
mod chart;
mod diagnostics;
mod errors;
mod folder;
mod html;
mod plan;
mod requests;
mod run;
mod run_charts;
mod sweep;
mod sweep_charts;
mod terminal;
mod verdicts;
mod words;

pub use chart::Chart;
pub use folder::{Folder, slug};
pub use requests::RequestLog;

use crate::input::document::to_yaml;

/// Rows under a header.
#[derive(Debug, Clone, Default)]
struct Table {
    title: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    /// The most rows that the terminal shows; the HTML report has all.
    printed: usize,
}

impl Table {
    fn new(title: &str, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>, printed: usize) -> Self {
        Self {
            title: title.to_owned(),
            header: header.iter().map(|&name| name.to_owned()).collect(),
            rows: rows.into_iter().collect(),
            printed,
        }
    }

    /// Whether a column holds figures, which are aligned to the right.
    fn is_numeric(&self, column: usize) -> bool {
        let figure = |cell: &String| {
            cell.len() < 14 && cell.chars().next().is_none_or(|first| first.is_ascii_digit() || "$+-".contains(first))
        };
        column > 0 && self.rows.iter().filter_map(|row| row.get(column)).all(figure)
    }
}

/// What one command has to say.
#[derive(Debug, Clone, Default)]
pub struct Report {
    title: String,
    /// The answer, in a few sentences.
    answer: Vec<String>,
    tables: Vec<Table>,
    /// Labelled lines of detail.
    facts: Vec<(String, String)>,
    /// The charts.
    pub charts: Vec<Chart>,
    assumptions: Vec<String>,
    /// Reasons to doubt the result.
    pub warnings: Vec<String>,
    /// More files to save, by name.
    attachments: Vec<(String, String)>,
}

impl Report {
    fn fact(&mut self, label: &str, text: impl Into<String>) {
        self.facts.push((label.to_owned(), text.into()));
    }

    fn attach_yaml(&mut self, name: &str, comment: &str, value: &impl serde::Serialize) {
        self.attachments.push((name.to_owned(), format!("# {comment}\n{}", to_yaml(value))));
    }

    /// Every file of the report by name, but for the result's JSON. `command` is what reproduces it.
    pub fn files(&self, command: &str) -> Vec<(String, String)> {
        let pictures: Vec<String> = self.charts.iter().map(Chart::svg).collect();
        let mut files = vec![("report.html".to_owned(), html::page(self, &pictures, command))];
        for (chart, picture) in self.charts.iter().zip(pictures) {
            files.extend([(format!("{}.svg", chart.name), picture), (format!("{}.csv", chart.name), chart.csv())]);
        }
        files.extend(self.attachments.iter().cloned());
        files
    }
}

fn sentences<T: ToString>(statements: impl IntoIterator<Item = T>) -> Vec<String> {
    statements.into_iter().map(|statement| statement.to_string()).collect()
}

/// Users' text without the control characters that would steer a terminal or break XML.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() || ('\u{fffe}'..='\u{ffff}').contains(&c) { ' ' } else { c }).collect()
}

/// CSV text in which no cell can be taken for a formula.
fn to_csv(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(|cell| inert(cell))).expect("rows are equally long, and memory takes them");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes any write")).into_owned()
}

fn inert(cell: &str) -> String {
    let cell = printable(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err() {
        format!("'{cell}")
    } else {
        cell
    }
}
