//! In words: the reasons to doubt a validation or a calibration, and those why it fails a check.

use std::fmt::{self, Display, Formatter};

use crate::study::{Caveat, Doubt, FailedCheck, Latency};
use crate::units::{figure, percent};

const GIVE_SPREAD: &str = "run the client with `--save-detailed`, or `--set workload.output_tokens` and `input_tokens`";

pub(super) fn short_name(latency: Latency) -> &'static str {
    match latency {
        Latency::Ttft => "TTFT",
        Latency::Tpot => "TPOT",
        Latency::E2e => "E2E",
    }
}

impl Display for Doubt {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::FailedRequests { count } => {
                write!(f, "{count} requests failed or were cancelled; the load that they caused is not known")
            }
            Self::EmptyResponses { empty, completed } => write!(
                f,
                "{empty} of its {completed} completed responses are empty, and its saved means count their TTFT as 0; \
                 they are left out here"
            ),
            Self::LengthSpreadAssumed => {
                f.write_str("only the mean lengths of its data set are saved, so a lognormal spread is assumed")
            }
            Self::ClosedLoopAssumed => f.write_str(
                "a per-request export does not record its load, so a closed loop of its peak concurrency is assumed",
            ),
            Self::LoadFromScenario => f.write_str("it does not record its load, so the scenario's is used"),
            Self::LengthSpreadUnknown => write!(f,
                "its lengths varied, but their spread is not saved, \
                 so each is simulated at the mean; {GIVE_SPREAD}"
            ),
            Self::ShareGptAssumed => write!(
                f,
                "its mean lengths are ShareGPT's, but their spread is not saved, so a lognormal one is assumed; \
                 {GIVE_SPREAD}"
            ),
            Self::PrefixUnknown => f.write_str(
                "its prompts shared prefixes of a length that is not saved; give `workload.shared_prefix` in the scenario",
            ),
            Self::SteadyPartAssumed => {
                f.write_str("its figures leave out a warm-up or a cool-down, so the steady part of the run is compared")
            }
            Self::NotSimulated { setting } => write!(f, "its `{setting}` is not simulated"),
            Self::SpeculationAssumed { accepted_length } => write!(
                f,
                "the server speculated, at {} tokens a step, so `eagle` is assumed; give `speculation` in the scenario",
                figure(*accepted_length)
            ),
            Self::ScenarioDiffers { key, stated, reported } => {
                write!(f, "the server reported {reported} for `{key}`, but the scenario's {stated} is used")
            }
            Self::ScenarioNotUsed => f.write_str("a table's row states its own set-up, so `--scenario` is not used"),
            Self::UnreadColumns { names } => write!(f, "these columns are not read: `{}`", names.join("`, `")),
            Self::ReadAs { written, meaning } => write!(f, "`{written}` is read as `{meaning}`"),
            Self::UnusedCell { column, needs } => write!(f, "`{column}` is not used without `{needs}`"),
            Self::FigureLeftOut { metric } => {
                write!(f, "`{}` is left out, since it is not above 0 or its unit is not known", metric.name())
            }
            Self::VersionUnknown { version, engine } => {
                write!(f, "`{version}` has no release number, so the default profile of {engine} is used")
            }
            Self::LayoutAssumed { devices, replicas, tp } => {
                write!(f, "its {devices} devices are taken as `replicas` {replicas} and `tp` {tp}")
            }
            Self::DevicesDiffer { stated, simulated } => {
                write!(f, "it counts {stated} devices, but `replicas` x `tp` x `pp` are {simulated}, which are simulated")
            }
            Self::RowsLeftOut { count, first_line } => {
                write!(f, "rows without a usable time or length are left out: {count}, the first on line {first_line}")
            }
            Self::Unmeasured { count } => {
                write!(f, "requests that lack a latency are replayed, but are missing from the measured figures: {count}")
            }
            Self::Unserved { count, offered } => {
                write!(f, "{count} of {offered} simulated requests are not served, and are missing from the prediction")
            }
        }
    }
}

impl Display for Caveat {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const ADVICE: &str = "Check the model, the device count, the quantization and speculation.";
        match self {
            Self::Point { id, doubt } => write!(f, "{id}: {doubt}."),
            Self::Points { id, others, doubt } => write!(f, "{id} and {others} more: {doubt}."),
            Self::LeftOut { id, reason } => write!(f, "{id} is left out: {reason}."),
            Self::Contradiction { latency, error } => {
                let name = if *latency == Latency::E2e { "End-to-end latency" } else { short_name(*latency) };
                write!(f, "{name} is still {} off: the data contradicts the stated set-up. {ADVICE}", percent(*error))
            }
            Self::ImplausibleTpot { ratio } => {
                write!(f, "Measured TPOT is {} times what this set-up should give. {ADVICE}", figure(*ratio))
            }
            Self::FactorAtLimit { key, factor } => {
                write!(f, "{key} is held at {factor}, the limit of what is physically plausible.")
            }
            Self::SeveralSetups => {
                f.write_str("The points cover several models or devices, and one calibration has to serve them all.")
            }
        }
    }
}

impl Display for FailedCheck {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skipped { skipped, points } => {
                write!(
                    f,
                    "{skipped} of {points} points could not be simulated; correct or remove those under `skipped`"
                )
            }
            Self::AboveLimit { metric, error, most } => {
                write!(f, "the median error of {} is {:.1}%, above {most}", metric.name(), error * 100.0)
            }
        }
    }
}
