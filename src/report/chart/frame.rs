//! The look that all charts share: colours, markers, text, the heading and the legend.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::data::Style;
use crate::report::text::printable;

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub(super) const WIDTH: i32 = 960;
pub(super) const MARGIN: i32 = 20;
pub(super) const INK: RGBColor = RGBColor(28, 36, 48);
pub(super) const MUTED: RGBColor = RGBColor(91, 101, 114);
pub(super) const GRID: RGBColor = RGBColor(228, 232, 237);
pub(super) const SMALL: f64 = 13.0;
const TITLE: f64 = 18.0;
const LEGEND_ROW: i32 = 20;
const SWATCH: i32 = 34;

/// Okabe and Ito's colour-blind-safe palette without its yellow, then two of Paul Tol's. Markers tell repeats apart.
const PALETTE: [RGBColor; 9] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(51, 34, 136),
    RGBColor(136, 34, 85),
    RGBColor(153, 153, 51),
];

pub(super) fn colour(index: usize) -> RGBColor {
    PALETTE[index % PALETTE.len()]
}

/// A text style, by its size in pixels.
pub(super) fn font(size: f64, colour: &RGBColor) -> TextStyle<'_> {
    // The SVG back end divides sizes by this.
    ("Helvetica, Arial, sans-serif", size * 1.24).into_font().color(colour)
}

pub(super) fn write(area: &Area<'_>, text: &str, style: &TextStyle<'_>, align: HPos, at: (i32, i32)) -> Drawn {
    area.draw(&Text::new(printable(text), at, style.pos(Pos::new(align, VPos::Center))))
}

/// An upper estimate of a text's width in Helvetica, since no font is loaded.
pub(super) fn width(text: &str, size: f64) -> i32 {
    let em = |c: char| match c {
        'i' | 'j' | 'l' | 't' | 'f' | 'r' | 'I' | ' ' | '.' | ',' | ':' | ';' | '/' | '(' | ')' | '-' => 0.34,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 1.02,
        'A'..='Z' | '&' => 0.78,
        _ if c.is_ascii() => 0.59,
        _ => 1.05,
    };
    (text.chars().map(em).sum::<f64>() * size).ceil() as i32
}

/// The text, with its middle left out if it is wider than `room`.
pub(super) fn fitted(text: &str, size: f64, room: i32) -> String {
    let chars: Vec<char> = text.chars().collect();
    let cut = |half: usize| {
        format!("{}…{}", String::from_iter(&chars[..half]), String::from_iter(&chars[chars.len() - half..]))
    };
    if width(text, size) <= room {
        text.to_owned()
    } else {
        (0..(chars.len() / 2).min(200)).rev().map(cut).find(|cut| width(cut, size) <= room).unwrap_or_default()
    }
}

/// At most three lines that fit the chart's width.
fn wrapped(text: &str, size: f64) -> Vec<String> {
    let (room, mut lines) = (WIDTH - 2 * MARGIN, Vec::<String>::new());
    for word in text.split_whitespace() {
        let full = lines.len() == 3;
        match lines.last_mut() {
            Some(line) if full || width(line, size) + width(word, size) + size as i32 <= room => {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines.iter().map(|line| fitted(line, size, room)).collect()
}

/// How one series is drawn.
#[derive(Debug, Clone, Copy)]
pub(super) enum Look {
    Series(Style, usize),
    Block(usize),
}

pub(super) fn marker(area: &Area<'_>, (x, y): (i32, i32), index: usize, size: i32, opacity: f64) -> Drawn {
    let fill = colour(index).mix(opacity).filled();
    let corners = |corners: &[(i32, i32)]| {
        Polygon::new(corners.iter().map(|(dx, dy)| (x + dx, y + dy)).collect::<Vec<_>>(), fill)
    };
    let far = size + 1;
    match index % 4 {
        0 => area.draw(&Circle::new((x, y), size, fill)),
        1 => area.draw(&corners(&[(-size, -size), (size, -size), (size, size), (-size, size)])),
        2 => area.draw(&corners(&[(0, -far), (far, size), (-far, size)])),
        _ => area.draw(&corners(&[(0, -far), (far, 0), (0, far), (-far, 0)])),
    }
}

/// Draws a series through points in pixels.
pub(super) fn trace(area: &Area<'_>, points: &[(i32, i32)], style: Style, index: usize) -> Drawn {
    let dashed = |dash: i32, stroke: ShapeStyle| {
        DashedLineSeries::new(points.iter().copied(), dash, 4, stroke)
            .into_iter()
            .try_for_each(|piece| area.draw(&piece))
    };
    match style {
        Style::Guide => dashed([7, 2, 14][index % 3], MUTED.stroke_width(1)),
        Style::Ring => points.iter().try_for_each(|&at| {
            area.draw(&Circle::new(
                at,
                9 + 4 * index as i32,
                [INK, MUTED][index % 2].stroke_width(2 - index as u32 % 2),
            ))
        }),
        Style::Curve if index >= PALETTE.len() => dashed(8, colour(index).stroke_width(2)),
        Style::Curve | Style::Marked => area.draw(&PathElement::new(points.to_vec(), colour(index).stroke_width(2))),
        Style::Dots => Ok(()),
    }?;
    let (size, opacity) = match style {
        Style::Marked if points.len() <= 40 => (3, 1.0),
        Style::Dots if points.len() > 12 => (2, 0.55),
        Style::Dots => (4, 1.0),
        _ => return Ok(()),
    };
    points.iter().try_for_each(|&at| marker(area, at, index, size, opacity))
}

/// The heading and the legend, laid out before the picture's height is known.
pub(super) struct Frame {
    lines: Vec<(String, bool)>,
    entries: Vec<(String, Look, (i32, i32))>,
    /// The heights above and below the body.
    pub top: i32,
    pub bottom: i32,
}

impl Frame {
    pub(super) fn new(title: &str, subtitle: &str, legend: &[(String, Look)]) -> Self {
        let lines: Vec<_> = wrapped(title, TITLE + 1.5)
            .into_iter()
            .map(|line| (line, true))
            .chain(wrapped(subtitle, SMALL).into_iter().map(|line| (line, false)))
            .collect();
        let room = WIDTH - 2 * MARGIN;
        let names: Vec<String> = legend.iter().map(|(name, _)| fitted(name, SMALL, room - SWATCH - 16)).collect();
        let column = names.iter().map(|name| width(name, SMALL) + SWATCH + 16).max().unwrap_or(room);
        let columns = (room / column).max(1);
        let entries: Vec<_> = (0..)
            .zip(names)
            .zip(legend)
            .map(|((index, name), (_, look))| {
                (name, *look, (MARGIN + index % columns * column, index / columns * LEGEND_ROW))
            })
            .collect();
        let top = MARGIN + lines.iter().map(|&(_, is_title)| if is_title { 25 } else { 18 }).sum::<i32>();
        Self { top, bottom: entries.last().map_or(0, |(.., (_, y))| y + LEGEND_ROW) + MARGIN + 4, lines, entries }
    }

    pub(super) fn draw(&self, area: &Area<'_>, body_height: i32) -> Drawn {
        area.fill(&WHITE)?;
        let mut y = MARGIN + 6;
        for (line, is_title) in &self.lines {
            let style =
                if *is_title { font(TITLE, &INK).font.style(FontStyle::Bold).color(&INK) } else { font(SMALL, &MUTED) };
            write(area, line, &style, HPos::Left, (MARGIN, y))?;
            y += if *is_title { 25 } else { 18 };
        }
        for (name, look, (x, y)) in &self.entries {
            let (x, y) = (*x, self.top + body_height + 20 + y);
            match *look {
                Look::Block(index) => {
                    area.draw(&Rectangle::new([(x + 8, y - 6), (x + 26, y + 6)], colour(index).filled()))?
                }
                Look::Series(Style::Ring, index) => area.draw(&Circle::new(
                    (x + 13, y),
                    6 + 2 * index as i32,
                    [INK, MUTED][index % 2].stroke_width(2 - index as u32 % 2),
                ))?,
                Look::Series(Style::Dots, index) => marker(area, (x + 13, y), index, 5, 1.0)?,
                Look::Series(style, index) => {
                    trace(
                        area,
                        &[(x, y), (x + 26, y)],
                        if style == Style::Marked { Style::Curve } else { style },
                        index,
                    )?;
                    (style == Style::Marked).then(|| marker(area, (x + 13, y), index, 4, 1.0)).transpose()?;
                }
            }
            write(area, name, &font(SMALL, &INK), HPos::Left, (x + SWATCH, y))?;
        }
        Ok(())
    }
}
