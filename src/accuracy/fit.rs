//! Robust least squares for models that are slow to evaluate.
//!
//! The model is linearised by finite differences, and the linear problem is solved to the end by Levenberg-Marquardt.
//! Parameters and residuals are logarithms of ratios, and each parameter is held near 0 by a normal prior.

#![cfg_attr(not(feature = "internals"), allow(unreachable_pub, reason = "`internals` exports it"))]

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{DMatrix, DVector, Dyn, Owned};
use rayon::prelude::*;

use crate::error::Result;

/// The finite difference. It is wide, because a simulation is not smooth in the small.
const PROBE: f64 = 0.08;
/// No parameter moves further than this on one linearisation.
const STRIDE: f64 = 1.2;
/// The shares of a step that are tried in turn, until one lowers the loss.
const STEP_SHARES: [f64; 3] = [1.0, 0.5, 0.2];
/// A round that leaves more than this share of the loss is the last.
const CONVERGED: f64 = 0.997;

/// What is fitted. An error from it, such as a cancellation, ends the fit.
pub trait Model: Sync {
    /// The residuals at these parameters, always in the same order.
    fn residuals(&self, parameters: &[f64]) -> Result<Vec<f64>>;

    /// The slopes of the residuals along one parameter, given the `residuals` at `parameters`.
    fn probe(&self, parameters: &[f64], residuals: &[f64], index: usize) -> Result<Vec<f64>> {
        let mut moved = parameters.to_vec();
        moved[index] += PROBE;
        Ok(self.residuals(&moved)?.iter().zip(residuals).map(|(after, before)| (after - before) / PROBE).collect())
    }

    /// The slopes along each parameter. A model that knows its structure can do with fewer probes.
    fn slopes(&self, parameters: &[f64], residuals: &[f64]) -> Result<Vec<Vec<f64>>> {
        (0..parameters.len()).into_par_iter().map(|index| self.probe(parameters, residuals, index)).collect()
    }
}

/// How one residual counts.
#[derive(Debug, Clone, Copy)]
pub struct Weight {
    /// Its scale. The loss is Cauchy's, so a residual of many times this hardly pulls at all.
    pub sigma: f64,
    /// 0 leaves it out.
    pub share: f64,
}

/// The signed root of one residual's loss, and its slope by the residual.
struct Root {
    value: f64,
    slope: f64,
}

impl Weight {
    fn root(self, residual: f64) -> Root {
        let z = residual / self.sigma;
        let shrink = if z.abs() < 1e-6 { 1.0 } else { (z * z).ln_1p().sqrt() / z.abs() };
        let scale = (2.0 * self.share).sqrt();
        Root { value: scale * z * shrink, slope: scale / (self.sigma * z.mul_add(z, 1.0) * shrink) }
    }
}

/// What a fit minimises.
#[derive(Debug, Clone)]
pub struct Loss {
    /// One for each residual.
    pub weights: Vec<Weight>,
    /// The standard deviation of each parameter's prior.
    pub priors: Vec<f64>,
}

impl Loss {
    fn at(&self, parameters: &[f64], residuals: &[f64]) -> f64 {
        let data = self.weights.iter().zip(residuals).map(|(weight, &residual)| weight.root(residual).value.powi(2));
        let priors = parameters.iter().zip(&self.priors).map(|(value, sigma)| (value / sigma).powi(2));
        data.sum::<f64>() + priors.sum::<f64>()
    }
}

/// The best parameters that were found, and the model's last linearisation.
#[derive(Debug, Clone)]
pub struct Fit {
    /// In the order of the priors.
    pub parameters: Vec<f64>,
    /// At those parameters.
    pub residuals: Vec<f64>,
    /// By parameter, then by residual.
    slopes: Vec<Vec<f64>>,
}

impl Fit {
    /// Minimises the loss, starting from the priors, with at most `rounds` linearisations.
    pub fn minimise(model: &impl Model, loss: &Loss, rounds: usize) -> Result<Self> {
        let parameters = vec![0.0; loss.priors.len()];
        let mut fit = Self { residuals: model.residuals(&parameters)?, parameters, slopes: Vec::new() };
        for _ in 0..rounds {
            fit.slopes = model.slopes(&fit.parameters, &fit.residuals)?;
            let before = loss.at(&fit.parameters, &fit.residuals);
            match fit.descend(model, loss, before)? {
                Some(after) if after <= CONVERGED * before => {}
                _ => break,
            }
        }
        Ok(fit)
    }

    /// Steps towards the linear problem's solution, if that takes the loss below `before`. Returns the new loss.
    fn descend(&mut self, model: &impl Model, loss: &Loss, before: f64) -> Result<Option<f64>> {
        let target = self.solve_linearised(loss);
        for share in STEP_SHARES {
            let parameters: Vec<f64> =
                self.parameters.iter().zip(&target).map(|(from, to)| from + share * (to - from)).collect();
            let residuals = model.residuals(&parameters)?;
            let after = loss.at(&parameters, &residuals);
            if after < before {
                (self.parameters, self.residuals) = (parameters, residuals);
                return Ok(Some(after));
            }
        }
        Ok(None)
    }

    /// The parameters with the least loss, were the model linear. Other weights than the fit's leave points out.
    pub fn solve_linearised(&self, loss: &Loss) -> Vec<f64> {
        let slopes = DMatrix::from_fn(loss.weights.len(), loss.priors.len(), |row, column| self.slopes[column][row]);
        let problem = Linearised { fit: self, slopes, loss, now: DVector::from_column_slice(&self.parameters) };
        let (solved, _) = LevenbergMarquardt::new().with_ftol(1e-5).with_patience(5).minimize(problem);
        solved.now.iter().zip(&self.parameters).map(|(to, from)| from + (to - from).clamp(-STRIDE, STRIDE)).collect()
    }
}

/// The linear problem as the solver takes it: a row for each residual, then one for each prior.
struct Linearised<'a> {
    fit: &'a Fit,
    slopes: DMatrix<f64>,
    loss: &'a Loss,
    now: DVector<f64>,
}

impl Linearised<'_> {
    fn roots(&self) -> Vec<Root> {
        let changes = &self.slopes * (&self.now - DVector::from_column_slice(&self.fit.parameters));
        let residuals = self.fit.residuals.iter().zip(&changes).map(|(residual, change)| residual + change);
        self.loss.weights.iter().zip(residuals).map(|(weight, residual)| weight.root(residual)).collect()
    }
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for Linearised<'_> {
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
        let priors = self.now.iter().zip(&self.loss.priors).map(|(value, sigma)| value / sigma);
        Some(DVector::from_vec(self.roots().into_iter().map(|root| root.value).chain(priors).collect()))
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        let (roots, priors) = (self.roots(), &self.loss.priors);
        Some(DMatrix::from_fn(roots.len() + priors.len(), priors.len(), |row, column| match roots.get(row) {
            Some(root) => root.slope * self.slopes[(row, column)],
            None if row - roots.len() == column => 1.0 / priors[column],
            None => 0.0,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Measurements of one factor.
    struct Factor(Vec<f64>);

    impl Model for Factor {
        fn residuals(&self, parameters: &[f64]) -> Result<Vec<f64>> {
            Ok(self.0.iter().map(|measured| parameters[0] - measured.ln()).collect())
        }
    }

    fn loss(shares: &[f64]) -> Loss {
        Loss { weights: shares.iter().map(|&share| Weight { sigma: 0.02, share }).collect(), priors: vec![10.0] }
    }

    #[test]
    fn an_outlier_barely_moves_the_fit() {
        // Nine points say that the factor is 2, and one says 200. Plain least squares would give 3.2.
        let data = Factor([2.0; 9].into_iter().chain([200.0]).collect());
        let factor = Fit::minimise(&data, &loss(&[1.0; 10]), 5).unwrap().parameters[0].exp();
        assert!((factor - 2.0).abs() < 0.02, "{factor}");
    }

    #[test]
    fn a_point_without_a_share_does_not_pull() {
        let fit = Fit::minimise(&Factor(vec![1.0, 1.02]), &loss(&[1.0, 1.0]), 5).unwrap();
        let factor = fit.solve_linearised(&loss(&[0.0, 1.0]))[0].exp();
        assert!((factor - 1.02).abs() < 0.001, "{factor}");
    }
}
