//! The engine's own time in a step, calibrated.

use crate::profile::{Attention, Calibration, Ffn, Layer, Overheads};
use crate::scenario::{Method, Served};
use crate::units::Seconds;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct StepOverheads {
    /// While the device waits. It includes the host's time, unless that overlaps.
    pub per_step: Seconds,
    /// Per sampled position, also while the device waits.
    pub per_sequence: Seconds,
    /// Per pass of the drafter.
    pub per_draft: Seconds,
    /// What the host takes beside the device. No step is shorter.
    pub overlapped_host: Seconds,
    /// Launching every layer's kernels. No pass with prompt tokens is shorter.
    pub launch: Seconds,
}

impl StepOverheads {
    pub(super) fn new(pool: &Served, calibration: &Calibration) -> Self {
        let (overheads, overlap) = (&pool.engine.overheads, pool.engine.overlap);
        let host = overheads.host.seconds() * calibration.floor_time;
        let is_mtp = pool.speculation.as_ref().is_some_and(|speculation| speculation.method == Method::Mtp);
        let draft = if is_mtp { overheads.draft + overheads.mtp } else { overheads.draft };
        let launches = pool.model.layers.iter().map(|layer| launch(layer, overheads) * f64::from(layer.count));
        Self {
            per_step: overheads.step.seconds() * calibration.floor_time + if overlap { Seconds::ZERO } else { host },
            per_sequence: overheads.sequence.seconds() * calibration.sequence_time,
            per_draft: draft.seconds() * calibration.floor_time,
            overlapped_host: if overlap { host } else { Seconds::ZERO },
            launch: launches.sum::<Seconds>() * calibration.launch_time,
        }
    }
}

fn launch(layer: &Layer, overheads: &Overheads) -> Seconds {
    let mut time = overheads.launch;
    if layer.ffn.and_then(Ffn::experts).is_some() {
        time += overheads.moe_launch;
    }
    if let Some(Attention::Latent { .. } | Attention::Recurrent { .. }) = layer.attention {
        time += overheads.attention_launch;
    }
    time.seconds()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::pool;

    fn overheads(overrides: &[&str]) -> StepOverheads {
        StepOverheads::new(&pool(overrides), &Calibration::default())
    }

    #[test]
    fn the_host_adds_to_each_step_unless_it_overlaps() {
        let times = |overlap: &str| {
            let overheads = overheads(&["pools.main.engine.overheads={step: 1 s, host: 2 s}", overlap]);
            [overheads.per_step.0, overheads.overlapped_host.0]
        };
        assert_eq!(times("pools.main.engine.overlap=false"), [3.0, 0.0]);
        assert_eq!(times("pools.main.engine.overlap=true"), [1.0, 2.0]);
    }

    #[test]
    fn layers_with_experts_or_latent_attention_take_longer_to_launch() {
        let launches = "pools.main.engine.overheads={launch: 1 s, moe_launch: 10 s, attention_launch: 100 s}";
        assert_eq!(overheads(&[launches]).launch, Seconds(4.0));
        // All of its 61 layers are latent, and 58 have experts.
        assert_eq!(overheads(&[launches, "model=deepseek-r1"]).launch, Seconds(61.0 * 101.0 + 58.0 * 10.0));
    }
}
