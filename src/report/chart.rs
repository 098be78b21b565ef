//! Charts as data. `draw.rs` gives them all one look.

mod draw;
mod frame;
mod scale;

use super::to_csv;

/// How an axis is divided.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Spacing {
    /// Logarithmic if the data spans decades; otherwise linear from zero.
    Auto,
    /// Linear from zero.
    Linear,
    Log,
    /// From 0 to 100.
    Percent,
    /// Names at 0, 1, 2, ...
    Named(Vec<String>),
}

#[derive(Debug, Clone)]
pub(super) struct Axis {
    /// With its unit.
    pub label: String,
    pub spacing: Spacing,
}

impl Axis {
    pub(super) fn new(label: impl Into<String>, spacing: Spacing) -> Self {
        Self { label: label.into(), spacing }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Curve,
    /// A curve with a marker at each point.
    Marked,
    Dots,
    /// A grey dashed line, such as a limit or a roof.
    Guide,
    /// A ring around each point.
    Ring,
}

/// Series of one name have one look and one legend entry, in whichever panels they are.
#[derive(Debug, Clone)]
pub(super) struct Series {
    pub name: String,
    pub style: Style,
    pub points: Vec<(f64, f64)>,
}

impl Series {
    pub(super) fn new(name: impl Into<String>, style: Style, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self {
            name: name.into(),
            style,
            points: points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect(),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Panel {
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

#[derive(Debug, Clone)]
pub(super) enum Body {
    Panels(Vec<Panel>),
    /// Stacked horizontal bars: each row's amount of each part.
    Bars {
        label: String,
        parts: Vec<String>,
        rows: Vec<(String, Vec<f64>)>,
    },
    /// Cells by row and column, each with its value and whether it is flagged.
    Heat {
        x: (String, Vec<String>),
        y: (String, Vec<String>),
        label: String,
        cells: Vec<Vec<Option<(f64, bool)>>>,
    },
}

/// One picture.
#[derive(Debug, Clone)]
pub struct Chart {
    /// Its file's name, without the extension.
    pub name: String,
    title: String,
    /// The set-up.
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

    /// The picture.
    pub fn svg(&self) -> String {
        draw::chart(self)
    }

    /// Its data.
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
