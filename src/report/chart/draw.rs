//! Draws each kind of chart into its frame.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::data::{Body, Panel, Spacing, Style};
use super::frame::{
    Area, Drawn, Frame, GRID, INK, Look, MARGIN, MUTED, SMALL, WIDTH, colour, fitted, font, trace, width, write,
};
use super::scale::Scale;
use crate::report::text::printable;
use crate::units::figure;

/// More series or bars than this cannot be told apart, so the rest are only in the CSV.
const MOST_SERIES: usize = 24;
const BAR_ROW: i32 = 30;
/// So that the last two parts, decode and stalls, which are usually the largest, get the first two colours.
const FIRST_BAR_COLOUR: usize = 2;
const AXIS_HEIGHT: i32 = 46;
/// The ends of the heat map's one hue.
const LIGHT: [f64; 3] = [234.0, 243.0, 250.0];
const DARK: [f64; 3] = [8.0, 58.0, 110.0];

fn legend(panels: &[Panel]) -> Vec<(String, Look)> {
    let mut entries: Vec<(String, Look)> = Vec::new();
    let kind = |style: Style| matches!(style, Style::Guide | Style::Ring).then_some(style);
    for series in panels.iter().flat_map(|panel| &panel.series) {
        let alike = entries
            .iter()
            .filter(|(_, look)| matches!(look, Look::Series(style, _) if kind(*style) == kind(series.style)))
            .count();
        if alike < MOST_SERIES && entries.iter().all(|(name, _)| *name != series.name) {
            entries.push((series.name.clone(), Look::Series(series.style, alike)));
        }
    }
    entries.sort_by_key(|(_, look)| matches!(look, Look::Series(style, _) if kind(*style).is_some()));
    entries
}

/// The rows and columns of panels, and a row's height.
fn grid(panels: &[Panel]) -> (usize, usize, i32) {
    match panels.len() {
        1 => (1, 1, 420),
        3 if panels[0].x.label == panels[1].x.label => (3, 1, 210),
        count @ (2 | 3) => (1, count, 340),
        count => (count.div_ceil(2), 2, 270),
    }
}

pub(super) fn chart(title: &str, subtitle: &str, contents: &Body) -> String {
    let (entries, height, hidden) = match contents {
        Body::Panels(panels) => {
            let (entries, (rows, _, height)) = (legend(panels), grid(panels));
            let hidden = panels
                .iter()
                .flat_map(|panel| &panel.series)
                .any(|series| entries.iter().all(|(name, _)| *name != series.name));
            (entries, rows as i32 * height, hidden)
        }
        Body::Bars { parts, rows, .. } => {
            let used = (0..parts.len()).filter(|&part| rows.iter().any(|(_, amounts)| amounts[part] > 0.0));
            (
                used.map(|part| (parts[part].clone(), Look::Block(part + FIRST_BAR_COLOUR))).collect(),
                rows.len().min(MOST_SERIES) as i32 * BAR_ROW + AXIS_HEIGHT + 16,
                rows.len() > MOST_SERIES,
            )
        }
        Body::Heat { y, .. } => (Vec::new(), (y.1.len() as i32 * 40).clamp(160, 520) + AXIS_HEIGHT + 50, false),
    };
    let note = if hidden { format!(" The first {MOST_SERIES} are drawn; the CSV has all.") } else { String::new() };
    let frame = Frame::new(title, &format!("{subtitle}{note}"), &entries);
    let mut svg = String::new();
    let root = SVGBackend::with_string(&mut svg, (WIDTH as u32, (frame.top + height + frame.bottom) as u32))
        .into_drawing_area();
    let body = root.clone().shrink((MARGIN / 2, frame.top), (WIDTH - MARGIN, height));
    let drawn = frame.draw(&root, height).and_then(|()| match contents {
        Body::Panels(panels) => {
            let (rows, columns, _) = grid(panels);
            panels
                .iter()
                .zip(body.split_evenly((rows, columns)))
                .try_for_each(|(own, area)| panel(&root, &area, own, &entries))
        }
        Body::Bars { label, rows, .. } => bars(&root, &body, label, &rows[..rows.len().min(MOST_SERIES)]),
        Body::Heat { x, y, label, cells } => heat(&root, &body, [x, y], label, cells),
    });
    drawn.and_then(|()| root.present()).expect("drawing into a string cannot fail");
    drop((root, body));
    svg
}

/// Draws two axes, and returns what takes a point to the picture's pixels.
fn axes(
    area: &Area<'_>,
    (x, x_label): (&Scale, &str),
    (y, y_label): (&Scale, &str),
    grid: [bool; 2],
) -> Result<impl Fn(f64, f64) -> (i32, i32) + use<>, DrawingAreaErrorKind<std::io::Error>> {
    let (room, height) = (area.dim_in_pixel().0 as i32, area.dim_in_pixel().1 as i32);
    let widest = |scale: &Scale| scale.ticks.iter().map(|&tick| width(&scale.label(tick), SMALL)).max().unwrap_or(0);
    let left = widest(y) + if y_label.is_empty() { 16 } else { 38 };
    let mut context = ChartBuilder::on(area)
        .margin_top(16)
        .margin_right(if x.low < 0.0 { 12 } else { (widest(x) / 2 + 8).max(18) })
        .x_label_area_size(AXIS_HEIGHT)
        .y_label_area_size(left)
        .build_cartesian_2d(x.clone(), y.clone())?;
    let mut mesh = context.configure_mesh();
    mesh.bold_line_style(GRID)
        .axis_style(MUTED)
        .label_style(font(SMALL - 1.0, &MUTED))
        .axis_desc_style(font(SMALL, &INK));
    mesh.x_desc(printable(&fitted(x_label, SMALL, room - left - 20))).y_desc(printable(&fitted(
        y_label,
        SMALL,
        height - AXIS_HEIGHT,
    )));
    if !grid[0] {
        mesh.disable_x_mesh();
    }
    if !grid[1] {
        mesh.disable_y_mesh();
    }
    mesh.draw()?;
    let coordinates = context.as_coord_spec().clone();
    Ok(move |x, y| coordinates.translate(&(x, y)))
}

/// Names that each fit their share of `room`; if there are many, only some get a tick.
fn named(names: &[String], room: i32, most: usize) -> Scale {
    let each = room / names.len().clamp(1, most) as i32 - 8;
    Scale::new(
        &Spacing::Named(names.iter().map(|name| printable(&fitted(name, SMALL - 1.0, each))).collect()),
        std::iter::empty(),
        most,
    )
}

fn panel(root: &Area<'_>, area: &Area<'_>, panel: &Panel, legend: &[(String, Look)]) -> Drawn {
    let (room, height) = area.dim_in_pixel();
    let points = || panel.series.iter().flat_map(|series| &series.points);
    let most = room as usize / 80 + 1;
    let x = match &panel.x.spacing {
        Spacing::Named(names) => named(names, room as i32 - 100, most),
        spacing => Scale::new(spacing, points().map(|point| point.0), most),
    };
    let y = Scale::new(&panel.y.spacing, points().map(|point| point.1), height as usize / 50);
    let pixel = axes(area, (&x, &panel.x.label), (&y, &panel.y.label), [true; 2])?;
    for series in &panel.series {
        let Some((_, Look::Series(_, index))) = legend.iter().find(|(name, _)| *name == series.name) else { continue };
        let mut pixels: Vec<(i32, i32)> = series.points.iter().map(|&(x, y)| pixel(x, y)).collect();
        // A level guide runs from edge to edge.
        if let (Style::Guide, [(_, level)]) = (series.style, &series.points[..]) {
            pixels = vec![pixel(x.low, *level), pixel(x.high, *level)];
        }
        pixels.dedup();
        trace(root, &pixels, series.style, *index)?;
    }
    Ok(())
}

fn bars(root: &Area<'_>, area: &Area<'_>, label: &str, rows: &[(String, Vec<f64>)]) -> Drawn {
    let totals = || rows.iter().map(|(_, amounts)| amounts.iter().sum::<f64>());
    let x = Scale::new(&Spacing::Linear, totals().map(|total| total * 1.1), 7);
    let names: Vec<String> =
        rows.iter().rev().map(|(name, _)| printable(&fitted(name, SMALL, WIDTH * 3 / 5))).collect();
    let y = Scale::new(&Spacing::Named(names), std::iter::empty(), MOST_SERIES);
    let pixel = axes(area, (&x, label), (&y, ""), [true, false])?;
    for (((_, amounts), total), level) in rows.iter().zip(totals()).zip((0..rows.len()).rev().map(|level| level as f64))
    {
        let mut from = 0.0;
        for (part, amount) in amounts.iter().enumerate().filter(|(_, amount)| **amount > 0.0) {
            root.draw(&Rectangle::new(
                [pixel(from, level + 0.33), pixel(from + amount, level - 0.33)],
                colour(part + FIRST_BAR_COLOUR).filled(),
            ))?;
            from += amount;
        }
        let (end, middle) = pixel(total, level);
        write(root, &figure(total), &font(SMALL - 1.0, &INK), HPos::Left, (end + 6, middle))?;
    }
    Ok(())
}

fn heat(
    root: &Area<'_>,
    area: &Area<'_>,
    [across, up]: [&(String, Vec<String>); 2],
    label: &str,
    cells: &[Vec<Option<(f64, bool)>>],
) -> Drawn {
    let (map, key) = area.split_vertically(area.dim_in_pixel().1 - 30);
    let (x, y) = (named(&across.1, WIDTH - 260, 12), named(&up.1, 180 * up.1.len().min(20) as i32, 20));
    let pixel = axes(&map, (&x, &across.0), (&y, &up.0), [false; 2])?;
    let values = || cells.iter().flatten().flatten().map(|(value, _)| *value);
    let scale = Scale::new(&Spacing::Auto, values(), 5);
    let shade = |share: f64| {
        let [red, green, blue] =
            [0, 1, 2].map(|channel| (LIGHT[channel] + (DARK[channel] - LIGHT[channel]) * share) as u8);
        RGBColor(red, green, blue)
    };
    for (row, line) in (0..).map(f64::from).zip(cells) {
        for (column, cell) in (0..).map(f64::from).zip(line) {
            let (corner, far) = (pixel(column - 0.5, row + 0.5), pixel(column + 0.5, row - 0.5));
            let share = cell.map(|(value, _)| scale.position(value));
            root.draw(&Rectangle::new(
                [(corner.0 + 1, corner.1), (far.0, far.1 - 1)],
                share.map_or(WHITE, shade).filled(),
            ))?;
            let text = cell.map_or_else(
                || "cannot run".to_owned(),
                |(value, flagged)| format!("{}{}", figure(value), if flagged { "*" } else { "" }),
            );
            if width(&text, SMALL - 1.0) < far.0 - corner.0 && far.1 - corner.1 > 15 {
                write(
                    root,
                    &text,
                    &font(SMALL - 1.0, if share > Some(0.5) { &WHITE } else { &INK }),
                    HPos::Center,
                    pixel(column, row),
                )?;
            }
        }
    }
    let (low, high) = (scale.label(scale.low), scale.label(scale.high));
    write(&key, &low, &font(SMALL - 1.0, &MUTED), HPos::Right, (60, 18))?;
    (0..20).try_for_each(|step| {
        key.draw(&Rectangle::new([(66 + 8 * step, 11), (74 + 8 * step, 25)], shade(f64::from(step) / 19.0).filled()))
    })?;
    let flag = if cells.iter().flatten().flatten().any(|(_, flagged)| *flagged) {
        "; * misses the SLO, or is overloaded"
    } else {
        ""
    };
    write(
        &key,
        &format!("{high}: {label}{}{flag}", if scale.log { ", log scale" } else { "" }),
        &font(SMALL - 1.0, &MUTED),
        HPos::Left,
        (232, 18),
    )
}
