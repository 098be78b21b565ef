//! The verdict on whether a cluster keeps up with its arrivals.

use serde::{Deserialize, Serialize};

use super::outcome::{Phase, Refusal};
use super::record::{LoadShape, RunRecord};
use super::timeline::Sample;

/// The final backlog is compared with the mean backlog between these shares of the time to the last arrival.
const EARLIER_FROM: f64 = 0.3;
const EARLIER_TO: f64 = 0.6;
/// A queue that grows evenly is 2.2 times as long at the end as it was then, and a stable one about as long.
const GROWTH: f64 = 1.4;
/// A backlog counts above this share of the tasks, and never up to this many requests.
const NOTABLE_SHARE: f64 = 0.02;
const NEGLIGIBLE_BACKLOG: f64 = 8.0;
/// A mean wait is long above this, and above the mean time in service.
const LONG_WAIT_MS: f64 = 2000.0;
/// Constant load is a burst if its mean wait is above a tenth of the time that it took to arrive.
const BURST_WAIT_MS_PER_SECOND: f64 = 100.0;
/// A run that drops more than this share of its requests for lack of capacity is overloaded.
const DROPPED_SHARE: f64 = 0.05;
/// A cluster is idle if requests lose less than this share of their time to others, and use less of its KV pools.
const IDLE_SHARE: f64 = 0.1;

/// Whether the cluster keeps up with its arrivals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stability {
    /// Its queues stay bounded. A closed loop that is served is stable, however long its clients wait.
    Stable,
    /// Its queues grow, or it drops requests to stop them growing.
    Overloaded,
    /// Most requests go unserved, and not for lack of capacity.
    Down,
}

impl Stability {
    pub(crate) fn of(record: &RunRecord) -> Self {
        let is_open_loop = record.load_shape != LoadShape::Closed;
        let queues_grow = || backlog_grows(record) || !overloaded_pools(record).is_empty();
        match cause_of_mass_refusal(record) {
            Some(reason) if reason == Refusal::RateLimited || shows_overload(reason, record) => Self::Overloaded,
            Some(_) => Self::Down,
            None if is_open_loop && (queues_grow() || is_swamped(record) || drops_requests(record)) => Self::Overloaded,
            None => Self::Stable,
        }
    }
}

/// The positions of the pools whose own queue grows, however small a part of the cluster they are.
pub(crate) fn overloaded_pools(record: &RunRecord) -> Vec<usize> {
    let last = record.last_arrival;
    let queue_grows = |&pool: &usize| {
        let samples = &record.timeline[pool];
        let latest = samples.iter().rfind(|sample| sample.time_s <= last.at.secs());
        let tasks = record.requests.served_by(pool).map_or(last.tasks, |requests| requests.min(last.tasks));
        grows(tasks, latest.map_or(0, |sample| sample.waiting), earlier_backlog(samples, record))
    };
    let is_one_of_several = record.timeline.len() > 1 && record.load_shape != LoadShape::Closed;
    (0..record.timeline.len()).filter(|pool| is_one_of_several && queue_grows(pool)).collect()
}

fn backlog_grows(record: &RunRecord) -> bool {
    let earlier = record.timeline.iter().map(|samples| earlier_backlog(samples, record)).sum();
    grows(record.last_arrival.tasks, record.last_arrival.waiting, earlier)
}

fn grows(tasks: u64, backlog: u32, earlier_backlog: f64) -> bool {
    let (tasks, backlog) = (tasks as f64, f64::from(backlog));
    // A stable queue wanders too, by about the square root of the arrivals at most.
    let notable = (NOTABLE_SHARE * tasks).min(2.0 * tasks.sqrt()).max(NEGLIGIBLE_BACKLOG);
    backlog > notable && backlog > GROWTH * earlier_backlog
}

fn earlier_backlog(samples: &[Sample], record: &RunRecord) -> f64 {
    let last = record.last_arrival.at.secs();
    let earlier = samples.iter().filter(|sample| (EARLIER_FROM * last..=EARLIER_TO * last).contains(&sample.time_s));
    earlier.clone().map(|sample| f64::from(sample.waiting)).sum::<f64>() / earlier.count().max(1) as f64
}

/// The commonest reason, if more than half of all requests are not served.
fn cause_of_mass_refusal(record: &RunRecord) -> Option<Refusal> {
    let refused: u64 = record.requests.refusals().map(|(_, requests)| requests).sum();
    let (reason, _) = record.requests.refusals().max_by_key(|&(_, requests)| requests)?;
    (2 * refused > record.requests.offered()).then_some(reason)
}

/// On an idle cluster, a time-out only shows that the answer was long.
fn shows_overload(reason: Refusal, record: &RunRecord) -> bool {
    reason.shows_overload() && !(reason == Refusal::TimedOut && is_idle(record))
}

fn is_idle(record: &RunRecord) -> bool {
    let lost_ms = record.requests.mean_wait_ms() + record.requests.breakdown_ms()[Phase::Stalls];
    let is_nearly_empty = |samples: &Vec<Sample>| {
        let mean = |of: fn(&Sample) -> f64| samples.iter().map(of).sum::<f64>() / samples.len().max(1) as f64;
        mean(|sample| sample.kv_use) < IDLE_SHARE
            && mean(|sample| sample.waiting.into()) <= IDLE_SHARE * mean(|sample| sample.running.into())
    };
    lost_ms <= IDLE_SHARE * record.requests.mean_service_ms() && record.timeline.iter().all(is_nearly_empty)
}

/// Uneven load can leave no backlog at its last arrival, and still have waited for most of its time.
fn is_swamped(record: &RunRecord) -> bool {
    let wait_ms = record.requests.mean_wait_ms();
    let is_burst = wait_ms > BURST_WAIT_MS_PER_SECOND * record.last_arrival.at.secs();
    let is_uneven = record.load_shape == LoadShape::Varying || is_burst;
    is_uneven && wait_ms > LONG_WAIT_MS.max(record.requests.mean_service_ms())
}

fn drops_requests(record: &RunRecord) -> bool {
    let for_capacity = record.requests.refusals().filter(|&(reason, _)| shows_overload(reason, record));
    let dropped: u64 = for_capacity.map(|(_, requests)| requests).sum();
    dropped as f64 > DROPPED_SHARE * record.requests.offered() as f64
}

#[cfg(test)]
mod tests {
    use enum_map::EnumMap;

    use super::Stability::{Down, Overloaded, Stable};
    use super::*;
    use crate::metrics::collector::{Collector, Groups};
    use crate::metrics::histogram::Histogram;
    use crate::metrics::outcome::{Ending, Outcome};
    use crate::metrics::record::LastArrival;
    use crate::metrics::span::Span;
    use crate::scenario::Measure;
    use crate::units::Time;

    /// `tasks` arrive over 1,000 s, and `waiting` gives the backlog at each second.
    fn record(load_shape: LoadShape, tasks: u64, waiting: impl Fn(u32) -> u32) -> RunRecord {
        let sample = |second: u32| Sample { time_s: second.into(), waiting: waiting(second), ..Sample::default() };
        let end = Time::from_secs(1000.0);
        RunRecord {
            measure: Measure::All,
            span: Span::starting_at(Time::ZERO),
            ended: end,
            load_shape,
            last_arrival: LastArrival { at: end, tasks, waiting: waiting(1000) },
            requests: Collector::new(Groups { slos: vec![None], ..Groups::default() }),
            gaps: Histogram::default(),
            pools: Vec::new(),
            timeline: vec![(0..=1000).map(sample).collect()],
            clipped_outputs: vec![0],
        }
    }

    fn add_requests(record: &mut RunRecord, count: u32, ending: Ending, wait_s: f64, service_s: f64) {
        let mut phases = EnumMap::default();
        phases[Phase::Queue] = Time::from_secs(wait_s);
        phases[Phase::Prefill] = Time::from_secs(service_s);
        let end = Time::from_secs(wait_s + service_s);
        let outcome = Outcome {
            tenant: 0,
            ending,
            retries: 0,
            input_tokens: 1,
            output_tokens: 1,
            sent: Time::ZERO,
            first_token: end,
            first_answer: end,
            end,
            generation: Time::ZERO,
            longest_gap: Time::ZERO,
            phases,
        };
        for _ in 0..count {
            record.requests.add(&outcome, end, record.span);
        }
    }

    #[test]
    fn a_backlog_overloads_only_if_it_grows() {
        assert_eq!(Stability::of(&record(LoadShape::Constant, 2000, |second| second)), Overloaded);
        assert_eq!(Stability::of(&record(LoadShape::Constant, 2000, |_| 1000)), Stable);
    }

    #[test]
    fn a_closed_loop_that_only_waits_is_stable() {
        assert_eq!(Stability::of(&record(LoadShape::Closed, 2000, |second| second)), Stable);
    }

    #[test]
    fn a_backlog_within_the_wandering_of_a_stable_queue_does_not_count() {
        let verdict = |tasks: u64, backlog: u32| {
            Stability::of(&record(LoadShape::Constant, tasks, |second| if second == 1000 { backlog } else { 0 }))
        };
        // The bounds are 8 requests, 2% of 1,000, and twice the root of a million.
        assert_eq!([verdict(100, 8), verdict(1000, 20), verdict(1_000_000, 2000)], [Stable; 3]);
        assert_eq!([verdict(100, 9), verdict(1000, 21), verdict(1_000_000, 2001)], [Overloaded; 3]);
    }

    #[test]
    fn long_waits_overload_uneven_load_without_any_final_backlog() {
        let verdict = |load_shape: LoadShape, wait_s: f64, service_s: f64| {
            let mut record = record(load_shape, 100, |_| 0);
            add_requests(&mut record, 100, Ending::Served(0), wait_s, service_s);
            Stability::of(&record)
        };
        assert_eq!(verdict(LoadShape::Varying, 3.0, 1.0), Overloaded);
        assert_eq!(verdict(LoadShape::Varying, 3.0, 4.0), Stable);
        assert_eq!(verdict(LoadShape::Varying, 1.9, 1.0), Stable);
        // A tenth of the 1,000 s of arrivals is 100 s.
        assert_eq!(verdict(LoadShape::Constant, 99.0, 1.0), Stable);
        assert_eq!(verdict(LoadShape::Constant, 101.0, 1.0), Overloaded);
    }

    #[test]
    fn dropping_more_than_one_in_twenty_for_lack_of_capacity_is_overload() {
        let verdict = |reason: Refusal, dropped: u32| {
            let mut record = record(LoadShape::Constant, 100, |_| 0);
            add_requests(&mut record, 100 - dropped, Ending::Served(0), 0.0, 1.0);
            add_requests(&mut record, dropped, Ending::Refused(reason), 0.0, 0.0);
            Stability::of(&record)
        };
        assert_eq!([verdict(Refusal::Shed, 5), verdict(Refusal::Shed, 6)], [Stable, Overloaded]);
        assert_eq!(verdict(Refusal::TooLongForModel, 50), Stable);
        assert_eq!([verdict(Refusal::NoReplica, 51), verdict(Refusal::RateLimited, 51)], [Down, Overloaded]);
        assert_eq!([verdict(Refusal::TimedOut, 50), verdict(Refusal::TimedOut, 51)], [Stable, Down]);
    }
}
