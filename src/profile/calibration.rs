//! Corrections fitted to a user's own benchmark.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure, within};

const FACTOR_RANGE: std::ops::RangeInclusive<f64> = 0.01..=100.0;

/// Factors on the default times. 1 changes nothing, and no factor takes a kernel past its datasheet peak.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Calibration {
    /// The version of this file's format.
    pub format: u32,
    /// Fixed costs per kernel, layer and step.
    pub floor_time: f64,
    /// Reading weights.
    pub weight_time: f64,
    /// Reading KV, and other work per decoding request.
    pub sequence_time: f64,
    /// Arithmetic and collectives, which bound long prefills.
    pub compute_time: f64,
    /// Launching a step with prefill, which bounds short ones.
    pub launch_time: f64,
    /// Work in front of the scheduler and between workers.
    pub frontend_time: f64,
    /// It was fitted with the engine taken to be `tuned`, which it therefore turns on.
    pub tuned: bool,
    /// The models that it was fitted on.
    pub models: Vec<String>,
    /// The hardware that it was fitted on.
    pub hardware: Vec<String>,
    /// The number of measured points.
    pub points: usize,
    /// Median absolute error of TPOT on points left out of the fit, if there were enough to leave out.
    pub tpot_error: Option<f64>,
    /// The same for TTFT.
    pub ttft_error: Option<f64>,
}

impl Default for Calibration {
    fn default() -> Self {
        Self::from_factors([1.0; 6])
    }
}

impl Calibration {
    /// The keys of the factors, in the order of [`Calibration::factors`].
    pub const FACTORS: [&str; 6] =
        ["floor_time", "weight_time", "sequence_time", "compute_time", "launch_time", "frontend_time"];

    /// A calibration with these factors and no record of a fit.
    pub fn from_factors(factors: [f64; 6]) -> Self {
        let [floor_time, weight_time, sequence_time, compute_time, launch_time, frontend_time] = factors;
        Self {
            format: 1,
            floor_time,
            weight_time,
            sequence_time,
            compute_time,
            launch_time,
            frontend_time,
            tuned: false,
            models: Vec::new(),
            hardware: Vec::new(),
            points: 0,
            tpot_error: None,
            ttft_error: None,
        }
    }

    /// In the order that [`Calibration::from_factors`] takes them.
    pub fn factors(&self) -> [f64; 6] {
        [self.floor_time, self.weight_time, self.sequence_time, self.compute_time, self.launch_time, self.frontend_time]
    }

    /// The same with every time `slowdown` times as long, as far as a factor may go, and without the record of a fit.
    pub(crate) fn slowed(&self, slowdown: f64) -> Self {
        let factors =
            self.factors().map(|factor| (factor * slowdown).clamp(*FACTOR_RANGE.start(), *FACTOR_RANGE.end()));
        Self { tuned: self.tuned, ..Self::from_factors(factors) }
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(self.format == 1, "format: this release reads format 1, not {}", self.format);
        Self::FACTORS.into_iter().zip(self.factors()).try_for_each(|(key, factor)| within(key, factor, FACTOR_RANGE))
    }
}
