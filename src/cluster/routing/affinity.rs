//! Keeping a session on the replica that has its context cached.

use slotmap::SecondaryMap;

use crate::cluster::ids::{ReplicaId, SessionId};

/// The replica that took each session's last prompt, in whichever pool. A session that has ended gives way to the next
/// in its slot, so the table grows only with the sessions that are open at once.
#[derive(Debug, Default)]
pub(in crate::cluster) struct SessionAffinity {
    last: SecondaryMap<SessionId, ReplicaId>,
}

impl SessionAffinity {
    pub(super) fn last_replica(&self, session: SessionId) -> Option<ReplicaId> {
        self.last.get(session).copied()
    }

    pub(super) fn remember(&mut self, session: SessionId, replica: ReplicaId) {
        self.last.insert(session, replica);
    }
}
