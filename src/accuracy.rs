//! Predictions against measurements: other people's results as measured points, validation and calibration.

mod calibrate;
mod caveat;
mod check;
mod compare;
mod convert;
mod errors;
pub(crate) mod fit;
mod limits;
mod load;
mod measurement;
mod prediction;
pub(crate) mod residuals;
mod statistics;
mod validate;

pub use calibrate::Calibrated;
pub(crate) use calibrate::calibrate;
pub use caveat::Caveat;
pub use check::{ErrorLimit, FailedCheck};
#[cfg(feature = "internals")]
pub(crate) use compare::compare;
pub use compare::{Compared, Label};
pub(crate) use convert::read_measurements;
pub use errors::{Errors, Spread};
#[cfg(feature = "internals")]
pub(crate) use load::scenario_of;
pub use measurement::Measurement;
#[cfg(feature = "internals")]
pub(crate) use prediction::predict;
pub(crate) use validate::validate;
pub use validate::{Overview, Validation};
