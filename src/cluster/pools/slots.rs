//! Which replicas of a pool are on, and the time that is paid for them.

use crate::cluster::ids::{PerReplica, ReplicaId};
use crate::units::Time;

/// Every status but `Off` is paid for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Off,
    Starting,
    Up,
    /// It takes no more requests, and goes off when its last has ended.
    Draining,
    Failed,
}

#[derive(Debug, Clone, Copy)]
struct ReplicaSlot {
    status: Status,
    /// Counts changes of status, so that a timer can tell that it was overtaken by one.
    version: u32,
}

/// A slot for each replica that a pool can have.
pub(super) struct ReplicaSlots {
    slots: PerReplica<ReplicaSlot>,
    on: u32,
    /// Picoseconds, summed over the replicas, up to `billed_until`.
    billed: u128,
    billed_until: Time,
}

impl ReplicaSlots {
    /// All are off at first.
    pub(super) fn new(first: ReplicaId, count: u32) -> Self {
        let slots = PerReplica::new(first, count, || ReplicaSlot { status: Status::Off, version: 0 });
        Self { slots, on: 0, billed: 0, billed_until: Time::ZERO }
    }

    #[inline]
    pub(super) fn status(&self, replica: ReplicaId) -> Status {
        self.slots[replica].status
    }

    pub(super) fn version(&self, replica: ReplicaId) -> u32 {
        self.slots[replica].version
    }

    pub(super) fn with_status(&self, status: Status) -> impl Iterator<Item = ReplicaId> {
        self.slots.iter().filter(move |(_, slot)| slot.status == status).map(|(replica, _)| replica)
    }

    /// How many are not off.
    pub(super) fn on(&self) -> u32 {
        self.on
    }

    pub(super) fn set_status(&mut self, replica: ReplicaId, status: Status, now: Time) {
        self.bill(now);
        let slot = &mut self.slots[replica];
        self.on = self.on + u32::from(status != Status::Off) - u32::from(slot.status != Status::Off);
        slot.status = status;
        slot.version += 1;
    }

    /// The replicas' picoseconds since the bill was last taken.
    pub(super) fn take_bill(&mut self, until: Time) -> u128 {
        self.bill(until);
        std::mem::take(&mut self.billed)
    }

    fn bill(&mut self, until: Time) {
        self.billed += u128::from(self.on) * u128::from((until - self.billed_until).0);
        self.billed_until = until;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_is_paid_for_from_its_start_until_it_is_off() {
        let [first, second] = [4, 5].map(ReplicaId::new);
        let mut slots = ReplicaSlots::new(first, 2);
        slots.set_status(first, Status::Up, Time(0));
        slots.set_status(second, Status::Starting, Time(10));
        slots.set_status(second, Status::Up, Time(30));
        slots.set_status(first, Status::Failed, Time(40));
        assert_eq!(slots.take_bill(Time(50)), 50 + 40);
        slots.set_status(second, Status::Off, Time(60));
        assert_eq!((slots.take_bill(Time(100)), slots.on()), (50 + 10, 1));
    }
}
