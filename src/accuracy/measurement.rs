//! A measured point: a set-up as a scenario, and what was measured on it.

use crate::error::Result;
use crate::formats::{Doubt, Metrics};
use crate::scenario::Source;

/// One deployment under one load, and the figures that were measured on it.
#[derive(Debug, Clone)]
pub struct Measurement {
    /// What reports call it: a row's `id`, or the path of a result file.
    pub id: String,
    /// Its set-up and load, or why they cannot be simulated. It never depends on the measured figures.
    pub source: Result<Source>,
    /// The set-up is a scenario of the user's, so a flag that it leaves out had the engine's default.
    pub flags_known: bool,
    /// In our own definitions of the metrics, whatever the file's were.
    pub measured: Metrics,
    /// What was assumed in reading it, or is wrong with its data.
    pub warnings: Vec<Doubt>,
}
