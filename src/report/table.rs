//! A table of a report, with its cells already in words.

#[derive(Debug, Clone, Default)]
pub(super) struct Table {
    pub(super) title: String,
    pub(super) header: Vec<String>,
    pub(super) rows: Vec<Vec<String>>,
    /// The most rows that the terminal shows; the HTML report has all.
    pub(super) printed: usize,
}

impl Table {
    pub(super) fn new(
        title: &str,
        header: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
        printed: usize,
    ) -> Self {
        Self {
            title: title.to_owned(),
            header: header.iter().map(|&name| name.to_owned()).collect(),
            rows: rows.into_iter().collect(),
            printed,
        }
    }

    /// Whether a column holds figures, which are aligned to the right.
    pub(super) fn is_numeric(&self, column: usize) -> bool {
        let figure = |cell: &String| {
            cell.len() < 14 && cell.chars().next().is_none_or(|first| first.is_ascii_digit() || "$+-".contains(first))
        };
        column > 0 && self.rows.iter().filter_map(|row| row.get(column)).all(figure)
    }
}
