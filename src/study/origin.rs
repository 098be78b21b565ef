//! What shards have to share, beyond their scenario's text, to be parts of one sweep.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::points::SweepPoint;
use crate::error::{Result, bail, ensure};
use crate::scenario::Source;

/// What a shard was run with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Origin {
    release: String,
    runs: u32,
    /// Of the traces, and of the files that the sweep and the variants name, by their paths as written.
    checksums: BTreeMap<String, String>,
}

impl Origin {
    pub(super) fn new(source: &Source, runs: u32) -> Self {
        Self { release: env!("CARGO_PKG_VERSION").to_owned(), runs, checksums: source.checksums() }
    }

    /// Shards of release 0.1.0 have no origin.
    pub(super) fn check_same(own: Option<&Self>, other: Option<&Self>) -> Result<()> {
        ensure!(own.map(|own| &own.release) == other.map(|other| &other.release), "they come from different releases");
        let Some((own, other)) = own.zip(other) else { return Ok(()) };
        ensure!(own.runs == other.runs, "they were run with `--runs {}` and `--runs {}`", own.runs, other.runs);
        let mut paths = own.checksums.keys().chain(other.checksums.keys());
        match paths.find(|path| own.checksums.get(*path) != other.checksums.get(*path)) {
            Some(path) => bail!("{path} was not the same file for both"),
            None => Ok(()),
        }
    }
}

/// Points that name the same traces have to have found the same in them. This needs no origin.
pub(super) fn check_traces(points: &[SweepPoint]) -> Result<()> {
    let mut found = BTreeMap::new();
    for result in points.iter().filter_map(|point| point.result.as_ref()) {
        let paths = result.scenario.traces();
        let first = *found.entry((paths.clone(), result.traces.len())).or_insert(&result.traces);
        ensure!(*first == result.traces, "the shards replayed different contents of {}", paths.join(" or "));
    }
    Ok(())
}
