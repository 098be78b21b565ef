//! Many runs: sweep, compare, capacity, plan, validate, calibrate. Results do not depend on the number of threads.

mod calibrate;
mod capacity;
mod compare;
mod fit;
mod load;
mod measurement;
mod plan;
mod refit;
mod run;
mod sweep;
mod validate;

pub use crate::context::Progress;
pub use calibrate::{Calibrated, calibrate};
pub use capacity::{Capacity, capacity};
pub use compare::{Comparison, compare};
pub use load::Load;
pub use measurement::{Measurement, Metric, Metrics, read_measurements};
pub use plan::{Candidate, Planned, plan};
pub use refit::{Refitted, refit};
pub use run::{Study, run};
pub use sweep::{Series, Shard, Sweep, SweepPoint, sweep};
pub use validate::{Compared, Errors, Validation, validate};
