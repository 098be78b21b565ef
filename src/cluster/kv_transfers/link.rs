//! A link that its transfers share equally: processor sharing, in virtual time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::replica::AttemptId;
use crate::units::{Bandwidth, Bytes, Time};

#[derive(Debug, Clone)]
pub(super) struct Link {
    bandwidth: Bandwidth,
    /// The picoseconds of sole use that each transfer has had since the link was last idle.
    virtual_time: u64,
    updated: Time,
    /// By the virtual time at which they end.
    transfers: BinaryHeap<Reverse<(u64, AttemptId)>>,
    /// Changes whenever the next end moves.
    version: u32,
}

impl Link {
    pub(super) fn new(bandwidth: Bandwidth) -> Self {
        Self { bandwidth, virtual_time: 0, updated: Time::ZERO, transfers: BinaryHeap::new(), version: 0 }
    }

    pub(super) fn version(&self) -> u32 {
        self.version
    }

    fn advance(&mut self, now: Time) {
        self.virtual_time = (now - self.updated)
            .0
            .checked_div(self.transfers.len() as u64)
            .map_or(0, |share| self.virtual_time + share);
        self.updated = now;
        self.version = self.version.wrapping_add(1);
    }

    pub(super) fn start(&mut self, now: Time, bytes: Bytes, attempt: AttemptId) {
        self.advance(now);
        let alone = Time::from_secs((bytes / self.bandwidth).0);
        self.transfers.push(Reverse((self.virtual_time.saturating_add(alone.0), attempt)));
    }

    /// When the next transfer ends, if nothing else starts.
    pub(super) fn next_end(&self) -> Option<Time> {
        let Reverse((end, _)) = self.transfers.peek()?;
        Some(self.updated + Time(end.saturating_sub(self.virtual_time).saturating_mul(self.transfers.len() as u64)))
    }

    /// Ends the transfer that [`Link::next_end`] named.
    pub(super) fn finish(&mut self, now: Time) -> Option<AttemptId> {
        self.advance(now);
        self.transfers.pop().map(|Reverse((_, attempt))| attempt)
    }
}

#[cfg(test)]
mod tests {
    use slotmap::KeyData;

    use super::*;

    #[test]
    fn transfers_share_the_link_while_they_overlap() {
        let (mut link, attempt) = (Link::new(Bandwidth(1e9)), |slot| AttemptId::from(KeyData::from_ffi(slot)));
        link.start(Time::ZERO, Bytes(2e9), attempt(0));
        link.start(Time::SECOND, Bytes(3e9), attempt(1));
        // The first has 1 GB left, at half speed. The second then has 2 GB left, alone.
        assert_eq!(link.next_end(), Some(Time::from_secs(3.0)));
        assert_eq!(link.finish(Time::from_secs(3.0)), Some(attempt(0)));
        assert_eq!(link.next_end(), Some(Time::from_secs(5.0)));
    }
}
