//! Reasons to doubt a validation or a calibration. `report` puts them into words.

use serde::{Serialize, Serializer};

use crate::error::Error;
use crate::formats::{Doubt, Latency};

/// A reason to doubt a validation or a calibration. It serialises as its words.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Caveat {
    /// One point's data is in doubt.
    Point { id: String, doubt: Doubt },
    /// The point with this `id` and so many `others` raise the same doubt.
    Points { id: String, others: usize, doubt: Doubt },
    /// A point cannot be simulated or has nothing to fit, so it is left out of the fit.
    LeftOut { id: String, reason: Error },
    /// After the fit a latency is still off by this share, so the set-up was not the stated one.
    Contradiction { latency: Latency, error: f64 },
    /// Measured TPOT is this many times the uncalibrated prediction, which tuning does not explain.
    ImplausibleTpot { ratio: f64 },
    /// The factor with this key is held at the limit of what is physically plausible.
    FactorAtLimit { key: &'static str, factor: f64 },
    /// One calibration has to serve several models or devices.
    SeveralSetups,
}

impl Serialize for Caveat {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Doubt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
