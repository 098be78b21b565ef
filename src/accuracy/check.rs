//! A limit on a validation's error, as a check that passes or fails.

use std::str::FromStr;

use super::validate::Validation;
use crate::error::{At, Error, Result, bail};
use crate::formats::Metric;
use crate::input::typed;
use crate::units::Share;

/// The most that one metric's median absolute error may be. It is written as `tpot_mean_ms=12%`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ErrorLimit {
    metric: Metric,
    most: Share,
}

/// Why a validation does not pass its limits.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum FailedCheck {
    /// So many of the `points` were `skipped`, and nothing is known of their error.
    Skipped { skipped: usize, points: usize },
    /// The median `error` of a metric is above the `most` that it may be.
    AboveLimit { metric: Metric, error: f64, most: Share },
}

impl FromStr for ErrorLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, most)) = text.split_once('=') else {
            bail!("`{text}` is not METRIC=SHARE, as in `tpot_mean_ms=12%`")
        };
        Ok(Self { metric: typed(&name.trim().into())?, most: most.parse().at(name)? })
    }
}

impl ErrorLimit {
    /// What keeps a validation from passing these limits. It is an error to limit a metric that no point measured.
    pub fn check(limits: &[Self], validation: &Validation) -> Result<Vec<FailedCheck>> {
        let all = &validation.summary.all;
        let mut failures = Vec::new();
        if all.skipped > 0 && !limits.is_empty() {
            failures.push(FailedCheck::Skipped { skipped: all.skipped, points: all.points });
        }
        for &Self { metric, most } in limits {
            match all.typical(&[metric]) {
                Some(error) if error <= most.0 => {}
                Some(error) => failures.push(FailedCheck::AboveLimit { metric, error, most }),
                None if all.skipped > 0 => {}
                None => bail!("no point has a measured and a predicted `{}`", metric.name()),
            }
        }
        Ok(failures)
    }
}
