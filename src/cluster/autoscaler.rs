//! How many replicas a pool should have. It scales up at once, and down to the most that it wanted during a delay.

use crate::scenario::Autoscale;
use crate::units::Time;

const DEFAULT_STARTUP: Time = Time(120 * Time::SECOND.0);
const DEFAULT_INTERVAL: Time = Time(30 * Time::SECOND.0);
const DEFAULT_SCALE_DOWN_DELAY: Time = Time(300 * Time::SECOND.0);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Scaling {
    Hold,
    Add { replicas: u32, startup: Time },
    KeepOnly { replicas: u32 },
}

/// A time in which every decision wanted fewer replicas than were active.
#[derive(Debug, Clone, Copy)]
struct Surplus {
    since: Time,
    most_wanted: u32,
}

pub(super) struct Autoscaler {
    settings: Autoscale,
    surplus: Option<Surplus>,
}

impl Autoscaler {
    pub(super) fn new(settings: Autoscale) -> Self {
        Self { settings, surplus: None }
    }

    /// Between two decisions.
    pub(super) fn interval(&self) -> Time {
        self.settings.interval.unwrap_or(DEFAULT_INTERVAL)
    }

    /// `active` counts the replicas that are up or starting.
    pub(super) fn decide(&mut self, now: Time, in_flight: u32, active: u32) -> Scaling {
        let Autoscale { target_in_flight, min_replicas, max_replicas, startup, scale_down_delay, .. } = self.settings;
        let wanted = ((f64::from(in_flight) / target_in_flight).ceil() as u32).clamp(min_replicas, max_replicas);
        if wanted >= active {
            self.surplus = None;
            return match wanted - active {
                0 => Scaling::Hold,
                replicas => Scaling::Add { replicas, startup: startup.unwrap_or(DEFAULT_STARTUP) },
            };
        }
        let surplus = self.surplus.get_or_insert(Surplus { since: now, most_wanted: wanted });
        surplus.most_wanted = surplus.most_wanted.max(wanted);
        if now - surplus.since < scale_down_delay.unwrap_or(DEFAULT_SCALE_DOWN_DELAY) {
            return Scaling::Hold;
        }
        let replicas = surplus.most_wanted;
        self.surplus = None;
        Scaling::KeepOnly { replicas }
    }
}

#[cfg(test)]
mod tests {
    use super::Scaling::{Add, Hold, KeepOnly};
    use super::*;

    /// Its decisions, a minute apart, on these requests in flight. It aims for 10 on each of 2 to 8 replicas.
    fn decisions<const COUNT: usize>(active: u32, in_flight: [u32; COUNT]) -> [Scaling; COUNT] {
        let mut autoscaler = Autoscaler::new(Autoscale {
            target_in_flight: 10.0,
            min_replicas: 2,
            max_replicas: 8,
            startup: Some(Time::SECOND),
            interval: None,
            scale_down_delay: Some(Time::from_secs(120.0)),
        });
        std::array::from_fn(|minute| {
            autoscaler.decide(Time::from_secs(60.0 * minute as f64), in_flight[minute], active)
        })
    }

    #[test]
    fn it_adds_replicas_at_once_up_to_the_most() {
        let add = |replicas| Add { replicas, startup: Time::SECOND };
        assert_eq!(decisions(4, [40, 41, 1000]), [Hold, add(1), add(4)]);
    }

    #[test]
    fn it_scales_down_to_the_most_that_it_wanted_during_the_delay() {
        assert_eq!(decisions(6, [0, 35, 0]), [Hold, Hold, KeepOnly { replicas: 4 }]);
        assert_eq!(decisions(6, [0, 0, 0]), [Hold, Hold, KeepOnly { replicas: 2 }]);
    }

    #[test]
    fn a_return_to_full_load_starts_the_delay_again() {
        assert_eq!(decisions(6, [0, 60, 0, 0, 0]), [Hold, Hold, Hold, Hold, KeepOnly { replicas: 2 }]);
    }
}
