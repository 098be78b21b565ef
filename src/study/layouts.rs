//! Layouts that a scenario leaves open are chosen once for a curve, so that one curve is one machine.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::run::Runner;
use crate::error::Result;
use crate::scenario::{Axis, Overrides, Parallel, Scenario};

/// The scenario with the layouts that `run` chooses for it.
pub(super) fn with_own_layouts(scenario: Scenario, runner: &Runner<'_>) -> Result<Scenario> {
    Ok(runner.resolve(scenario)?.scenario().clone())
}

/// The layouts for the settings of a sweep. Those that differ only in their traffic share one.
pub(super) struct SharedLayouts<'a> {
    axes: &'a [Axis],
    /// A layout for each pool on simulated hardware, by the swept values that are not traffic.
    chosen: HashMap<Vec<Value>, Vec<Parallel>>,
}

impl<'a> SharedLayouts<'a> {
    /// They are chosen for the scenario's own load, as by `run`, and for the swept lengths that need the most devices.
    pub(super) fn new(
        axes: &'a [Axis],
        settings: &[Overrides],
        scenario_at: impl Fn(&Overrides) -> Result<Scenario>,
        runner: &Runner<'_>,
    ) -> Self {
        let mut layouts = Self { axes, chosen: HashMap::new() };
        if !axes.iter().any(Axis::is_traffic) {
            return layouts;
        }
        let mut seen = HashSet::new();
        for setting in settings.iter().filter(|setting| seen.insert(values_without(axes, setting, Axis::is_load))) {
            let mut own_load = setting.clone();
            own_load.retain(|key, _| !axes.iter().any(|axis| axis.key == *key && axis.is_load()));
            // A scenario may leave its load to the sweep, whose first value then stands in.
            let scenario = scenario_at(&own_load).or_else(|_| scenario_at(setting));
            // A point that cannot run says why when its turn comes.
            let Ok(scenario) = scenario.and_then(|scenario| with_own_layouts(scenario, runner)) else { continue };
            let own: Vec<Parallel> = scenario.served().filter_map(|(_, pool)| pool.parallel).collect();
            let chosen = layouts.chosen.entry(values_without(axes, setting, Axis::is_traffic)).or_default();
            if devices(&own) > devices(chosen) {
                *chosen = own;
            }
        }
        layouts
    }

    /// Fills in the open layouts of the scenario at a setting.
    pub(super) fn apply(&self, mut scenario: Scenario, setting: &Overrides) -> Scenario {
        if let Some(chosen) = self.chosen.get(&values_without(self.axes, setting, Axis::is_traffic)) {
            for ((_, pool), &layout) in scenario.served_mut().zip(chosen) {
                pool.parallel.get_or_insert(layout);
            }
        }
        scenario
    }
}

fn values_without(axes: &[Axis], setting: &Overrides, is_left_out: fn(&Axis) -> bool) -> Vec<Value> {
    axes.iter().filter(|axis| !is_left_out(axis)).map(|axis| setting[&axis.key].clone()).collect()
}

fn devices(layouts: &[Parallel]) -> u32 {
    layouts.iter().map(|layout| layout.devices()).sum()
}
