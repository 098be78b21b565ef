//! Errors in words.

use std::fmt::{self, Display, Formatter};

use crate::error::{Error, Indivisible, Infeasible, Located, MemoryShortfall, Problem, nearest};
use crate::units::figure;

impl Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(located) => located.fmt(f),
            Self::Infeasible(located) => located.fmt(f),
            Self::Cancelled => f.write_str("cancelled"),
        }
    }
}

impl<Cause: Display> Display for Located<Cause> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for place in &self.place {
            write!(f, "{place}: ")?;
        }
        self.cause.fmt(f)
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey { key, known } => write!(f, "unknown key `{key}`; {}", suggestion(key, known)),
            Self::UnknownChoice { choice, known } => {
                write!(f, "unknown choice `{choice}`; {}", suggestion(choice, known))
            }
            Self::UnknownName { kind, name, known } => {
                write!(f, "there is no {kind} `{name}`; {}", suggestion(name, known))
            }
            Self::MissingKey { key } => write!(f, "missing key `{key}`"),
            Self::WrongType { found, expected } => write!(f, "found {found}, expected {}", without_jargon(expected)),
            Self::OutOfRange { value, least, most } => write!(f, "{value} is out of range; give {least} to {most}"),
            Self::Invalid(explanation) => f.write_str(explanation),
        }
    }
}

/// The nearest of the known names, or else all of them.
fn suggestion(name: &str, known: &[impl AsRef<str>]) -> String {
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("choose from: {}", known.join(", ")),
    }
}

/// What serde expected, without Rust's names for types.
fn without_jargon(expected: &str) -> &str {
    match expected {
        "u8" => "a whole number from 0 to 255",
        "u32" => "a whole number from 0 to 4,294,967,295, with no separators",
        "u64" | "usize" => "a whole number from 0 up, with no separators",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        _ if expected.starts_with("struct ") => "a section of keys and values",
        _ => expected,
    }
}

impl Display for Infeasible {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Indivisible { model, cause } => indivisible(f, model, *cause),
            Self::OutOfMemory { deployment, shortfall } => write!(f, "{deployment} does not fit: {shortfall}"),
            Self::HostCacheTooLarge { deployment, host_memory, host_cache } => write!(
                f,
                "{deployment} has {host_memory} of host memory, too little for a `host_cache` of {host_cache}; lower \
                 it, or raise the hardware's `host.memory`"
            ),
            Self::KvPoolTooSmall => f.write_str("the KV pool is too small for a long request"),
            Self::OtherLayoutWorks { cause, tp, pp: 1 } => {
                write!(f, "{cause}. This would work: `parallel: {{tp: {tp}}}`")
            }
            Self::OtherLayoutWorks { cause, tp, pp } => {
                write!(f, "{cause}. This would work: `parallel: {{tp: {tp}, pp: {pp}}}`")
            }
            Self::NoLayoutWorks { largest: Some(cause) } => {
                write!(f, "no layout works; the largest was tried: {cause}")
            }
            Self::NoLayoutWorks { largest: None } => f.write_str("no layout divides the model"),
            Self::RunTooLong { limit } => {
                write!(f, "the run would last longer than the limit of {limit}; send fewer requests")
            }
            Self::TooManyInFlight { limit } => write!(
                f,
                "the cluster is so overloaded that more than the limit of {} requests wait; lower the load",
                figure(*limit as f64)
            ),
            Self::MostlyUnserved { reason } => write!(f, "most requests are not served: {reason}"),
        }
    }
}

fn indivisible(f: &mut Formatter<'_>, model: &str, cause: Indivisible) -> fmt::Result {
    match cause {
        Indivisible::MoreStagesThanLayers { pp, layers } => {
            write!(f, "pp {pp} is more than the {layers} layers of {model}")
        }
        Indivisible::MoreGroupsThanExperts { ep, experts } => {
            write!(f, "ep {ep} is more than the {experts} experts of {model}")
        }
        Indivisible::ExpertGroups { ep, tp } => {
            write!(f, "ep {ep} does not divide tp {tp}; the experts are spread over the tp devices")
        }
        Indivisible::AttentionHeads { tp, heads } => {
            write!(f, "tp {tp} does not divide the {heads} attention heads of {model}")
        }
        Indivisible::KvHeads { tp, kv_heads } => {
            write!(f, "tp {tp} is neither a divisor nor a multiple of the {kv_heads} KV heads of {model}")
        }
    }
}

impl Display for MemoryShortfall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { device, usable, weights, working, kv, longest_request } = self;
        let left = if kv.0 > 0.0 { kv.to_string() } else { "nothing".to_owned() };
        write!(
            f,
            "of each device's {device} the engine may use {usable}, and needs {weights} for weights and {working} of \
             working memory, so {left} is left for KV"
        )?;
        if let Some((tokens, needed)) = longest_request {
            write!(f, ", where one request of {} tokens needs {needed}", figure((*tokens).into()))?;
        }
        Ok(())
    }
}
