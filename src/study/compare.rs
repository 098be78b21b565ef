//! Designs on identical traffic: which wins, by how much, why, and where that flips.

mod designs;
mod findings;
mod ranking;

use serde::Serialize;

use self::designs::Designs;
pub use self::findings::{Budget, Finding, Leader, Unfairness};
pub use self::ranking::{Advantage, Margin, Merit, Verdict};
use super::run::Study;
use super::sweep::Sweep;
use crate::error::{Result, bail};
use crate::metrics::Summary;
use crate::scenario::Source;

/// The result of `compare`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The designs at the stated settings.
    #[serde(flatten)]
    pub stated: Sweep,
    /// The same designs at other loads, if nothing was swept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub across_load: Option<Sweep>,
    /// The verdict at the scenario's own setting, then how it changes with the setting.
    pub answer: Vec<Finding>,
    /// The verdict at each setting at which some design runs.
    pub verdicts: Vec<Verdict>,
    /// Reasons to doubt that the comparison is fair.
    pub warnings: Vec<Unfairness>,
    /// Each design's name, and the position of its point that the answer is about.
    #[serde(skip)]
    featured: Vec<(String, usize)>,
}

impl Comparison {
    /// Each design that runs, with its result at the setting that the answer is about.
    pub fn featured(&self) -> impl Iterator<Item = (String, &Summary)> {
        let result =
            |(name, index): &(String, usize)| Some((name.clone(), self.stated.points[*index].result.as_ref()?));
        self.featured.iter().filter_map(result)
    }
}

/// Runs the variants of one scenario, or several scenarios, on the first one's traffic.
pub fn compare(sources: &[Source], study: Study<'_>) -> Result<Comparison> {
    let Some(first) = sources.first() else { bail!("there are no scenarios to compare") };
    let (runner, grid) = (study.runner(), first.grid()?);
    let (designs, mut warnings) = Designs::of(sources)?;
    let settings = grid.settings()?;
    let stated = designs.at_settings(grid.axes(), &settings, &runner)?;
    let across_load = if stated.axes.is_empty() { designs.across_load(&runner)? } else { None };

    let names = designs.names();
    let curves = across_load.as_ref().unwrap_or(&stated);
    let verdicts: Vec<Verdict> = ranking::verdicts(curves, &names).into_iter().flatten().collect();
    let own_setting = settings.iter().position(|setting| first.states(setting)).unwrap_or(settings.len() / 2);
    let headline = ranking::verdicts(&stated, &names).swap_remove(own_setting);
    let mut answer = vec![headline.map_or(Finding::NoDesignRuns, Finding::Verdict)];
    answer.extend(findings::leaders(&verdicts));
    answer.extend(findings::highest_loads(curves));
    warnings.extend(findings::unequal_budgets(&stated));
    let featured = names.into_iter().zip((own_setting..).step_by(settings.len())).collect();
    Ok(Comparison { stated, across_load, answer, verdicts, warnings, featured })
}
