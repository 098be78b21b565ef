//! The one error type: what is wrong, and where. `report` puts each cause into words.

mod infeasible;
mod problem;

use std::fmt::Display;
use std::ops::RangeInclusive;

pub use infeasible::{Indivisible, Infeasible, MemoryShortfall};
pub use problem::Problem;

/// A result whose failure is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a scenario gave no result.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// A file, key or value is wrong.
    Input(Box<Located<Problem>>),
    /// The input is well formed, but the deployment cannot run.
    Infeasible(Box<Located<Infeasible>>),
    /// The caller asked the work to stop.
    Cancelled,
}

/// A cause, and where in the user's input it lies.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Located<Cause> {
    /// Files, lines and keys, from the outermost in.
    pub place: Vec<String>,
    /// What is wrong there.
    pub cause: Cause,
}

impl std::error::Error for Error {}

impl From<Problem> for Error {
    fn from(cause: Problem) -> Self {
        Self::Input(Box::new(Located { place: Vec::new(), cause }))
    }
}

impl From<Infeasible> for Error {
    fn from(cause: Infeasible) -> Self {
        Self::Infeasible(Box::new(Located { place: Vec::new(), cause }))
    }
}

impl Error {
    /// Bad input that no [`Problem`] describes better than this sentence.
    pub(crate) fn invalid(explanation: impl Display) -> Self {
        Problem::Invalid(explanation.to_string()).into()
    }

    /// Puts a file, line or key in front of the places that it already has.
    #[must_use]
    pub fn at(mut self, place: impl Display) -> Self {
        match &mut self {
            Self::Input(located) => located.place.insert(0, place.to_string()),
            Self::Infeasible(located) => located.place.insert(0, place.to_string()),
            Self::Cancelled => {}
        }
        self
    }
}

/// Turns any failure into an [`Error`] that names its place.
pub(crate) trait At<T> {
    fn at(self, place: impl Display) -> Result<T>;
}

impl<T, E: Display + 'static> At<T> for std::result::Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        self.map_err(|error| match (&error as &dyn std::any::Any).downcast_ref::<Error>() {
            Some(ours) => ours.clone().at(place),
            None => Error::invalid(error).at(place),
        })
    }
}

/// Returns an input error.
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::error::Error::invalid(format_args!($($message)*))) };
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
pub(crate) fn within<T: PartialOrd + Display>(key: &str, value: T, range: RangeInclusive<T>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let [value, least, most] = [&value, range.start(), range.end()].map(T::to_string);
    Err(Error::from(Problem::OutOfRange { value, least, most }).at(key))
}

/// The error for a name that is not among `known`. `kind` says what was looked for, such as `pool`.
pub(crate) fn unknown<S: AsRef<str>>(kind: impl Display, name: &str, known: impl IntoIterator<Item = S>) -> Error {
    let known = known.into_iter().map(|known| known.as_ref().to_owned()).collect();
    Problem::UnknownName { kind: kind.to_string(), name: name.to_owned(), known }.into()
}

/// The candidate that `name` is most likely a misspelling of, if any is near enough.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const NEAR_ENOUGH: f64 = 0.82;
    let name = name.to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&name, &candidate.to_lowercase());
    let best = candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) > NEAR_ENOUGH).then_some(best)
}
