//! Random streams. One seed gives a stream per purpose, so changing the cluster leaves the traffic as it was.

use rand_distr::LogNormal;
use rand_pcg::Pcg64Mcg;

pub(crate) type Generator = Pcg64Mcg;

/// What a stream is used for.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Arrivals = 1,
    Lengths,
    Session,
    Retrieval,
    Network,
    SemanticCache,
    Route,
    Escalation,
    Router,
    Hosted,
    Backoff,
    Speculation,
}

/// Combines two keys into one that is unrelated to either (the SplitMix64 finaliser).
pub(crate) fn combine(a: u64, b: u64) -> u64 {
    let mut z = a.rotate_left(23).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ b.wrapping_add(0x632b_e59b_d9b4_e019);
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// The mean and the standard deviation of the logarithm of a lognormal with this true mean and coefficient of variation.
pub(crate) fn log_moments(mean: f64, cv: f64) -> (f64, f64) {
    let variance = (cv * cv).ln_1p();
    (mean.ln() - variance / 2.0, variance.sqrt())
}

pub(crate) fn lognormal(mean: f64, cv: f64) -> LogNormal<f64> {
    let (mu, sigma) = log_moments(mean, cv);
    LogNormal::new(mu, sigma).expect("a checked coefficient of variation is finite")
}

/// Combines a key with a name.
pub(crate) fn combine_text(key: u64, text: &str) -> u64 {
    text.bytes().fold(key, |key, byte| combine(key, byte.into()))
}

impl Stream {
    /// This stream for a seed, or for one request's key.
    pub(crate) fn of(self, key: u64) -> Generator {
        let high = combine(key, self as u64);
        Pcg64Mcg::new(u128::from(high) << 64 | u128::from(combine(high, key)))
    }
}
