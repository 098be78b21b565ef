//! The quantities that are real numbers, with the units that each can be written in.

use derive_more::{Add, AddAssign, Div, Mul, Sub, Sum};

use super::seconds::Seconds;
use super::text::{END, Quantity, written_with_units};

macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident, $example:literal, up to $most:expr, $units:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
        pub struct $name(pub f64);

        impl Quantity for $name {
            fn value(self) -> f64 {
                self.0
            }
            fn from_value(value: f64) -> Self {
                Self(value)
            }
        }

        written_with_units!($name, $example, up to $most, $units);
    };
}

const KIB: f64 = 1024.0;

quantity!(
    /// An amount of memory, in bytes.
    #[derive(Add, AddAssign, Sub, Mul, Div, Sum)]
    Bytes, "80 GB", up to 1e18,
    &[("PB", 1e15), ("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("bytes", 1.0), END, ("B", 1.0),
      ("KiB", KIB), ("MiB", KIB * KIB), ("GiB", KIB * KIB * KIB), ("TiB", KIB * KIB * KIB * KIB)]
);
quantity!(
    /// Bytes per second, in one direction.
    Bandwidth, "400 Gb/s", up to 1e23,
    &[("PB/s", 1e15), ("TB/s", 1e12), ("GB/s", 1e9), ("MB/s", 1e6), ("kB/s", 1e3), END, ("B/s", 1.0),
      ("GiB/s", KIB * KIB * KIB), ("Tb/s", 1e12 / 8.0), ("Gb/s", 1e9 / 8.0), ("Mb/s", 1e6 / 8.0),
      ("Tbps", 1e12 / 8.0), ("Gbps", 1e9 / 8.0), ("Mbps", 1e6 / 8.0), ("Tbit/s", 1e12 / 8.0), ("Gbit/s", 1e9 / 8.0),
      ("Mbit/s", 1e6 / 8.0), ("PBps", 1e15), ("TBps", 1e12), ("GBps", 1e9), ("MBps", 1e6),
      ("TiB/s", KIB * KIB * KIB * KIB), ("MiB/s", KIB * KIB)]
);
quantity!(
    /// Dense floating-point operations per second.
    Flops, "989 TFLOP/s", up to 1e23,
    &[("EFLOP/s", 1e18), ("PFLOP/s", 1e15), ("TFLOP/s", 1e12), ("GFLOP/s", 1e9), END,
      ("PFLOPS", 1e15), ("TFLOPS", 1e12), ("TOPS", 1e12)]
);
quantity!(
    /// Requests or sessions per second.
    Rate, "8/s", up to 1e9,
    &[("/s", 1.0), END, ("/min", 1.0 / 60.0), ("/h", 1.0 / 3600.0), ("/day", 1.0 / 86400.0), ("req/s", 1.0),
      ("requests/s", 1.0), ("rps", 1.0), ("requests/min", 1.0 / 60.0), ("rpm", 1.0 / 60.0), ("sessions/s", 1.0),
      ("sessions/min", 1.0 / 60.0), ("sessions/h", 1.0 / 3600.0)]
);
quantity!(
    /// Electrical power, in watts.
    Watts, "700 W", up to 1e12, &[("MW", 1e6), ("kW", 1e3), ("W", 1.0), END, ("mW", 1e-3)]
);
quantity!(
    /// A share of a whole, from 0 to 1.
    Share, "20%", up to 1.0, &[("%", 0.01), END, ("", 1.0)]
);
quantity!(
    /// A number of model parameters.
    Params, "70B", up to 1e15, &[("T", 1e12), ("B", 1e9), ("M", 1e6), END, ("", 1.0), ("b", 1e9)]
);

impl Bytes {
    pub(crate) const ZERO: Self = Self(0.0);

    pub(crate) fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

impl std::ops::Div for Bytes {
    type Output = f64;
    fn div(self, other: Self) -> f64 {
        self.0 / other.0
    }
}

impl std::ops::Div<Bandwidth> for Bytes {
    type Output = Seconds;
    fn div(self, bandwidth: Bandwidth) -> Seconds {
        Seconds(self.0 / bandwidth.0)
    }
}

impl Rate {
    /// The mean number of arrivals in `time`.
    pub(crate) fn count_in(self, time: Seconds) -> f64 {
        self.0 * time.0
    }

    /// The mean time that `count` arrivals take.
    pub(crate) fn time_for(self, count: f64) -> Seconds {
        Seconds(count / self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::QuantityError;

    #[test]
    fn bits_are_not_bytes() {
        assert_eq!("400 Gb/s".parse(), Ok(Bandwidth(50e9)));
        assert_eq!("400GB/s".parse(), Ok(Bandwidth(400e9)));
        assert_eq!("2 EFLOP/s".parse(), Ok(Flops(2e18)));
        assert!("400 gb/s".parse::<Bandwidth>().is_err());
    }

    #[test]
    fn letter_case_is_forgiven_only_where_it_changes_nothing() {
        for (text, bytes) in [("8 TBps", 8e12), ("8 Tbps", 1e12), ("8 gBps", 8e9), ("8 GB/S", 8e9), ("8 GBit/s", 1e9)] {
            assert_eq!(text.parse(), Ok(Bandwidth(bytes)), "{text}");
        }
        for text in ["8 GBPS", "8 gbps", "8 Gib/s"] {
            assert!(matches!(text.parse::<Bandwidth>(), Err(QuantityError::BitsOrBytes { .. })), "{text}");
        }
        assert!(matches!("80 Gb".parse::<Bytes>(), Err(QuantityError::BitsOrBytes { bytes: "GB", .. })));
        assert_eq!(["2 MW".parse(), "2000 mW".parse()], [Ok(Watts(2e6)), Ok(Watts(2.0))]);
        assert_eq!("70b".parse(), Ok(Params(70e9)));
    }

    #[test]
    fn a_written_quantity_reads_back_exactly() {
        let rewritten = |text: &str| serde_json::json!(text.parse::<Rate>().unwrap());
        assert_eq!(["8 rps", "30/min", "7/h"].map(rewritten), ["8/s", "0.5/s", "7/h"]);
        let third = Rate(1.0 / 3.0_f64.sqrt());
        assert_eq!(serde_json::from_value::<Rate>(serde_json::json!(third)).unwrap(), third);
    }
}
