//! The time of a step, from sums over its batch. One formula gives both the time and its split by cause.

mod amount;
mod attention;
mod estimates;
#[cfg(test)]
mod fixtures;
mod formula;
mod linear;
mod memo;
mod model;
mod operators;
mod overheads;
mod pass;
mod pipeline;

pub(crate) use linear::LinearStepTime;
pub(crate) use model::{StepTime, StepTimeModel};
