//! Text that is safe to write, whatever a user has put in a name.

pub(super) fn sentences<T: ToString>(statements: impl IntoIterator<Item = T>) -> Vec<String> {
    statements.into_iter().map(|statement| statement.to_string()).collect()
}

/// Users' text without the control characters that would steer a terminal or break XML.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() || ('\u{fffe}'..='\u{ffff}').contains(&c) { ' ' } else { c }).collect()
}

/// CSV text in which no cell can be taken for a formula.
pub(super) fn to_csv(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(|cell| inert(cell))).expect("rows are equally long, and memory takes them");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes any write")).into_owned()
}

pub(super) fn inert(cell: &str) -> String {
    let cell = printable(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err() {
        format!("'{cell}")
    } else {
        cell
    }
}
