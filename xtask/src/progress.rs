//! A progress bar on standard error, if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish};
use tokencast::study::Progress;

pub(crate) struct Bar(ProgressBar);

impl Bar {
    pub(crate) fn new() -> Self {
        Self(ProgressBar::new(0).with_finish(ProgressFinish::AndClear))
    }
}

impl Progress for Bar {
    fn expect(&self, steps: u64) {
        self.0.inc_length(steps);
    }

    fn advance(&self) {
        self.0.inc(1);
    }
}
