//! How many verification steps a request needs. It is drawn once, not step by step.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::random::Stream;
use crate::scenario::Speculation;

/// Up to this many tokens the steps are drawn one by one. Beyond, their number is near normal.
const EXACT_TOKENS: u32 = 24;

#[derive(Debug, Clone)]
pub(crate) struct Acceptance {
    /// By position, the chance that the draft there is accepted.
    survival: Vec<f64>,
    /// Of the tokens per step.
    mean: f64,
    variance: f64,
    pub max_batch_size: u32,
}

impl Acceptance {
    pub(super) fn new(speculation: &Speculation) -> Self {
        let (survival, mean) = (speculation.survival(), speculation.mean_length());
        let square =
            1.0 + survival.iter().enumerate().map(|(position, chance)| (2 * position + 3) as f64 * chance).sum::<f64>();
        Self {
            survival,
            mean,
            variance: square - mean * mean,
            max_batch_size: speculation.max_batch_size.unwrap_or(u32::MAX),
        }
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
                let luck: f64 = rng.random();
                made += 1 + self.survival.iter().take_while(|&&chance| luck < chance).count() as u32;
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
