//! Bisection, for a test that passes on one side of a boundary and fails on the other.

/// Narrows a passing and a failing value until `between` finds none between them, and returns the passing one.
///
/// Either may be the larger. Neither is tested again.
#[inline]
pub(crate) fn bisect<T: Copy>(
    mut passing: T,
    mut failing: T,
    between: impl Fn(T, T) -> Option<T>,
    mut passes: impl FnMut(T) -> bool,
) -> T {
    while let Some(middle) = between(passing, failing) {
        if passes(middle) {
            passing = middle;
        } else {
            failing = middle;
        }
    }
    passing
}

/// The largest whole number from `passing` up to, but not including, `failing` that passes.
#[inline]
pub(crate) fn largest_passing(passing: u64, failing: u64, passes: impl FnMut(u64) -> bool) -> u64 {
    bisect(passing, failing, |low, high| (high - low > 1).then(|| u64::midpoint(low, high)), passes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_boundary_from_either_side() {
        assert_eq!(largest_passing(0, 1000, |side| side * side <= 200), 14);
        let between = |a: f64, b: f64| ((a - b).abs() > 1e-9).then(|| a.midpoint(b));
        assert!((bisect(2.0, 0.0, between, |side| side * side >= 2.0) - 2_f64.sqrt()).abs() < 1e-9);
    }
}
