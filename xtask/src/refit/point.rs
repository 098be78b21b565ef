//! A serving point, with the groups that weights and folds go by.

use tokencast::internals::{Predictor, Target};
use tokencast::profile::{Kind, Library};
use tokencast::scenario::Scenario;
use tokencast::study::{Compared, Measurement};
use tokencast::{Result, Source};

/// Longer points are validated but not fitted to; they would take most of the time.
const MOST_REQUESTS: u64 = 11_000;

/// The names are empty for a point that has no valid scenario.
pub(super) struct Point<'a> {
    measurement: &'a Measurement,
    source: Result<Source>,
    pub targets: Vec<Target>,
    pub architecture: String,
    pub software: String,
    /// Checkpoints of one size are one model.
    pub model: String,
    /// Its model on its hardware under its engine.
    pub deployment: String,
    /// It can be simulated, and quickly enough for the fit.
    pub is_fittable: bool,
}

impl<'a> Point<'a> {
    pub(super) fn new(measurement: &'a Measurement, predictor: &Predictor<'_>) -> Self {
        let mut point = Self {
            measurement,
            source: predictor.source(measurement),
            targets: Target::all(&measurement.measured),
            architecture: String::new(),
            software: String::new(),
            model: String::new(),
            deployment: String::new(),
            is_fittable: false,
        };
        let Ok(scenario) = point.scenario(Library::built_in()) else { return point };
        if let Some((_, pool)) = scenario.served().last() {
            point.architecture.clone_from(&pool.hardware.architecture);
            point.software.clone_from(&pool.engine.software);
            point.model = format!("{:.0}", pool.model.total_params() / 1e9);
            point.deployment = format!("{} {} {}", point.model, pool.hardware.name, point.software);
        }
        let is_short = scenario.workload.requests.unwrap_or(0) <= MOST_REQUESTS;
        point.is_fittable = is_short && predictor.predict(scenario).is_ok();
        point
    }

    /// Whether its prediction depends on this profile's constants.
    pub(super) fn uses(&self, kind: Kind, profile: &str) -> bool {
        match kind {
            Kind::Architecture => self.architecture == profile,
            Kind::Software => self.software == profile,
            _ => false,
        }
    }

    fn scenario(&self, library: &Library) -> Result<Scenario> {
        self.source.as_ref().map_err(Clone::clone)?.resolve_with(library)
    }

    /// One for each target.
    pub(super) fn residuals(&self, library: &Library, predictor: &Predictor<'_>) -> Vec<f64> {
        let predicted = self.scenario(library).and_then(|scenario| predictor.predict(scenario)).ok();
        self.targets.iter().map(|target| target.residual(predicted.as_ref())).collect()
    }

    pub(super) fn compare(&self, library: &Library, predictor: &Predictor<'_>) -> Compared {
        predictor.compare(self.measurement, self.scenario(library))
    }
}
