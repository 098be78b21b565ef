//! The findings of `capacity`, `compare` and `plan` in words.

use std::fmt::{self, Display, Formatter};

use crate::metrics::Phase;
use crate::study::{
    Advantage, Breach, Budget, Ceiling, Failure, Finding, Leader, LoadUnit, Margin, Merit, NoDesign, Premise,
    Rejection, Shortage, TotalLoad, Unfairness, Unreachable, Verdict,
};
use crate::units::{figure, percent};

/// A sentence lists at most this many changes of the lead, and this many budgets.
const MOST_LEADERS: usize = 4;
const MOST_BUDGETS: usize = 6;

fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join("; ")
}

impl Display for LoadUnit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Requests => "requests/s",
            Self::Sessions => "sessions/s",
            Self::Clients => "concurrent users",
        })
    }
}

impl Display for TotalLoad {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", figure(self.amount), self.unit)
    }
}

impl Display for Shortage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::KvRoom(pool) => write!(f, "{pool} is short of KV room"),
            Self::BatchPlaces(pool) => write!(f, "{pool} is short of places in the batch"),
            Self::Bottleneck(place) => write!(f, "the bottleneck is {place}"),
        }
    }
}

impl Display for Breach {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let requests = |share: &f64, tenant: &Option<String>| match tenant {
            Some(tenant) => format!("{} of requests of {tenant}", percent(*share)),
            None => format!("{} of requests", percent(*share)),
        };
        let because =
            |shortage: &Option<Shortage>| shortage.as_ref().map(|what| format!("; {what}")).unwrap_or_default();
        match self {
            Self::Unserved { tenant, share, reason } => {
                write!(f, "{} are not served: {}", requests(share, tenant), joined(reason))
            }
            Self::TooSlow { tenant, share, limit, shortage } => {
                let limit = limit.to_string().to_uppercase();
                write!(f, "{} miss the {limit} limit{}", requests(share, tenant), because(shortage))
            }
            Self::Saturated { shortage } => write!(f, "more load only waits, or is refused{}", because(shortage)),
            Self::QueueGrows { shortage } => write!(f, "the queue keeps growing{}", because(shortage)),
            Self::InDoubt { tenant, share, allowed, .. } => {
                let (missing, allowed) = (requests(share, tenant), percent(*allowed));
                write!(f, "{missing} miss the SLO, too near the {allowed} that it allows to be sure")
            }
            Self::NoHeadroom { headroom, shortage } => {
                write!(f, "{} more load would overload it{}", percent(*headroom), because(shortage))
            }
        }
    }
}

impl Display for Ceiling {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Breach(load, breach) => write!(f, "At {load}, {breach}."),
            Self::Unbounded(load) => write!(f, "At {load}, the queue grows without bound."),
            Self::NotFound => f.write_str("No limit was found, so it may hold more."),
        }
    }
}

impl Display for Merit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TokensPerDollar => "tokens per dollar",
            Self::Goodput => "goodput",
            Self::Throughput => "throughput",
            Self::Speed => "speed",
        })
    }
}

fn claim(Margin { runner_up, advantage, .. }: &Margin) -> String {
    match *advantage {
        Advantage::MeetsSlo { ours, theirs } => {
            format!(
                "it keeps {} of requests within the SLO, against {} for {runner_up}",
                percent(ours),
                percent(theirs)
            )
        }
        Advantage::ServesMore { ours, theirs } => {
            format!("it serves {} of requests, against {} for {runner_up}", percent(ours), percent(theirs))
        }
        Advantage::KeepsUp => format!("it keeps up, while {runner_up} is overloaded"),
        Advantage::Faster { ours, theirs, ratio } => {
            format!("its mean latency is {ours}, {} below {runner_up}'s {theirs}", percent(1.0 - 1.0 / ratio.max(1.0)))
        }
        Advantage::More { merit, ratio } if ratio > 100.0 => format!("{runner_up} has next to no {merit}"),
        Advantage::More { merit, ratio } => format!("it has {} times the {merit} of {runner_up}", figure(ratio)),
    }
}

fn spent_in(phase: Phase) -> &'static str {
    match phase {
        Phase::Network => "on the network",
        Phase::Gateway => "in front of the engine",
        Phase::Retries => "on failed attempts",
        Phase::Queue => "in the queue",
        Phase::Prefill => "in prefill",
        Phase::Transfer => "moving KV",
        Phase::DecodeQueue => "waiting for the decode pool",
        Phase::Decode => "in decode steps",
        Phase::Stalls => "stalled behind other requests' prompts",
    }
}

impl Display for Verdict {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let best = &self.best;
        if !self.at.is_empty() {
            write!(f, "At {}: ", self.at)?;
        }
        let Some(margin) = &self.margin else { return write!(f, "only {best} can run.") };
        if self.is_decisive() {
            write!(f, "{best} wins: {}", claim(margin))?;
            if let Some((phase, saved)) = margin.saving {
                write!(f, ", mostly because a request spends {saved} less {}", spent_in(phase))?;
            }
            return f.write_str(".");
        }
        let doubt = if margin.model_error >= margin.sampling_noise { "the model's error" } else { "sampling noise" };
        let size = percent(margin.model_error.max(margin.sampling_noise));
        write!(f, "too close to call. {best} leads, as {}, but that is within {doubt} of {size}.", claim(margin))
    }
}

impl Display for Leader {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.to {
            Some(to) => write!(f, "{} leads from {} to {to}", self.design, self.from)?,
            None => write!(f, "{} leads at {}", self.design, self.from)?,
        }
        if self.decisive { Ok(()) } else { f.write_str(" (too close to call)") }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDesignRuns => f.write_str("No design can run."),
            Self::Verdict(verdict) => verdict.fmt(f),
            Self::Leaders(leaders) => match leaders.len() {
                1 => write!(f, "The lead never flips: {}.", leaders[0]),
                ..=MOST_LEADERS => write!(f, "The lead flips: {}.", joined(leaders)),
                count => write!(f, "The lead changes hands {} times; see the table.", count - 1),
            },
            Self::HighestLoads(loads) => {
                let highest = |(series, load): &(String, Option<String>)| match load {
                    Some(load) => format!("{series} up to {load}"),
                    None => format!("{series} never"),
                };
                write!(f, "Within the SLO, of the loads tried: {}.", joined(loads.iter().map(highest)))
            }
        }
    }
}

impl Display for Budget {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let price = self.usd_per_hour.map_or_else(|| "no known price".to_owned(), |usd| format!("${}/h", figure(usd)));
        write!(f, "{} has {} devices at {price}", self.design, figure(self.devices.into()))
    }
}

impl Display for Unfairness {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::TrafficReplaced { scenario, section, by } => {
                write!(f, "{scenario} has its own `{section}`; that of {by} is used for all.")
            }
            Self::TrafficDiffers { variant, key } => write!(f, "The traffic is not identical: `{variant}` sets {key}."),
            Self::UnequalBudgets(budgets) => {
                write!(f, "The budgets are unequal: {}.", joined(budgets.iter().take(MOST_BUDGETS)))
            }
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Breach(breach) => breach.fmt(f),
            Self::Error(error) => error.fmt(f),
        }
    }
}

impl Display for Unreachable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (what, limit) = match self {
            Self::FirstToken { takes, limit } => (format!("one prompt alone takes {takes} to prefill"), limit),
            Self::EachToken { takes, limit } => (format!("one request alone takes {takes} a token"), limit),
        };
        write!(f, "{what}, above the limit of {limit}, so more replicas cannot help")
    }
}

impl Display for Rejection {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable(cause) => cause.fmt(f),
            Self::CannotRun(error) => error.fmt(f),
            Self::OverBudget => f.write_str("it needs more than the budget allows"),
            Self::FailsAtMost(replicas, failure) => write!(f, "with {replicas} replicas, {failure}"),
            Self::FailsWithIdleReplicas(failure) => write!(f, "even with idle replicas, {failure}"),
            Self::FailsAtAnyLoad(breach) => write!(f, "even when idle, {breach}"),
            Self::TooExpensive => f.write_str("it would cost far more than the best, or pass the budget"),
            Self::NotConfirmed => {
                f.write_str("it does not hold in the long run, and the budget allows no more replicas")
            }
        }
    }
}

impl Display for NoDesign {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissesSlo { nearest, reason } => {
                write!(f, "No design meets the SLO. The nearest is {nearest}: {reason}.")
            }
            Self::OverBudget => f.write_str("No design fits the budget."),
        }
    }
}

impl Display for Premise {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnlyPool(pool) => {
                write!(f, "Only the pool `{pool}` is planned, and the others stay as they are; `plan.pool` chooses.")
            }
            Self::FixedFleet => {
                f.write_str("The plan is a fixed fleet for the peak, without the scenario's autoscaling.")
            }
            Self::ComputedKvPool => {
                f.write_str("`kv_tokens` belongs to one layout, so each design's KV pool is computed instead.")
            }
        }
    }
}
