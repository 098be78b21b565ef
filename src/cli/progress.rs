//! A progress bar on standard error. It appears only on a terminal, and only once work has taken a while.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::cluster::Observer;
use crate::error::Result;
use crate::metrics::Outcome;
use crate::report::RequestLog;
use crate::study::Progress;

const PATIENCE: Duration = Duration::from_millis(400);
/// Requests between two updates.
const STRIDE: u64 = 1 << 14;

pub(super) struct Bar {
    bar: ProgressBar,
    started: Instant,
}

impl Bar {
    pub(super) fn new() -> Self {
        let style =
            ProgressStyle::with_template("{bar:40} {human_pos}/{human_len}  {elapsed}").expect("the template is valid");
        let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden())
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        Self { bar, started: Instant::now() }
    }

    fn add(&self, steps: u64) {
        if self.bar.is_hidden() && self.started.elapsed() > PATIENCE {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(steps);
    }

    pub(super) fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Progress for Bar {
    fn expect(&self, steps: u64) {
        self.bar.inc_length(steps);
    }

    fn advance(&self) {
        self.add(1);
    }
}

/// Follows one run, request by request.
pub(super) struct Watcher<'a> {
    bar: &'a Bar,
    log: Option<RequestLog>,
    ended: u64,
}

impl<'a> Watcher<'a> {
    pub(super) fn new(bar: &'a Bar, log: Option<RequestLog>) -> Self {
        Self { bar, log, ended: 0 }
    }

    pub(super) fn finish(self) -> Result<()> {
        self.log.map_or(Ok(()), RequestLog::finish)
    }
}

impl Observer for Watcher<'_> {
    fn begin(&mut self, expected: u64) {
        self.bar.expect(expected);
        self.log.iter_mut().for_each(|log| log.begin(expected));
    }

    fn ended(&mut self, outcome: &Outcome) {
        self.ended += 1;
        if self.ended.is_multiple_of(STRIDE) {
            self.bar.add(STRIDE);
        }
        self.log.iter_mut().for_each(|log| log.ended(outcome));
    }
}
