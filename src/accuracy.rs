//! Predictions against measurements: other people's results as measured points, validation and calibration.

mod calibrate;
mod caveat;
mod compare;
mod convert;
mod errors;
pub(crate) mod fit;
mod limits;
mod measurement;
pub(crate) mod residuals;
mod statistics;
mod validate;

pub use calibrate::Calibrated;
pub(crate) use calibrate::calibrate;
pub use caveat::Caveat;
pub use compare::{Compared, Label};
#[cfg(feature = "internals")]
pub(crate) use compare::{compare, predict};
pub(crate) use convert::read_measurements;
pub use errors::{Errors, Spread};
#[cfg(feature = "internals")]
pub(crate) use limits::raise_unstated_limits;
pub use measurement::Measurement;
pub(crate) use validate::validate;
pub use validate::{Overview, Validation};
