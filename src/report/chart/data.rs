//! What a chart shows, apart from how it is drawn.

/// How an axis is divided.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Spacing {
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
pub(crate) struct Axis {
    /// With its unit.
    pub label: String,
    pub spacing: Spacing,
}

impl Axis {
    pub(crate) fn new(label: impl Into<String>, spacing: Spacing) -> Self {
        Self { label: label.into(), spacing }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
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
pub(crate) struct Series {
    pub name: String,
    pub style: Style,
    pub points: Vec<(f64, f64)>,
}

impl Series {
    pub(crate) fn new(name: impl Into<String>, style: Style, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self {
            name: name.into(),
            style,
            points: points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect(),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Panel {
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

#[derive(Debug, Clone)]
pub(crate) enum Body {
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
