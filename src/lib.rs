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
//! To hear of every request, give [`cluster::simulate`] an [`Observer`](cluster::Observer).
//!
//! The modules are layers, and each imports only those after it: `cli`, [`report`], [`study`], `accuracy`, [`cluster`],
//! `replica`, [`metrics`], [`workload`], [`deployment`], [`cost`], [`scenario`], [`profile`], `input`, [`units`].

#![warn(missing_docs)]

mod accuracy;
mod bisect;
#[cfg(feature = "cli")]
pub mod cli;
pub mod cluster;
mod context;
pub mod cost;
pub mod deployment;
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
pub mod workload;

pub use error::{Error, Result};
pub use metrics::Summary;
pub use scenario::Source;
