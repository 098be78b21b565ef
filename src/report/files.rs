//! The files that a report is saved as.

use super::chart::Chart;
use super::contents::Report;
use super::html;

impl Report {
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
