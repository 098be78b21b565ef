//! What `xtask` needs beyond the public API. It is behind the feature `internals`, and may change in any release.

use serde_json::Value;

pub use crate::accuracy::fit::{Fit, Loss, Model, Weight};
pub use crate::accuracy::residuals::Target;
use crate::accuracy::{self, Compared, Measurement, Validation};
use crate::context::{Context, Progress};
pub use crate::cost::{AttentionRates, AttentionShard, Cost, Device, DeviceGroup, ExpertShard};
pub use crate::deployment::BatchShape;
use crate::error::Result;
use crate::formats::Metrics;
use crate::input::{document, typed};
pub use crate::metrics::trust::{ClassError, LEAST_POINTS, Record};
use crate::profile::{Hardware, Kernels, Kind, Library};
use crate::scenario::{Scenario, Source};

/// Simulates measured points as `validate` does, but with any library of profiles.
pub struct Predictor<'a>(Context<'a>);

impl<'a> Predictor<'a> {
    pub fn new(progress: &'a dyn Progress) -> Self {
        Self(Context::new(progress))
    }

    /// Maps over `items` in parallel, one step of progress each, and keeps their order.
    pub fn each<'t, T: Sync, U: Send>(&self, items: &'t [T], work: impl Fn(&'t T) -> U + Sync) -> Vec<U> {
        self.0.each(items, work)
    }

    /// A point's scenario, with the limits that it leaves unstated raised to fit its load.
    pub fn source(&self, point: &Measurement) -> Result<Source> {
        Ok(Source::from(&accuracy::scenario_of(point, &self.0)?))
    }

    pub fn predict(&self, scenario: Scenario) -> Result<Metrics> {
        Ok(accuracy::predict(scenario, None, &self.0)?.metrics)
    }

    pub fn compare(&self, point: &Measurement, scenario: Result<Scenario>) -> Compared {
        accuracy::compare(point, scenario, &self.0)
    }
}

pub fn validation(points: Vec<Compared>) -> Validation {
    Validation::new(points)
}

/// A built-in device.
pub fn hardware(name: &str) -> Result<Hardware> {
    typed(&Library::built_in().hardware(&name.into())?)
}

/// An architecture's profile with all that it inherits, as a document.
pub fn architecture(library: &Library, name: &str) -> Result<Value> {
    library.inherit(Kind::Architecture, &name.into())
}

pub fn kernels(architecture: &Value) -> Result<Kernels> {
    typed(architecture)
}

/// One profile's own file, without what it inherits.
pub fn profile(library: &Library, kind: Kind, name: &str) -> Result<Value> {
    library.file(kind, name).cloned()
}

pub fn replace_profile(library: &mut Library, kind: Kind, name: &str, profile: Value) {
    library.replace(kind, name, profile);
}

/// Replaces the value at a dotted path of a profile.
pub fn set(profile: &mut Value, path: &str, value: Value) -> Result<()> {
    document::set(profile, path, value)
}

/// Rounds to a number of significant digits.
pub fn significant(value: f64, digits: usize) -> f64 {
    crate::units::significant(value, digits)
}

/// A hash that is the same in every release.
pub fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0, |hash, byte| crate::random::combine(hash, byte.into()))
}
