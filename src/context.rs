//! What all the work of one study shares: its progress, its cancellation and the traces that it has read.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::formats::trace::{Trace, TraceCache};

/// Hears how far a study has come, and can stop it. Any thread may call it.
pub trait Progress: Sync {
    /// This many more steps are ahead. A search announces its steps as it comes to them.
    fn expect(&self, _steps: u64) {}

    /// One of the announced steps is done.
    fn advance(&self) {}

    /// Asked every few milliseconds of work. Once true it has to stay true, and the study ends with
    /// [`Error::Cancelled`].
    fn is_cancelled(&self) -> bool {
        false
    }
}

impl Progress for () {}

pub(crate) struct Context<'a> {
    progress: &'a dyn Progress,
    traces: TraceCache,
}

impl Default for Context<'_> {
    fn default() -> Self {
        Self::new(&())
    }
}

impl<'a> Context<'a> {
    pub(crate) fn new(progress: &'a dyn Progress) -> Self {
        Self { progress, traces: TraceCache::default() }
    }

    /// Fails with [`Error::Cancelled`] once the caller has asked to stop.
    pub(crate) fn keep_going(&self) -> Result<()> {
        if self.progress.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub(crate) fn trace(&self, path: &Path) -> Result<Arc<Trace>> {
        self.traces.load(path, &|| self.keep_going())
    }

    /// Does some work as one step of progress.
    pub(crate) fn step<T>(&self, work: impl FnOnce() -> T) -> T {
        self.progress.expect(1);
        let outcome = work();
        self.progress.advance();
        outcome
    }

    /// Maps over `items` in parallel, one step each, and keeps their order.
    pub(crate) fn each<'t, T: Sync, U: Send>(&self, items: &'t [T], work: impl Fn(&'t T) -> U + Sync) -> Vec<U> {
        self.progress.expect(items.len() as u64);
        items.par_iter().with_max_len(1).map(&work).inspect(|_| self.progress.advance()).collect()
    }
}
