//! The way in to validation and calibration.

use std::path::PathBuf;

use super::run::Study;
use crate::accuracy::{self, Calibrated, Measurement, Validation};
use crate::error::Result;
use crate::scenario::Source;

/// Reads measurement tables, per-request logs and benchmark clients' result files, or folders of them.
///
/// All but tables need `setup` for what they do not record. A scenario whose trace holds measured latencies is its own.
pub fn read_measurements(paths: &[PathBuf], setup: Option<&Source>) -> Result<Vec<Measurement>> {
    accuracy::read_measurements(paths, setup)
}

/// Simulates each measured point. Once it is cancelled, the points that remain are skipped with
/// [`Error::Cancelled`](crate::Error::Cancelled) as their reason.
pub fn validate(points: &[Measurement], study: Study<'_>) -> Validation {
    accuracy::validate(points, &study.context())
}

/// Fits a calibration to measured points. Those that cannot be simulated are left out, with a warning.
pub fn calibrate(measurements: &[Measurement], study: Study<'_>) -> Result<Calibrated> {
    accuracy::calibrate(measurements, &study.context())
}
