//! Many runs: sweep, compare, capacity, plan, validate, calibrate. Results do not depend on the number of threads.

mod accuracy;
mod capacity;
mod compare;
mod load;
mod plan;
mod refit;
mod run;
mod sweep;

pub use crate::accuracy::{Calibrated, Caveat, Compared, Errors, Label, Measurement, Overview, Spread, Validation};
pub use crate::context::Progress;
pub use crate::formats::{Doubt, Latency, Metric, Metrics};
pub use accuracy::{calibrate, read_measurements, validate};
pub use capacity::{Capacity, capacity};
pub use compare::{Comparison, compare};
pub use load::Load;
pub use plan::{Candidate, Planned, plan};
pub use refit::{Refitted, refit};
pub use run::{Study, run};
pub use sweep::{Series, Shard, Sweep, SweepPoint, sweep};
