//! What had to be assumed about a measured point, or was found wrong with it.

use super::metric::Metric;

/// A reason to doubt one measured point.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Doubt {
    /// So many requests failed or were cancelled, and the load that they caused is not known.
    FailedRequests { count: f64 },
    /// Of the responses that the file counts as `completed`, some are `empty`. They are left out of the figures.
    EmptyResponses { empty: usize, completed: usize },
    /// Only the mean lengths of a data set are saved, so a lognormal spread is assumed.
    LengthSpreadAssumed,
    /// The data set is not saved, but the mean lengths are ShareGPT's, so a lognormal spread is assumed.
    ShareGptAssumed,
    /// The lengths varied, and the file does not say how, so each is taken to be the mean.
    LengthSpreadUnknown,
    /// The prompts shared prefixes, and the file does not say how long they were.
    PrefixUnknown,
    /// The load is not recorded, so a closed loop of the peak concurrency is assumed.
    ClosedLoopAssumed,
    /// The load is not recorded, so the scenario's is used.
    LoadFromScenario,
    /// The client left out a warm-up or a cool-down, for which the steady part of the simulated run stands.
    SteadyPartAssumed,
    /// The file records this setting, which the simulation goes without.
    NotSimulated { setting: &'static str },
    /// The server accepted so many tokens a step, by a method that neither the file nor the scenario names.
    SpeculationAssumed { accepted_length: f64 },
    /// The server `reported` another value for a key than the scenario `stated`, which is the one that is used.
    ScenarioDiffers { key: &'static str, stated: String, reported: String },
    /// A scenario was given, but a table's row is its own.
    ScenarioNotUsed,
    /// The table has columns of these names, whose meaning is not known.
    UnreadColumns { names: Vec<String> },
    /// A name was `written` that has to be interpreted, and is taken to mean this one of ours.
    ReadAs { written: String, meaning: String },
    /// A cell of this `column` has no effect, since the row lacks what it `needs`.
    UnusedCell { column: String, needs: &'static str },
    /// A figure is not a number above zero in a known unit, so no error can be taken against it.
    FigureLeftOut { metric: Metric },
    /// This version has no release number, so the profile of the `engine` is the default one.
    VersionUnknown { version: String, engine: String },
    /// A row counts its `devices` without their whole layout, which is taken to be this one.
    LayoutAssumed { devices: f64, replicas: f64, tp: f64 },
    /// A row's count of devices is not that of its layout, which is the one that is simulated.
    DevicesDiffer { stated: f64, simulated: f64 },
    /// So many of a log's rows are not requests that can be replayed.
    RowsLeftOut { count: u64, first_line: u64 },
    /// So many of a log's requests have no latency. They are replayed, and are not in the measured figures.
    Unmeasured { count: u64 },
    /// Of the requests that were `offered` in the simulation, so many were refused, and are not in its figures.
    Unserved { count: u64, offered: u64 },
}
