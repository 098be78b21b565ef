//! The traces that a study has read, so that its runs share one pass over each.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use indexmap::IndexMap;

use super::scan::Trace;
use crate::error::Result;

/// Older traces are dropped beyond this many, so that a sweep over many files keeps its memory bounded.
const KEPT_TRACES: usize = 4;

type Slot = Arc<OnceLock<Result<Arc<Trace>>>>;

#[derive(Debug, Default)]
pub(crate) struct TraceCache {
    slots: Mutex<IndexMap<PathBuf, Slot>>,
}

impl TraceCache {
    /// Threads that want the same file wait for one reading of it. Other files are read at the same time.
    pub(crate) fn load(&self, path: &Path, keep_going: &dyn Fn() -> Result<()>) -> Result<Arc<Trace>> {
        self.slot(path).get_or_init(|| Trace::scan(path, keep_going).map(Arc::new)).clone()
    }

    fn slot(&self, path: &Path) -> Slot {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        if slots.len() == KEPT_TRACES && !slots.contains_key(path) {
            slots.shift_remove_index(0);
        }
        Arc::clone(slots.entry(path.to_owned()).or_default())
    }
}
