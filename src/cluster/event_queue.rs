//! The clock and the future events.
//!
//! At equal times timers go first, in the order in which they were set, and then replicas by their ids. That a seed
//! always gives the same bytes rests on this order.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use priority_queue::PriorityQueue;
use rustc_hash::FxBuildHasher;

use super::ids::{ReplicaId, ReplicaSetId, SessionId, TenantId};
use crate::replica::AttemptId;
use crate::units::Time;

/// A timer cannot be withdrawn. One that has become moot is known by its attempt id or its version, and ignored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Timer {
    /// A tenant's next task, or one of its clients being free for one.
    Arrival(TenantId),
    NextTurn(SessionId),
    /// A request's backoff is over.
    Retry(AttemptId),
    /// A request has crossed the network, and the gateway has done its own work on it.
    Gateway(AttemptId),
    Timeout(AttemptId),
    /// A hosted API's last token, or its error.
    HostedReply(AttemptId),
    /// A replica's link has finished a transfer.
    Link {
        replica: ReplicaId,
        version: u32,
    },
    Sample,
    /// The measured part of the run opens or closes.
    Window,
    /// `number` is the position in the pool's `failures`.
    Failure {
        set: ReplicaSetId,
        number: u32,
    },
    /// A replica has started or recovered.
    Ready {
        replica: ReplicaId,
        version: u32,
    },
    Autoscale(ReplicaSetId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Event {
    Timer(Timer),
    /// It comes again and again until the replica is given its next wake-up.
    Wake(ReplicaId),
}

/// A time above a number that breaks ties, so that one comparison ranks two events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u128);

impl Key {
    fn new(at: Time, tie_break: u64) -> Self {
        Self(u128::from(at.0) << 64 | u128::from(tie_break))
    }

    fn of_wake(at: Time, replica: ReplicaId) -> Reverse<Self> {
        Reverse(Self::new(at, replica.index() as u64))
    }

    fn at(self) -> Time {
        Time((self.0 >> 64) as u64)
    }
}

/// No two have the same key, and the earliest is the greatest.
#[derive(PartialEq, Eq)]
struct SetTimer {
    key: Key,
    timer: Timer,
}

impl Ord for SetTimer {
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key)
    }
}

impl PartialOrd for SetTimer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub(super) struct EventQueue {
    now: Time,
    timers: BinaryHeap<SetTimer>,
    timers_set: u64,
    /// Every replica has one wake-up, which is never while it is idle.
    wakes: PriorityQueue<ReplicaId, Reverse<Key>, FxBuildHasher>,
    /// The same times by replica, which spares a look-up when one stays as it is.
    wake_times: Vec<Time>,
}

impl EventQueue {
    pub(super) fn new(replicas: usize) -> Self {
        let idle = |replica: ReplicaId| (replica, Key::of_wake(Time::NEVER, replica));
        Self {
            now: Time::ZERO,
            timers: BinaryHeap::new(),
            timers_set: 0,
            wakes: (0..replicas).map(ReplicaId::new).map(idle).collect(),
            wake_times: vec![Time::NEVER; replicas],
        }
    }

    /// The time of the event that was last taken.
    #[inline]
    pub(super) fn now(&self) -> Time {
        self.now
    }

    #[inline]
    pub(super) fn schedule(&mut self, at: Time, timer: Timer) {
        self.timers_set += 1;
        self.timers.push(SetTimer { key: Key::new(at, self.timers_set), timer });
    }

    #[inline]
    pub(super) fn schedule_in(&mut self, delay: Time, timer: Timer) {
        self.schedule(self.now + delay, timer);
    }

    /// Replaces a replica's wake-up.
    #[inline]
    pub(super) fn set_wake(&mut self, replica: ReplicaId, at: Time) {
        if std::mem::replace(&mut self.wake_times[replica.index()], at) != at {
            self.wakes.change_priority(&replica, Key::of_wake(at, replica));
        }
    }

    /// Moves the clock to the next event.
    #[inline]
    pub(super) fn next(&mut self) -> Option<Event> {
        let wake = self.first_wake();
        if self.timers.peek().is_some_and(|first| wake.is_none_or(|(wake_at, _)| first.key.at() <= wake_at)) {
            let SetTimer { key, timer } = self.timers.pop()?;
            self.now = key.at();
            return Some(Event::Timer(timer));
        }
        let (at, replica) = wake.filter(|&(at, _)| at != Time::NEVER)?;
        self.now = at;
        Some(Event::Wake(replica))
    }

    /// Moves the clock to the next wake-up, if that is before `end`, and passes over any timers.
    pub(super) fn next_wake_before(&mut self, end: Time) -> Option<ReplicaId> {
        let (at, replica) = self.first_wake().filter(|&(at, _)| at < end)?;
        self.now = at;
        Some(replica)
    }

    #[inline]
    fn first_wake(&self) -> Option<(Time, ReplicaId)> {
        self.wakes.peek().map(|(&replica, Reverse(key))| (key.at(), replica))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_equal_times_timers_go_in_order_of_setting_and_then_replicas_by_id() {
        let (mut events, replicas) = (EventQueue::new(2), [0, 1].map(ReplicaId::new));
        events.set_wake(replicas[1], Time::SECOND);
        events.set_wake(replicas[0], Time::SECOND);
        events.schedule(Time::SECOND, Timer::Window);
        events.schedule(Time::SECOND, Timer::Sample);
        assert_eq!(events.next(), Some(Event::Timer(Timer::Window)));
        assert_eq!(events.next(), Some(Event::Timer(Timer::Sample)));
        for replica in replicas {
            assert_eq!(events.next(), Some(Event::Wake(replica)));
            events.set_wake(replica, Time::NEVER);
        }
        assert_eq!((events.next(), events.now()), (None, Time::SECOND));
    }

    #[test]
    fn a_new_wake_up_replaces_the_old_one() {
        let (mut events, replica) = (EventQueue::new(1), ReplicaId::new(0));
        events.set_wake(replica, Time::MILLISECOND);
        events.set_wake(replica, Time::DAY);
        events.schedule(Time::SECOND, Timer::Sample);
        assert_eq!(events.next(), Some(Event::Timer(Timer::Sample)));
        assert_eq!(events.next_wake_before(Time::DAY), None);
        assert_eq!((events.next(), events.now()), (Some(Event::Wake(replica)), Time::DAY));
    }
}
