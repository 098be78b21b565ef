//! A scenario in three forms: the user's document ([`Source`]), its typed keys ([`ScenarioFile`]), and the checked
//! description with its profiles looked up ([`Scenario`]). Nothing above this layer sees a raw document.

mod defaults;
mod description;
mod distribution;
mod file;
mod gateway;
mod grid;
mod hosted;
mod look_up;
mod parallel;
mod plan;
mod pool;
mod slo;
mod source;
mod speculation;
mod tenant;
mod workload;
mod write;

pub use description::Scenario;
pub use distribution::{Distribution, Shape};
pub use file::{PoolFile, ScenarioFile, TenantFile};
pub use gateway::{Breaker, Client, Escalate, Gateway, KvTransfer, Overflow, Retries, Route, SemanticCache};
pub use grid::{Axis, AxisKind, Grid, Overrides, Point};
pub use hosted::Hosted;
pub use parallel::Parallel;
pub use plan::{Goal, Mode, Plan};
pub use pool::{Autoscale, Failure, Pool, REPLICA_LIMIT, Role, Router, Served};
pub use slo::Slo;
pub use source::Source;
pub use speculation::{Method, Speculation};
pub use tenant::Tenant;
pub use workload::{Arrivals, Daily, Load, Measure, Session, SharedPrefix, Stage, Workload};
