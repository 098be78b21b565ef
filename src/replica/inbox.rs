//! Commands on their way to a replica. Each takes effect in the first step that is planned after it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::sequence::Handle;
use crate::units::Time;

/// Something that reaches a replica from outside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Command {
    Arrive,
    /// The request's KV has come from its prefill worker.
    Resume,
    /// Forget the request and free its KV, whatever its status.
    Cancel,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Message {
    pub at: Time,
    pub command: Command,
    pub handle: Handle,
}

/// Messages leave by time, then by command, then by handle, so a request arrives before it is cancelled.
#[derive(Debug, Default)]
pub(super) struct Inbox(BinaryHeap<Reverse<Message>>);

impl Inbox {
    #[inline]
    pub(super) fn push(&mut self, message: Message) {
        self.0.push(Reverse(message));
    }

    /// [`Time::NEVER`] if it is empty.
    #[inline]
    pub(super) fn next_at(&self) -> Time {
        self.0.peek().map_or(Time::NEVER, |Reverse(message)| message.at)
    }

    #[inline]
    pub(super) fn pop_before(&mut self, before: Time) -> Option<Message> {
        if self.next_at() < before { self.0.pop().map(|Reverse(message)| message) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replica::fixtures::{attempt, request};
    use crate::replica::sequence::Sequences;
    use crate::scenario::Role;

    #[test]
    fn commands_leave_strictly_after_their_time_and_arrivals_before_cancellations() {
        let handle = Sequences::default().insert(attempt(), request(1, 1), Role::Colocated, 0, Time::ZERO);
        let mut inbox = Inbox::default();
        for command in [Command::Cancel, Command::Arrive] {
            inbox.push(Message { at: Time(5), command, handle });
        }
        let popped = [5, 6, 6, 6].map(|before| inbox.pop_before(Time(before)).map(|message| message.command));
        assert_eq!(popped, [None, Some(Command::Arrive), Some(Command::Cancel), None]);
        assert_eq!(inbox.next_at(), Time::NEVER);
    }
}
