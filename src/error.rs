//! The one error type: what is wrong, and where.

use std::fmt::Display;

/// A result whose failure is an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a scenario gave no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A file, key or value is wrong.
    #[error("{0}")]
    Input(String),
    /// The input is well formed, but the deployment cannot run.
    #[error("{0}")]
    Infeasible(String),
}

impl Error {
    /// Puts a file, line or key in front of the message.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{place}: {message}")),
            Self::Infeasible(message) => Self::Infeasible(format!("{place}: {message}")),
        }
    }
}

/// Turns any failure into an [`Error`] that names its place.
pub(crate) trait Context<T> {
    fn at(self, place: impl Display) -> Result<T>;
}

impl<T, E: Display + 'static> Context<T> for std::result::Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        self.map_err(|error| match (&error as &dyn std::any::Any).downcast_ref::<Error>() {
            Some(ours) => ours.clone().at(place),
            None => Error::Input(error.to_string()).at(place),
        })
    }
}

/// Returns an input error.
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::error::Error::Input(format!($($message)*))) };
}

/// Returns an input error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::error::bail!($($message)*);
        }
    }};
}

pub(crate) use {bail, ensure};

/// Checks that the value at `key` lies in `range`.
pub(crate) fn within<T: PartialOrd + Display>(key: &str, value: T, range: std::ops::RangeInclusive<T>) -> Result<()> {
    ensure!(range.contains(&value), "{key}: {value} is out of range; give {} to {}", range.start(), range.end());
    Ok(())
}

/// Advice for a name that is not among `known`: the nearest one, or else the whole list.
pub(crate) fn suggest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known.into_iter().map(|known| known.as_ref().to_owned()).collect();
    let name = name.to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&name, &candidate.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(best) if likeness(best) > 0.82 => format!("did you mean `{best}`?"),
        Some(_) => format!("choose from: {}", known.join(", ")),
        None => "there are none".to_owned(),
    }
}
