//! A scenario resolved to run: each pool's layout, KV pool and step times, each tenant's load, and the run's length.

mod batch_shape;
mod demand;
mod diagnostics;
mod division;
mod drafter;
mod kv;
mod launch;
mod layout;
mod pool;
mod resolved;
mod run_plan;
mod step_time;
mod tenant;

#[cfg_attr(not(feature = "internals"), allow(unreachable_pub, reason = "`internals` exports it"))]
pub use batch_shape::BatchShape;
pub(crate) use demand::Demand;
pub use diagnostics::Assumption;
pub(crate) use kv::{KvLayout, KvUnits};
pub(crate) use layout::layouts;
pub(crate) use pool::Deployment;
pub(crate) use resolved::ResolvedScenario;
pub(crate) use step_time::{LinearStepTime, StepTime, StepTimeModel};
pub(crate) use tenant::{ResolvedTenant, RunLength};
