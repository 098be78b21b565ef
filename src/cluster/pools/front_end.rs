//! The time that an engine spends on a request before its scheduler sees it.

use crate::deployment::{Deployment, StepTimeModel};
use crate::units::Time;

#[derive(Debug, Clone, Copy)]
pub(super) struct FrontEnd {
    per_request: Time,
    per_token: Time,
    /// From the arrival of a prompt's KV until a decode replica can use it.
    pub handoff: Time,
}

impl FrontEnd {
    pub(super) fn new(deployment: &Deployment, step_times: &mut StepTimeModel<'_>) -> Self {
        let (engine, calibration) = (&deployment.pool.engine, &deployment.calibration);
        let overheads = engine.overheads;
        let calibrated = |time: Time| Time::from_secs(time.secs() * calibration.frontend_time);
        let held_back = if engine.tuned || calibration.tuned { overheads.tuned_steps } else { 0.0 };
        let in_steps = Time::from_secs((overheads.frontend_steps + held_back) * step_times.lone_step().0);
        Self {
            per_request: calibrated(overheads.frontend + in_steps),
            per_token: calibrated(overheads.tokenize),
            handoff: calibrated(overheads.handoff),
        }
    }

    #[inline]
    pub(super) fn delay(&self, prompt_tokens: u32) -> Time {
        self.per_request + Time(self.per_token.0.saturating_mul(prompt_tokens.into()))
    }
}
