//! The library inside another program: progress, cancellation, and no state that outlives a call.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokencast::study::{self, Progress, Study};
use tokencast::{Error, Result, Source};

use crate::common::{Desk, SMALL, run, source, timed};

/// Counts steps, and cancels once it has been asked so many times.
#[derive(Default)]
struct Watcher {
    expected: AtomicU64,
    done: AtomicU64,
    asked: AtomicU64,
    cancel_after: Option<u64>,
}

impl Progress for Watcher {
    fn expect(&self, steps: u64) {
        self.expected.fetch_add(steps, Relaxed);
    }

    fn advance(&self) {
        self.done.fetch_add(1, Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.cancel_after.is_some_and(|limit| self.asked.fetch_add(1, Relaxed) >= limit)
    }
}

const STUDIES: [&str; 7] = ["run", "sweep", "compare", "capacity", "plan", "validate", "calibrate"];

/// Runs a study whose runs each have this many requests.
fn study_of(name: &str, requests: u64, watcher: &Watcher) -> Result<()> {
    let study = Study { runs: 1, progress: watcher };
    let workload = format!("workload={{rate: 20/s, requests: {requests}, input_tokens: 512, output_tokens: 64}}");
    let variants = "variants={a: {}, b: {pools.main.replicas: 2}}";
    let scenario: Source = source(SMALL, &[&workload, "slo=chat", "plan.modes=[colocated]", variants]);
    let desk = Desk::new();
    let header = "hardware,model,input_tokens,output_tokens,concurrency,num_requests,tpot_mean_ms";
    let table = desk.write("t.csv", format!("{header}\nh100-sxm,llama-3.1-8b,512,64,4,{requests},7\n"));
    let points = study::read_measurements(&[table.into()], None)?;
    match name {
        "run" => study.run(&scenario, &mut ()).map(drop),
        "sweep" => study::sweep(&scenario, None, study).map(drop),
        "compare" => study::compare(&[scenario], study).map(drop),
        "capacity" => study::capacity(&scenario, study).map(drop),
        "plan" => study::plan(&scenario, study).map(drop),
        "validate" => study::validate(&points, study).points.remove(0).skipped.map_or(Ok(()), Err),
        _ => study::calibrate(&points, study).map(drop),
    }
}

#[test]
fn every_study_finishes_the_steps_that_it_announces() {
    for name in STUDIES {
        let watcher = Watcher::default();
        study_of(name, 300, &watcher).unwrap();
        let (expected, done) = (watcher.expected.into_inner(), watcher.done.into_inner());
        assert!(expected > 0 && done == expected, "{name}: {done} of {expected}");
    }
}

#[test]
fn every_study_stops_in_the_middle_of_a_run_when_it_is_cancelled() {
    // Left alone, each run would take minutes.
    for name in STUDIES {
        let watcher = Watcher { cancel_after: Some(30), ..Watcher::default() };
        assert_eq!(study_of(name, 100_000_000, &watcher), Err(Error::Cancelled), "{name}");
    }
}

#[test]
fn a_trace_that_was_edited_between_two_calls_is_read_again() {
    let desk = Desk::new();
    let tokens = |input: u32| {
        let path = desk.write("trace.csv", format!("arrival_s,input_tokens,output_tokens\n0,{input},1\n"));
        // With the same size and time stamp, only its contents tell it from the last.
        std::fs::File::options().write(true).open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        run(&timed("vllm", 10.0, 10.0, &format!("{{trace: '{path}'}}")), &[]).overall.tokens.input
    };
    assert_eq!([5, 7].map(tokens), [5, 7]);
}
