//! What a report holds. Each kind of result has a file of its own that fills one.

use super::chart::Chart;
use super::table::Table;
use crate::input::document::to_yaml;

/// What one command has to say. It displays as the terminal's text.
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub(super) title: String,
    /// The answer, in a few sentences.
    pub(super) answer: Vec<String>,
    pub(super) tables: Vec<Table>,
    /// Labelled lines of detail.
    pub(super) facts: Vec<(String, String)>,
    /// In the order in which the page shows them. One with nothing to show is left out.
    pub charts: Vec<Chart>,
    pub(super) assumptions: Vec<String>,
    /// Reasons to doubt the result.
    pub warnings: Vec<String>,
    /// More files to save, by name.
    pub(super) attachments: Vec<(String, String)>,
}

impl Report {
    pub(super) fn fact(&mut self, label: &str, text: impl Into<String>) {
        self.facts.push((label.to_owned(), text.into()));
    }

    pub(super) fn attach_yaml(&mut self, name: &str, comment: &str, value: &impl serde::Serialize) {
        self.attachments.push((name.to_owned(), format!("# {comment}\n{}", to_yaml(value))));
    }
}
