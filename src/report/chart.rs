//! Charts as data. `draw.rs` gives them all one look.

mod data;
mod draw;
mod frame;
mod scale;

pub(super) use self::data::{Axis, Body, Panel, Series, Spacing, Style};
use super::text::to_csv;

/// One chart, which can be had as a picture and as its data.
#[derive(Debug, Clone)]
pub struct Chart {
    /// Its file's name, without the extension.
    pub name: String,
    title: String,
    /// The model, cluster and traffic, so that the picture stands alone in a report.
    subtitle: String,
    body: Body,
}

impl Chart {
    /// A chart, unless it has nothing to show.
    pub(super) fn new(name: &str, title: impl Into<String>, subtitle: &str, mut body: Body) -> Option<Self> {
        let filled = match &mut body {
            Body::Panels(panels) => {
                panels.iter_mut().for_each(|panel| panel.series.retain(|series| !series.points.is_empty()));
                panels.retain(|panel| panel.series.iter().any(|series| series.style != Style::Guide));
                !panels.is_empty()
            }
            Body::Bars { rows, .. } => rows.iter().any(|(_, amounts)| amounts.iter().sum::<f64>() > 0.0),
            Body::Heat { cells, .. } => cells.iter().flatten().any(Option::is_some),
        };
        filled.then(|| Self { name: name.to_owned(), title: title.into(), subtitle: subtitle.to_owned(), body })
    }

    /// A self-contained SVG document.
    pub fn svg(&self) -> String {
        draw::chart(&self.title, &self.subtitle, &self.body)
    }

    /// Every point, also those of series that are too many to draw.
    pub fn csv(&self) -> String {
        let row = |cells: &[&dyn ToString]| cells.iter().map(|cell| cell.to_string()).collect::<Vec<_>>();
        let mut rows = Vec::new();
        match &self.body {
            Body::Panels(panels) => {
                rows.push(row(&[&"series", &"x_axis", &"x", &"y_axis", &"y"]));
                for (panel, series) in
                    panels.iter().flat_map(|panel| panel.series.iter().map(move |series| (panel, series)))
                {
                    for (x, y) in &series.points {
                        let named =
                            if let Spacing::Named(names) = &panel.x.spacing { names.get(*x as usize) } else { None };
                        rows.push(row(&[
                            &series.name,
                            &panel.x.label,
                            named.map_or(x as &dyn ToString, |name| name),
                            &panel.y.label,
                            y,
                        ]));
                    }
                }
            }
            Body::Bars { label, parts, rows: bars } => {
                rows.push(row(&[&"name", &"part", label]));
                rows.extend(bars.iter().flat_map(|(name, amounts)| {
                    parts.iter().zip(amounts).map(move |(part, amount)| row(&[name, part, amount]))
                }));
            }
            Body::Heat { x, y, label, cells } => {
                rows.push(row(&[&x.0, &y.0, label, &"misses_slo"]));
                for (name, line) in y.1.iter().zip(cells) {
                    rows.extend(
                        x.1.iter()
                            .zip(line)
                            .filter_map(|(column, cell)| cell.map(|(value, flag)| row(&[column, name, &value, &flag]))),
                    );
                }
            }
        }
        to_csv(rows)
    }
}
