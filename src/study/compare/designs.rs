//! The designs of a comparison, and running each of them on the same requests.

use super::findings::Unfairness;
use crate::deployment::{ResolvedScenario, RunLength};
use crate::error::{Result, ensure};
use crate::scenario::{Axis, Overrides, Point, Scenario, Source};
use crate::study::layouts::{SharedLayouts, with_own_layouts};
use crate::study::load::LoadControl;
use crate::study::points::{Job, run_points};
use crate::study::run::Runner;
use crate::study::sweep::Sweep;

/// Without a sweep, designs are also run at these multiples of the stated load.
const LOAD_FACTORS: [f64; 7] = [0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0];

struct Design {
    name: String,
    source: Source,
    overrides: Overrides,
}

impl Design {
    fn point(&self, setting: &Overrides) -> Point {
        Point { variant: Some(self.name.clone()), set: self.overrides.clone() }.and(setting)
    }

    fn scenario(&self, setting: &Overrides) -> Result<Scenario> {
        self.source.at(&self.point(setting))?.resolve()
    }
}

pub(super) struct Designs<'a> {
    /// The scenario whose traffic all designs get.
    first: &'a Source,
    all: Vec<Design>,
}

impl<'a> Designs<'a> {
    /// Every variant of every scenario, under names that differ.
    pub(super) fn of(sources: &'a [Source]) -> Result<(Self, Vec<Unfairness>)> {
        let (first, mut all, mut warnings) = (&sources[0], Vec::<Design>::new(), Vec::new());
        for source in sources {
            let (source, replaced) = source.with_traffic_of(first)?;
            for section in replaced {
                warnings.push(Unfairness::TrafficReplaced { scenario: source.name(), section, by: first.name() });
            }
            let mut variants = source.grid()?.variants();
            // A lone variant is compared with the scenario as it stands.
            if sources.len() == 1 && variants.len() == 1 && !variants[0].set.is_empty() {
                variants.insert(0, Point { variant: Some("base".to_owned()), set: Overrides::new() });
            }
            for point in variants {
                if let (Some(variant), Some(key)) = (&point.variant, point.traffic_key()) {
                    warnings.push(Unfairness::TrafficDiffers { variant: variant.clone(), key: key.clone() });
                }
                let mut name = match point.variant {
                    Some(variant) if sources.len() > 1 => format!("{}: {variant}", source.name()),
                    Some(variant) => variant,
                    None => source.name(),
                };
                if all.iter().any(|other| other.name == name) {
                    name = format!("{name} ({})", all.len() + 1);
                }
                all.push(Design { name, source: source.clone(), overrides: point.set });
            }
        }
        ensure!(all.len() > 1, "there is only one design; give several scenario files, or a `variants` section");
        Ok((Self { first, all }, warnings))
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.all.iter().map(|design| design.name.clone()).collect()
    }

    pub(super) fn at_settings(&self, axes: Vec<Axis>, settings: &[Overrides], runner: &Runner<'_>) -> Result<Sweep> {
        let layouts_of =
            |design: &Design| SharedLayouts::new(&axes, settings, |setting| design.scenario(setting), runner);
        let layouts: Vec<SharedLayouts<'_>> = self.all.iter().map(layouts_of).collect();
        self.run(axes.clone(), settings, runner, |design, setting| {
            Ok(layouts[design].apply(self.all[design].scenario(&settings[setting])?, &settings[setting]))
        })
    }

    /// The designs at multiples of their load. Those that set different loads are compared only as they stand.
    pub(super) fn across_load(&self, runner: &Runner<'_>) -> Result<Option<Sweep>> {
        let mut designs = Vec::new();
        for design in &self.all {
            let scenario = design.scenario(&Overrides::new())?;
            // A design that cannot run says why at each load.
            let scenario = with_own_layouts(scenario.clone(), runner).unwrap_or(scenario);
            designs.push((LoadControl::of(&scenario, &runner.context)?, scenario));
        }
        let (first, _) = &designs[0];
        if designs.iter().any(|(control, _)| control.stated() != first.stated()) {
            return Ok(None);
        }
        let mut loads = LOAD_FACTORS.map(|factor| first.stated().times(factor)).to_vec();
        loads.dedup_by_key(|load| first.as_overrides(*load));
        let settings: Vec<Overrides> = loads.iter().map(|&load| first.as_overrides(load)).collect();
        let scenario = |design: usize, setting: usize| {
            let (control, scenario) = &designs[design];
            Ok(control.apply(scenario, loads[setting]))
        };
        self.run(vec![first.axis(&loads)], &settings, runner, scenario).map(Some)
    }

    /// Runs each design at each setting. `scenario` takes their positions.
    fn run(
        &self,
        axes: Vec<Axis>,
        settings: &[Overrides],
        runner: &Runner<'_>,
        scenario: impl Fn(usize, usize) -> Result<Scenario> + Sync,
    ) -> Result<Sweep> {
        let each = settings.len();
        let jobs =
            Job::numbered(self.all.iter().flat_map(|design| settings.iter().map(|setting| design.point(setting))));
        let resolved = runner.context.each(&jobs, |job| runner.resolve(scenario(job.index / each, job.index % each)?));
        let points = run_points(&jobs, &axes, &runner.context, |job| {
            let own = resolved[job.index].as_ref().map_err(Clone::clone)?;
            let rivals = resolved.iter().skip(job.index % each).step_by(each).flatten();
            match longest_default_length(own, rivals) {
                Some(length) => runner.replicated(&own.with_length(length)),
                None => runner.replicated(own),
            }
        })?;
        Ok(Sweep::new(self.first, axes, points))
    }
}

/// A default length depends on the design. All take the longest, so that they serve the same requests.
fn longest_default_length<'r>(
    own: &ResolvedScenario,
    rivals: impl Iterator<Item = &'r ResolvedScenario>,
) -> Option<RunLength> {
    let counts_sessions = |resolved: &ResolvedScenario| resolved.tenants()[0].workload.session.is_some();
    let mut longest = own.default_length()?;
    for rival in rivals {
        longest = match (longest, rival.default_length()) {
            (RunLength::Duration(ours), Some(RunLength::Duration(theirs))) => RunLength::Duration(ours.max(theirs)),
            (RunLength::Count(ours), Some(RunLength::Count(theirs)))
                if counts_sessions(own) == counts_sessions(rival) =>
            {
                RunLength::Count(ours.max(theirs))
            }
            _ => longest,
        };
    }
    Some(longest)
}
