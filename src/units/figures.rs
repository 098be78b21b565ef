//! Numbers rounded for people.

/// A number for people: three significant digits, or a whole number with thousands separators.
pub fn figure(value: f64) -> String {
    if value.abs() >= 99.95 || value == 0.0 {
        let digits = format!("{:.0}", value.abs());
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        return format!("{}{}", if value < 0.0 { "-" } else { "" }, groups.join(","));
    }
    let decimals = (2.0 - value.abs().log10().floor()).clamp(1.0, 9.0) as usize;
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// A share as a percentage, for people.
pub fn percent(share: f64) -> String {
    let near_an_end = (share > 0.0 && share < 0.095) || (share > 0.9 && share < 0.9995);
    format!("{:.*}%", usize::from(near_an_end), share * 100.0)
}

/// Rounds to a number of significant digits.
pub(crate) fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([1234567.8, 100.0, 12.345, 0.012345, 2.0].map(figure), ["1,234,568", "100", "12.3", "0.0123", "2"]);
    }
}
