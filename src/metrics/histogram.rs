//! A log-bucket histogram of times that also takes a whole arithmetic run at once.
//!
//! Counts and sums are integers, so the result does not depend on how samples were grouped.

use serde::{Deserialize, Serialize};

use crate::units::Time;

/// 128 buckets per doubling: a percentile is within 0.8% of its sample, and exact if its bucket holds one value.
const FINE_BITS: u32 = 7;
/// Everything under about a microsecond shares the first bucket.
const LEAST: u64 = 1 << 20;

/// The usual statistics of one metric.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Distribution {
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Bucket {
    count: u64,
    sum: u128,
}

/// Samples of a time, in memory that grows with their range and not with their number.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Histogram {
    /// The index of `buckets[0]`.
    first: usize,
    buckets: Vec<Bucket>,
    max: u64,
}

/// A value's bucket, and the first value beyond that bucket.
#[inline]
fn locate(value: u64) -> (usize, u64) {
    let value = value.max(LEAST);
    let shift = value.ilog2() - FINE_BITS;
    let top = value >> shift;
    (((shift as usize) << FINE_BITS) + top as usize, (top << shift).saturating_add(1 << shift))
}

impl Histogram {
    #[inline]
    fn bucket(&mut self, index: usize) -> &mut Bucket {
        if index.wrapping_sub(self.first) >= self.buckets.len() {
            self.cover(index);
        }
        &mut self.buckets[index - self.first]
    }

    /// Grows by whole doublings.
    #[cold]
    fn cover(&mut self, index: usize) {
        let start = index >> FINE_BITS << FINE_BITS;
        if self.buckets.is_empty() {
            self.first = start;
        }
        let missing = self.first.saturating_sub(start);
        self.buckets.splice(..0, std::iter::repeat_n(Bucket::default(), missing));
        self.first -= missing;
        let length = self.buckets.len().max(start + (1 << FINE_BITS) - self.first);
        self.buckets.resize(length, Bucket::default());
    }

    /// Records `weight` samples of one value.
    #[inline]
    pub fn add(&mut self, Time(value): Time, weight: u64) {
        let bucket = self.bucket(locate(value).0);
        bucket.count += weight;
        bucket.sum += u128::from(value) * u128::from(weight);
        self.max = self.max.max(value);
    }

    /// Records `weight` samples of each of `first`, `first + growth`, ... for `length` terms.
    #[inline]
    pub fn add_run(&mut self, Time(mut first): Time, growth: u64, mut length: u64, weight: u64) {
        while length > 0 {
            let (index, edge) = locate(first);
            let last = first + growth * (length - 1);
            self.max = self.max.max(last);
            let terms = if last < edge { length } else { (edge - first).div_ceil(growth) };
            let bucket = self.bucket(index);
            bucket.count += terms * weight;
            bucket.sum += u128::from(first * terms + growth * (terms * (terms - 1) / 2)) * u128::from(weight);
            first += growth * terms;
            length -= terms;
        }
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.buckets.iter().map(|bucket| bucket.count).sum()
    }

    /// The occupied buckets in order, as their mean in milliseconds and their count.
    pub fn bins(&self) -> impl Iterator<Item = (f64, u64)> {
        self.buckets
            .iter()
            .filter(|bucket| bucket.count > 0)
            .map(|bucket| (bucket.sum as f64 / bucket.count as f64 / 1e9, bucket.count))
    }

    /// Quantiles in milliseconds, for shares in rising order. They interpolate between samples, as NumPy's do.
    pub fn quantiles(&self, shares: &[f64]) -> Vec<f64> {
        let (count, mut bins) = (self.count(), self.bins().peekable());
        let mut below = 0;
        let quantile = |share: &f64| {
            let position = share * count.saturating_sub(1) as f64;
            let rank = position as u64;
            while let Some((_, passed)) = bins.next_if(|&(_, size)| below + size <= rank) {
                below += passed;
            }
            let (value, size) = *bins.peek()?;
            let next = if rank + 1 < below + size {
                value
            } else {
                self.bins().map(|(mean, _)| mean).find(|&mean| mean > value).unwrap_or(value)
            };
            Some(value + (next - value) * position.fract())
        };
        shares.iter().filter_map(quantile).collect()
    }

    /// Its statistics in milliseconds, if it has samples.
    pub fn distribution(&self) -> Option<Distribution> {
        let [p50, p90, p95, p99] = self.quantiles(&[0.5, 0.9, 0.95, 0.99]).try_into().ok()?;
        let max = Time(self.max).ms();
        let mean = self.buckets.iter().map(|bucket| bucket.sum).sum::<u128>() as f64 / self.count() as f64 / 1e9;
        let [mean, p50, p90, p95, p99] = [mean, p50, p90, p95, p99].map(|value| value.min(max));
        Some(Distribution { mean, p50, p90, p95, p99, max })
    }

    /// Its cumulative distribution, as milliseconds and the share of samples within them, in about a hundred points.
    pub fn curve(&self) -> Vec<(f64, f64)> {
        let (count, mut below, mut curve) = (self.count(), 0, Vec::<(f64, f64)>::new());
        for (value, size) in self.bins() {
            let (from, to) = (below as f64 / count as f64, (below + size) as f64 / count as f64);
            below += size;
            if curve.is_empty() || to - from > 0.02 {
                curve.push((value, from));
            }
            if below == count || curve.last().is_some_and(|&(last, share)| to - share > 0.015 || value > 1.1 * last) {
                curve.push((value, to));
            }
        }
        curve
    }

    /// The statistics of the samples' reciprocals, per second.
    pub fn reciprocal(&self) -> Option<Distribution> {
        let per_second = |milliseconds: f64| 1e3 / milliseconds.max(1e-6);
        let [max, p99, p95, p90, p50] =
            <[f64; 5]>::try_from(self.quantiles(&[0.0, 0.01, 0.05, 0.1, 0.5])).ok()?.map(per_second);
        let mean =
            self.bins().map(|(value, count)| per_second(value) * count as f64).sum::<f64>() / self.count() as f64;
        Some(Distribution { mean, p50, p90, p95, p99, max })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_equals_its_terms() {
        let (mut at_once, mut one_by_one) = (Histogram::default(), Histogram::default());
        at_once.add_run(Time(9_000_000_000), 7_654_321, 5000, 3);
        (0..5000).for_each(|term| one_by_one.add(Time(9_000_000_000 + 7_654_321 * term), 3));
        assert_eq!(at_once, one_by_one);
    }

    #[test]
    fn percentiles_interpolate_between_samples() {
        let mut histogram = Histogram::default();
        [400.0, 100.0, 300.0, 200.0].into_iter().for_each(|ms| histogram.add(Time::from_ms(ms), 1));
        let distribution = histogram.distribution().unwrap();
        assert_eq!((distribution.mean, distribution.p50, distribution.max), (250.0, 250.0, 400.0));
        assert!((distribution.p90 - 370.0).abs() < 1e-9);
        assert_eq!(Histogram::default().distribution(), None);
    }
}
