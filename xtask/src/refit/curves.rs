//! Fits each architecture's operator curves to timed kernels, with the cost model's own formulas.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::{Value, json};
use statrs::statistics::{Data, OrderStatistics};
use strum::IntoEnumIterator;
use tokencast::Result;
use tokencast::internals::{self, Device, Fit, Loss, Model, Weight};
use tokencast::profile::{Hardware, Kernel, Kind, Library};

use super::amount::Amount;
use super::kernel_tables::{KernelTable, TimedCall, Timings};

const ROUNDS: usize = 8;
const WEIGHT: Weight = Weight { sigma: 0.2, share: 0.2 };
/// The standard deviation of every parameter.
const PRIOR: f64 = 0.7;
/// The routing skew that matches the tables' power-law routing.
const TABLE_SKEW: f64 = 1.5;

/// A key's value before any data.
enum Prior {
    Amount(Amount),
    /// It cannot pass 1, so its odds are fitted.
    Share(f64),
}

impl Prior {
    fn moved_by(&self, logarithm: f64) -> Value {
        let factor = logarithm.exp();
        match self {
            Self::Amount(amount) => amount.scaled(factor),
            Self::Share(share) => Amount::plain(*share).scaled(factor / (1.0 - share + share * factor)),
        }
    }
}

/// The fitted keys of a profile: a curve for each kernel that was timed, and what all curves share.
fn priors(timings: &Timings) -> IndexMap<String, Prior> {
    let kernel = |timed: &TimedCall| timed.call.kernel(&timings.devices[timed.device]);
    let mut priors = IndexMap::new();
    for kernel in timings.calls.iter().filter_map(kernel).collect::<BTreeSet<_>>() {
        let curve = format!("curves.{}", json!(kernel).as_str().expect("a kernel is written as its name"));
        let is_gemm = matches!(kernel, Kernel::Gemm16 | Kernel::Gemm8 | Kernel::Gemm4 | Kernel::GemmWeightOnly);
        priors.insert(format!("{curve}.floor"), Prior::Amount(Amount::microseconds(if is_gemm { 4.0 } else { 12.0 })));
        priors.insert(format!("{curve}.bandwidth"), Prior::Share(0.8));
        priors.insert(format!("{curve}.compute"), Prior::Share(0.55));
    }
    let shared = [
        ("knee", Prior::Share(0.6)),
        ("expert_half_width", Prior::Amount(Amount::plain(150.0))),
        ("expert_padding", Prior::Amount(Amount::plain(16.0))),
        ("expert_passes", Prior::Amount(Amount::plain(2.0))),
        ("collective.floor", Prior::Amount(Amount::microseconds(5.0))),
        ("collective.per_doubling", Prior::Amount(Amount::microseconds(0.7))),
        ("collective.bandwidth", Prior::Share(0.7)),
    ];
    priors.extend(shared.map(|(key, prior)| (key.to_owned(), prior)));
    priors
}

/// One architecture's timed calls, as a function of its profile.
struct Curves {
    timings: Timings,
    profile: Value,
    priors: IndexMap<String, Prior>,
}

impl Curves {
    fn profile_at(&self, parameters: &[f64]) -> Result<Value> {
        let mut profile = self.profile.clone();
        for ((key, prior), &logarithm) in self.priors.iter().zip(parameters) {
            internals::set(&mut profile, key, prior.moved_by(logarithm))?;
        }
        Ok(profile)
    }
}

impl Model for Curves {
    fn residuals(&self, parameters: &[f64]) -> Result<Vec<f64>> {
        let mut kernels = internals::kernels(&self.profile_at(parameters)?)?;
        kernels.routing_skew = TABLE_SKEW;
        let device = |hardware: &Hardware| Device::isolated(Hardware { kernels: kernels.clone(), ..hardware.clone() });
        let devices: Vec<Device> = self.timings.devices.values().map(device).collect();
        let residual = |timed: &TimedCall| (timed.call.seconds(&devices[timed.device]) / timed.seconds).ln();
        Ok(self.timings.calls.iter().map(residual).collect())
    }
}

/// Writes the fitted curves into the library. Returns the median error by architecture and table.
pub(super) fn fit(by_architecture: IndexMap<String, Timings>, library: &mut Library) -> Result<IndexMap<String, f64>> {
    let mut errors = IndexMap::new();
    for (architecture, timings) in by_architecture {
        let curves =
            Curves { profile: internals::architecture(library, &architecture)?, priors: priors(&timings), timings };
        let calls = &curves.timings.calls;
        let loss = Loss { weights: vec![WEIGHT; calls.len()], priors: vec![PRIOR; curves.priors.len()] };
        let fit = Fit::minimise(&curves, &loss, ROUNDS)?;
        for table in KernelTable::iter() {
            let residuals = calls.iter().zip(&fit.residuals).filter(|(timed, _)| timed.table == table);
            let sizes: Vec<f64> = residuals.map(|(_, residual)| residual.exp_m1().abs()).collect();
            if !sizes.is_empty() {
                errors.insert(format!("{architecture} {table}"), Data::new(sizes).median());
            }
        }
        internals::replace_profile(library, Kind::Architecture, &architecture, curves.profile_at(&fit.parameters)?);
    }
    Ok(errors)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_moves_by_its_odds_and_never_passes_one() {
        assert_eq!(Prior::Share(0.5).moved_by(f64::ln(3.0)), 0.75);
        assert_eq!(Prior::Share(0.8).moved_by(50.0), 1.0);
    }
}
