//! A discrete-event simulator of LLM inference clusters.
//!
//! A [`Source`] is a scenario as written. [`study::run`] simulates it, and returns a [`Summary`]:
//!
//! ```
//! use tokencast::{Source, study};
//!
//! let source = Source::parse(
//!     "model: llama-3.1-8b
//! pools: {main: {hardware: h100-sxm}}
//! workload: {concurrency: 8, requests: 500, input_tokens: 1024, output_tokens: 256}",
//! )?;
//! let summary = study::run(&source)?;
//! assert_eq!(summary.overall.tokens.output, 500 * 256);
//! // The weights alone take 4.48 ms to read at the datasheet's bandwidth.
//! assert!(summary.overall.tpot_ms.unwrap().mean > 4.48);
//! # Ok::<(), tokencast::Error>(())
//! ```
//!
//! Overrides make other scenarios of it. The other functions of [`study`] run many, and [`report::Report`] turns
//! their results into text, charts and HTML:
//!
//! ```
//! use tokencast::report::Report;
//! use tokencast::study::{self, Study};
//!
//! let source = tokencast::Source::open("chat")?.with("slo", "coding")?.with("pools.main.hardware", "b200")?;
//! let capacity = study::capacity(&source, Study::default())?;
//! assert!(capacity.result.holds());
//! let svg = Report::of_capacity(&capacity).charts[0].svg();
//! assert!(svg.contains("Latency against load"));
//! # Ok::<(), tokencast::Error>(())
//! ```
//!
//! A [`Scenario`](scenario::Scenario) is the checked, typed form. It can be edited, and written as a [`Source`] again.
//! A [`Progress`](study::Progress) follows any study, and can cancel it:
//!
//! ```
//! use tokencast::study::{self, Progress, Study};
//! use tokencast::{Error, Source};
//!
//! struct Stop;
//! impl Progress for Stop {
//!     fn is_cancelled(&self) -> bool {
//!         true
//!     }
//! }
//!
//! let mut scenario = Source::open("chat")?.resolve()?;
//! for (_, pool) in scenario.served_mut() {
//!     pool.replicas = 4;
//! }
//! let plan = study::plan(&Source::from(&scenario), Study { progress: &Stop, ..Study::default() });
//! assert_eq!(plan.unwrap_err(), Error::Cancelled);
//! # Ok::<(), Error>(())
//! ```
//!
//! To hear of every request, give [`cluster::simulate`] an [`Observer`](cluster::Observer). `docs/architecture.md` in
//! the repository describes the layers.

#![warn(missing_docs)]

mod accuracy;
mod bisect;
#[cfg(feature = "cli")]
pub mod cli;
pub mod cluster;
mod context;
#[cfg_attr(not(feature = "internals"), allow(unreachable_pub, reason = "`internals` exports some of it"))]
mod cost;
mod deployment;
pub mod error;
mod formats;
mod input;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
pub mod metrics;
pub mod profile;
mod random;
mod replica;
pub mod report;
pub mod scenario;
pub mod study;
pub mod units;
mod workload;

pub use error::{Error, Result};
pub use metrics::Summary;
pub use scenario::Source;
