//! Tests of the library and the binary. Expected values come from arithmetic, theory or published measurements.

mod accuracy;
mod applications;
mod architectures;
mod browser;
mod command_line;
mod common;
mod documents;
mod embedding;
mod files;
mod inputs;
mod invariants;
mod layers;
mod measurements;
mod memory;
mod models;
mod planning;
mod queueing;
mod released;
mod samples;
mod scheduler;
mod traces;
mod verdicts;
