//! Errors as rows of a Markdown table. All are shares.

use statrs::statistics::{Data, OrderStatistics};

/// The median of the errors' sizes. It is NaN if there are none, which is within no limit.
pub(super) fn median_size(errors: impl Iterator<Item = f64>) -> f64 {
    Data::new(errors.map(f64::abs).collect::<Vec<_>>()).median()
}

pub(super) fn print(name: &str, errors: &[f64]) {
    let cells: Vec<String> = errors.iter().map(|error| format!("{:.1}%", 100.0 * error)).collect();
    println!("| {name} | {} |", cells.join(" | "));
}
