//! Robust least squares for models that are slow to evaluate.
//!
//! The model is linearised by finite differences, and the linear problem is solved to the end by Levenberg-Marquardt.
//! Parameters and residuals are logarithms of ratios, and each parameter is held near 0 by a normal prior.

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{DMatrix, DVector, Dyn, Owned};

/// The finite difference. It is wide, because a simulation is not smooth in the small.
pub(super) const PROBE: f64 = 0.08;
/// No parameter moves further than this on one linearisation.
const STRIDE: f64 = 1.2;

/// How one residual counts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Weight {
    /// Its scale. The loss is Cauchy's, so a residual of many times this hardly pulls at all.
    pub sigma: f64,
    /// 0 leaves it out.
    pub share: f64,
}

impl Weight {
    /// The signed root of the loss, and its slope.
    fn apply(self, residual: f64) -> (f64, f64) {
        let z = residual / self.sigma;
        let shrink = if z.abs() < 1e-6 { 1.0 } else { (z * z).ln_1p().sqrt() / z.abs() };
        let scale = (2.0 * self.share).sqrt();
        (scale * z * shrink, scale / (self.sigma * z.mul_add(z, 1.0) * shrink))
    }
}

/// The model near one point.
#[derive(Debug, Clone)]
pub(super) struct Linear {
    pub at: Vec<f64>,
    pub residuals: Vec<f64>,
    /// One column for each parameter.
    pub columns: Vec<Vec<f64>>,
}

struct Surrogate<'a> {
    linear: &'a Linear,
    slopes: DMatrix<f64>,
    weights: &'a [Weight],
    priors: &'a [f64],
    now: DVector<f64>,
}

impl Surrogate<'_> {
    fn weighted(&self) -> Vec<(f64, f64)> {
        let moved = &self.slopes * (&self.now - DVector::from_column_slice(&self.linear.at));
        self.weights
            .iter()
            .zip(&self.linear.residuals)
            .zip(&moved)
            .map(|((weight, residual), moved)| weight.apply(residual + moved))
            .collect()
    }
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for Surrogate<'_> {
    type ParameterStorage = Owned<f64, Dyn>;
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;

    fn set_params(&mut self, parameters: &DVector<f64>) {
        self.now.copy_from(parameters);
    }

    fn params(&self) -> DVector<f64> {
        self.now.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        let priors = self.now.iter().zip(self.priors).map(|(value, sigma)| value / sigma);
        Some(DVector::from_vec(self.weighted().into_iter().map(|(value, _)| value).chain(priors).collect()))
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        let weighted = self.weighted();
        Some(DMatrix::from_fn(weighted.len() + self.priors.len(), self.priors.len(), |row, column| {
            match weighted.get(row) {
                Some((_, slope)) => slope * self.slopes[(row, column)],
                None => f64::from(u8::from(row - weighted.len() == column)) / self.priors[column],
            }
        }))
    }
}

impl Linear {
    /// Probes each parameter in turn.
    pub(super) fn probe(at: &[f64], residuals: &[f64], evaluate: impl Fn(&[f64]) -> Vec<f64> + Sync) -> Self {
        use rayon::prelude::*;
        let column = |index: usize| {
            let mut moved = at.to_vec();
            moved[index] += PROBE;
            evaluate(&moved).iter().zip(residuals).map(|(after, before)| (after - before) / PROBE).collect()
        };
        Self {
            at: at.to_vec(),
            residuals: residuals.to_vec(),
            columns: (0..at.len()).into_par_iter().map(column).collect(),
        }
    }

    /// The parameters with the least loss, were the model linear.
    pub(super) fn solve(&self, weights: &[Weight], priors: &[f64]) -> Vec<f64> {
        let slopes = DMatrix::from_fn(weights.len(), priors.len(), |row, column| self.columns[column][row]);
        let problem = Surrogate { linear: self, slopes, weights, priors, now: DVector::from_column_slice(&self.at) };
        let (solved, _) = LevenbergMarquardt::new().with_ftol(1e-5).with_patience(5).minimize(problem);
        solved.now.iter().zip(&self.at).map(|(to, from)| from + (to - from).clamp(-STRIDE, STRIDE)).collect()
    }
}

fn loss(parameters: &[f64], residuals: &[f64], weights: &[Weight], priors: &[f64]) -> f64 {
    let data: f64 = weights.iter().zip(residuals).map(|(weight, &residual)| weight.apply(residual).0.powi(2)).sum();
    data + parameters.iter().zip(priors).map(|(value, sigma)| (value / sigma).powi(2)).sum::<f64>()
}

/// Minimises the loss from `start`, with at most `rounds` linearisations. The last of them is returned too.
pub(super) fn minimise(
    start: Vec<f64>,
    (weights, priors): (&[Weight], &[f64]),
    rounds: usize,
    evaluate: impl Fn(&[f64]) -> Vec<f64>,
    linearise: impl Fn(&[f64], &[f64]) -> Linear,
) -> Linear {
    let mut best = Linear { residuals: evaluate(&start), at: start, columns: Vec::new() };
    for _ in 0..rounds {
        best = linearise(&best.at, &best.residuals);
        let (before, target) = (loss(&best.at, &best.residuals, weights, priors), best.solve(weights, priors));
        let improved = [1.0, 0.5, 0.2].into_iter().find_map(|share| {
            let at: Vec<f64> = best.at.iter().zip(&target).map(|(from, to)| from + share * (to - from)).collect();
            let residuals = evaluate(&at);
            let after = loss(&at, &residuals, weights, priors);
            (after < before).then_some((at, residuals, after))
        });
        let Some((at, residuals, after)) = improved else { break };
        (best.at, best.residuals) = (at, residuals);
        if after > 0.997 * before {
            break;
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_barely_moves_the_fit() {
        // Nine points say that the factor is 2, and one says 200. Plain least squares would give 3.2.
        let data: Vec<f64> = [2.0; 9].into_iter().chain([200.0]).collect();
        let evaluate = |x: &[f64]| data.iter().map(|value| x[0] - f64::ln(*value)).collect::<Vec<_>>();
        let weights = vec![Weight { sigma: 0.02, share: 1.0 }; 10];
        let fit = minimise(vec![0.0], (&weights, &[10.0]), 5, evaluate, |at, residuals| {
            Linear::probe(at, residuals, evaluate)
        });
        assert!((fit.at[0].exp() - 2.0).abs() < 0.02, "{}", fit.at[0].exp());
    }
}
