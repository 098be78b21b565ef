//! An axis's range and its round ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use super::data::Spacing;
use crate::units::figure;

/// Data that spans more than this ratio gets a logarithmic axis.
const DECADES: f64 = 15.0;

#[derive(Debug, Clone)]
pub(super) struct Scale {
    pub low: f64,
    pub high: f64,
    pub log: bool,
    pub ticks: Vec<f64>,
    names: Vec<String>,
}

impl Scale {
    /// A scale over the values with at most about `most` ticks.
    pub(super) fn new(spacing: &Spacing, values: impl Iterator<Item = f64>, most: usize) -> Self {
        let (least, high) =
            values.fold((f64::MAX, 0.0_f64), |(least, high), value| (least.min(value), high.max(value)));
        match spacing {
            Spacing::Named(names) => {
                let ticks =
                    (0..names.len()).step_by(names.len().div_ceil(most).max(1)).map(|index| index as f64).collect();
                Self { low: -0.5, high: names.len() as f64 - 0.5, log: false, ticks, names: names.clone() }
            }
            Spacing::Percent => Self::linear(100.0, most),
            Spacing::Log if high > 0.0 => Self::logarithmic(least.max(high / 1e9), high, most),
            Spacing::Auto if least > 0.0 && high > least * DECADES => Self::logarithmic(least, high, most),
            _ => Self::linear(if high > 0.0 { high * 1.02 } else { most as f64 }, most),
        }
    }

    fn linear(high: f64, most: usize) -> Self {
        let magnitude = 10_f64.powf((high / most as f64).log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|round| round * magnitude)
            .into_iter()
            .find(|step| high / step <= most as f64)
            .unwrap_or(10.0 * magnitude);
        let steps = (high / step - 1e-9).ceil() as usize;
        Self {
            low: 0.0,
            high: steps as f64 * step,
            log: false,
            ticks: (0..=steps).map(|index| index as f64 * step).collect(),
            names: Vec::new(),
        }
    }

    fn logarithmic(least: f64, high: f64, most: usize) -> Self {
        let exponents = least.log10().floor() as i32 - 1..=high.log10().ceil() as i32;
        let round: Vec<(f64, f64)> = exponents
            .flat_map(|exponent| [1.0, 2.0, 5.0].map(|digit| (digit, digit * 10_f64.powi(exponent))))
            .collect();
        let first = round.iter().rposition(|(_, tick)| *tick <= least * 0.98).unwrap_or(0);
        let last = round.iter().position(|(_, tick)| *tick >= high * 1.02).unwrap_or(round.len() - 1);
        let all = &round[first..=last];
        let ticks: Vec<f64> =
            all.iter().filter(|(digit, _)| all.len() <= most + 1 || *digit == 1.0).map(|(_, tick)| *tick).collect();
        let ticks = ticks.iter().step_by(ticks.len().div_ceil(most + 1).max(1)).copied().collect();
        Self { low: round[first].1, high: round[last].1, log: true, ticks, names: Vec::new() }
    }

    /// Where a value lies, from 0 to 1.
    pub(super) fn position(&self, value: f64) -> f64 {
        let value = value.clamp(self.low, self.high);
        if self.log {
            (value / self.low).ln() / (self.high / self.low).ln()
        } else {
            (value - self.low) / (self.high - self.low)
        }
    }

    pub(super) fn label(&self, value: f64) -> String {
        match self.names.get(value.round() as usize) {
            Some(name) => name.clone(),
            None if value >= 1e9 => format!("{value:.0e}"),
            None if value >= 1e6 => format!("{}M", figure(value / 1e6)),
            None if value >= 1e3 && self.high >= 1e5 => format!("{}k", figure(value / 1e3)),
            None => figure(value),
        }
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (f64::from(to - from) * self.position(*value)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        self.label(*value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_cover_the_data() {
        assert_eq!(Scale::new(&Spacing::Auto, [7.0, 47.0].into_iter(), 6).ticks, [0.0, 10.0, 20.0, 30.0, 40.0, 50.0]);
        assert_eq!(Scale::new(&Spacing::Auto, [3.0, 4700.0].into_iter(), 6).ticks, [10.0, 100.0, 1000.0]);
    }
}
