//! Sampling noise, from one scenario on several seeds.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::figure::Figure;
use crate::metrics::{Interval, Noise, Summary};

const WITH_INTERVALS: [Figure; 13] = [
    Figure::TtftMean,
    Figure::TtftP95,
    Figure::TtftP99,
    Figure::TpotMean,
    Figure::TpotP95,
    Figure::TpotP99,
    Figure::E2eMean,
    Figure::E2eP95,
    Figure::E2eP99,
    Figure::OutputTokenRate,
    Figure::Attainment,
    Figure::Goodput,
    Figure::UsdPerMillionOutputTokens,
];

/// Student's 95% interval of each figure's mean over two runs or more.
pub(super) fn of(runs: &[&Summary]) -> Noise {
    let count = runs.len() as f64;
    let student = StudentsT::new(0.0, 1.0, count - 1.0).expect("there are two runs or more");
    let spread = student.inverse_cdf(0.975) / count.sqrt();
    let interval = |figure: Figure| {
        let values: Vec<f64> = runs.iter().map(|run| figure.of(run)).collect::<Option<_>>()?;
        let (mean, half_width) = ((&values).mean(), spread * (&values).std_dev());
        Some((figure.to_string(), Interval { mean, low: (mean - half_width).max(0.0), high: mean + half_width }))
    };
    Noise {
        runs: runs.len() as u32,
        slo_met: runs.iter().map(|run| run.overall.slo.as_ref().map(|slo| u32::from(slo.met))).sum(),
        intervals: WITH_INTERVALS.into_iter().filter_map(interval).collect(),
    }
}
