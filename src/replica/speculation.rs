//! How many verification steps a request needs. It is drawn once, not step by step.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::random::Stream;
use crate::scenario::Speculation;

/// Up to this many tokens the steps are drawn one by one. Beyond, their number is near normal.
const EXACT_TOKENS: u32 = 24;

#[derive(Debug, Clone)]
pub(super) struct Acceptance {
    /// By position, the chance that the draft there is accepted.
    survival: Vec<f64>,
    /// Of the tokens per step.
    mean: f64,
    variance: f64,
    max_batch_size: u32,
}

impl Acceptance {
    pub(super) fn new(speculation: &Speculation) -> Self {
        Self::from_survival(speculation.survival(), speculation.mean_length(), speculation.max_batch_size)
    }

    pub(super) fn from_survival(survival: Vec<f64>, mean: f64, max_batch_size: Option<u32>) -> Self {
        // Accepting the draft at a position raises the squared length from (position + 1)^2 to (position + 2)^2.
        let gains = survival.iter().enumerate().map(|(position, chance)| (2 * position + 3) as f64 * chance);
        let mean_square = 1.0 + gains.sum::<f64>();
        Self { survival, mean, variance: mean_square - mean * mean, max_batch_size: max_batch_size.unwrap_or(u32::MAX) }
    }

    /// Whether a batch of this size speculates.
    pub(super) fn applies_to(&self, batch_size: u32) -> bool {
        batch_size <= self.max_batch_size
    }

    /// The steps that produce `tokens` tokens. The last burst is cut at the output's end.
    pub(super) fn steps(&self, tokens: u32, key: u64) -> u32 {
        if self.variance < 1e-9 {
            return tokens.div_ceil(self.mean.round() as u32);
        }
        let mut rng = Stream::Speculation.of(key);
        if tokens <= EXACT_TOKENS {
            let (mut made, mut steps) = (0, 0);
            while made < tokens {
                let draw: f64 = rng.random();
                made += 1 + self.survival.iter().take_while(|&&chance| draw < chance).count() as u32;
                steps += 1;
            }
            return steps;
        }
        // Renewal theory: the mean with its overshoot, and the variance.
        let (wanted, mean, variance) = (f64::from(tokens), self.mean, self.variance);
        let expected = wanted / mean + (variance + mean * mean - mean) / (2.0 * mean * mean);
        let drawn = expected + (wanted * variance / mean.powi(3)).sqrt() * rng.sample::<f64, _>(StandardNormal);
        ((drawn + 0.5) as u32).clamp(tokens.div_ceil(self.survival.len() as u32 + 1), tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mean_steps(acceptance: &Acceptance, tokens: u32) -> f64 {
        (0..20_000).map(|key| f64::from(acceptance.steps(tokens, key))).sum::<f64>() / 20_000.0
    }

    #[test]
    fn certain_drafts_divide_the_steps_and_the_last_burst_is_cut() {
        let acceptance = Acceptance::from_survival(vec![1.0, 1.0, 0.0], 3.0, None);
        assert_eq!([9, 10].map(|tokens| acceptance.steps(tokens, 0)), [3, 4]);
    }

    #[test]
    fn drawn_steps_have_the_mean_of_the_renewal_equation() {
        // One draft, accepted half the time: steps(n) = 1 + (steps(n - 1) + steps(n - 2)) / 2.
        // That tends to 2n/3 + 2/9.
        let acceptance = Acceptance::from_survival(vec![0.5], 1.5, None);
        for tokens in [EXACT_TOKENS, 90] {
            let expected = f64::from(tokens) * 2.0 / 3.0 + 2.0 / 9.0;
            assert!((mean_steps(&acceptance, tokens) - expected).abs() < 0.07, "{tokens} tokens");
        }
    }
}
