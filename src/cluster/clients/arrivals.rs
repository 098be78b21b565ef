//! When one tenant starts its tasks: at the times of an open loop, or whenever a client of a closed loop is free.

use super::session::TaskEnd;
use crate::cluster::event_queue::{EventQueue, Timer};
use crate::cluster::ids::TenantId;
use crate::deployment::RunLength;
use crate::error::Result;
use crate::units::Time;
use crate::workload::{Task, Traffic};

/// A closed loop's client waits this long after a refusal, and starts a task at most this often, so that time moves.
const PAUSE_AFTER_REFUSAL: Time = Time::SECOND;
const SHORTEST_CYCLE: Time = Time::MILLISECOND;

/// Whether a tenant has stopped sending since it was last asked. It says so exactly once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(in crate::cluster) enum Sending {
    AsBefore,
    JustStopped,
}

enum State {
    /// Its next task was drawn to learn its time, and is `None` only while that task starts.
    OpenLoop {
        next: Option<Task>,
    },
    ClosedLoop {
        clients: u32,
    },
    /// A closed loop has drawn its last task, or found that there is none.
    Stopping,
    Stopped,
}

pub(super) struct Arrivals {
    tenant: TenantId,
    state: State,
}

impl Arrivals {
    pub(super) fn new(tenant: TenantId, clients: Option<u32>) -> Self {
        Self { tenant, state: clients.map_or(State::OpenLoop { next: None }, |clients| State::ClosedLoop { clients }) }
    }

    pub(super) fn start(&mut self, traffic: &mut Traffic<'_>, events: &mut EventQueue) -> Result<Sending> {
        if let State::ClosedLoop { clients } = self.state {
            for _ in 0..clients {
                events.schedule(Time::ZERO, Timer::Arrival(self.tenant));
            }
        }
        self.plan_next(traffic, events)
    }

    /// Answers [`Timer::Arrival`]. [`Arrivals::plan_next`] has to follow, once the task has started.
    #[inline]
    pub(super) fn take(&mut self, traffic: &mut Traffic<'_>, now: Time) -> Result<Option<Task>> {
        match &mut self.state {
            State::OpenLoop { next } => Ok(next.take()),
            State::ClosedLoop { .. } => {
                let task = traffic.next(now)?;
                if task.is_none() || traffic.is_spent() {
                    self.state = State::Stopping;
                }
                Ok(task.map(|(_, task)| task))
            }
            State::Stopping | State::Stopped => Ok(None),
        }
    }

    #[inline]
    pub(super) fn plan_next(&mut self, traffic: &mut Traffic<'_>, events: &mut EventQueue) -> Result<Sending> {
        match &mut self.state {
            State::ClosedLoop { .. } | State::Stopped => return Ok(Sending::AsBefore),
            State::OpenLoop { next } => {
                if let Some((at, task)) = traffic.next(events.now())? {
                    *next = Some(task);
                    events.schedule(at, Timer::Arrival(self.tenant));
                    return Ok(Sending::AsBefore);
                }
            }
            State::Stopping => {}
        }
        self.state = State::Stopped;
        Ok(Sending::JustStopped)
    }

    /// In a closed loop, the task's client is then free for another.
    #[inline]
    pub(super) fn task_ended(&self, task: TaskEnd, length: RunLength, events: &mut EventQueue) {
        if !matches!(self.state, State::ClosedLoop { .. }) {
            return;
        }
        let next = match length {
            _ if task.was_refused => task.ended + PAUSE_AFTER_REFUSAL,
            RunLength::Duration(_) => task.ended.max(task.started + SHORTEST_CYCLE),
            RunLength::Count(_) => task.ended,
        };
        events.schedule(next, Timer::Arrival(self.tenant));
    }
}
