//! Questions about a deployment: run, sweep, compare, capacity, plan, validate and calibrate.
//!
//! Each takes a [`Study`], through which it reports progress and is cancelled. No result depends on the number of threads.

mod accuracy;
mod capacity;
mod compare;
mod figure;
mod judge;
mod layouts;
mod load;
mod load_search;
mod noise;
mod origin;
mod plan;
mod points;
mod run;
mod sweep;
mod verdict;

pub use accuracy::{calibrate, read_measurements, validate};
pub use capacity::{Capacity, Ceiling, Limit, capacity};
pub use compare::{Advantage, Budget, Comparison, Finding, Leader, Margin, Merit, Unfairness, Verdict, compare};
pub(crate) use figure::Figure;
pub use load::{LoadUnit, TotalLoad};
pub use plan::{Candidate, Failure, NoDesign, Planned, Premise, Rejection, Unreachable, plan};
pub use points::SweepPoint;
pub use run::{Study, run};
pub use sweep::{Series, Shard, Sweep, sweep};
pub use verdict::{Breach, Shortage};

pub use crate::accuracy::{
    Calibrated, Caveat, Compared, ErrorLimit, Errors, FailedCheck, Label, Measurement, Overview, Spread, Validation,
};
pub use crate::context::Progress;
pub use crate::formats::{Doubt, Latency, Metric, Metrics};
