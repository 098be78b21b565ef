//! The measurement window: it opens when the ramp is over, and closes when the drain begins.
//!
//! It counts tasks, which are single requests or whole sessions.

use super::event_queue::{EventQueue, Timer};
use crate::metrics::{LastArrival, Span};
use crate::scenario::Measure;
use crate::units::Time;

/// The ramp is over when this many times as many tasks have ended as are being served.
const RAMP_TURNOVERS: u64 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Ramp,
    Opening,
    Steady,
    Closing,
    Drain,
    /// The whole run is measured, so the window never moves.
    Whole,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Moved {
    Opened,
    Closed,
}

pub(super) struct MeasurementWindow {
    state: State,
    span: Span,
    /// Of all closed loops together.
    clients: u64,
    tenants_sending: usize,
    open_tasks: u64,
    /// Those of the open tasks that have not had a first token.
    unanswered_tasks: u64,
    ended_tasks: u64,
    last_arrival: LastArrival,
}

impl MeasurementWindow {
    pub(super) fn new(measure: Measure, tenants: usize, clients: u64) -> Self {
        let (state, span) = match measure {
            Measure::All => (State::Whole, Span::starting_at(Time::ZERO)),
            Measure::Steady => (State::Ramp, Span::NOT_BEGUN),
        };
        Self {
            state,
            span,
            clients,
            tenants_sending: tenants,
            open_tasks: 0,
            unanswered_tasks: 0,
            ended_tasks: 0,
            last_arrival: LastArrival::default(),
        }
    }

    pub(super) fn measure(&self) -> Measure {
        if self.state == State::Whole { Measure::All } else { Measure::Steady }
    }

    /// The measured part, as far as it is known.
    #[inline]
    pub(super) fn span(&self) -> Span {
        self.span
    }

    pub(super) fn last_arrival(&self) -> LastArrival {
        self.last_arrival
    }

    #[inline]
    pub(super) fn is_run_over(&self) -> bool {
        self.open_tasks == 0 && self.tenants_sending == 0
    }

    #[inline]
    pub(super) fn task_started(&mut self) {
        self.open_tasks += 1;
        self.unanswered_tasks += 1;
    }

    /// Once for each task, at its first token or at its first request's end without one.
    #[inline]
    pub(super) fn task_answered(&mut self, events: &mut EventQueue) {
        self.unanswered_tasks -= 1;
        self.review(events);
    }

    #[inline]
    pub(super) fn task_ended(&mut self, events: &mut EventQueue) {
        self.open_tasks -= 1;
        self.ended_tasks += 1;
        self.review(events);
    }

    /// A tenant has started its last task, while `waiting` requests were in the replicas' queues.
    pub(super) fn tenant_stopped(&mut self, waiting: u32, events: &mut EventQueue) {
        self.tenants_sending -= 1;
        self.last_arrival = LastArrival { at: events.now(), tasks: self.open_tasks + self.ended_tasks, waiting };
        self.review(events);
    }

    /// Answers [`Timer::Window`].
    pub(super) fn advance(&mut self, events: &mut EventQueue) -> Moved {
        if self.state == State::Opening {
            self.state = State::Steady;
            self.span.from = events.now();
            self.review(events);
            Moved::Opened
        } else {
            self.state = State::Drain;
            self.span.to = events.now();
            Moved::Closed
        }
    }

    /// The window moves one tick later, so that every step that ends now is on the same side of it.
    #[inline]
    fn review(&mut self, events: &mut EventQueue) {
        self.state = match self.state {
            State::Ramp if self.is_ramp_over() => State::Opening,
            State::Steady if self.tenants_sending == 0 && self.unanswered_tasks == 0 => State::Closing,
            _ => return,
        };
        events.schedule_in(Time::TICK, Timer::Window);
    }

    fn is_ramp_over(&self) -> bool {
        let being_served = self.open_tasks - self.unanswered_tasks;
        self.ended_tasks >= RAMP_TURNOVERS * being_served.max(self.clients).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::fixtures::{queue_at, timers};

    fn serve_one(window: &mut MeasurementWindow, events: &mut EventQueue) {
        window.task_started();
        window.task_answered(events);
        window.task_ended(events);
    }

    #[test]
    fn it_opens_a_tick_after_each_client_has_ended_two_tasks() {
        let (mut window, mut events) = (MeasurementWindow::new(Measure::Steady, 1, 3), queue_at(5.0));
        (0..5).for_each(|_| serve_one(&mut window, &mut events));
        assert_eq!(timers(&mut events), []);
        serve_one(&mut window, &mut events);
        let opens = Time::from_secs(5.0) + Time::TICK;
        assert_eq!(timers(&mut events), [(opens, Timer::Window)]);
        assert_eq!((window.advance(&mut events), window.span()), (Moved::Opened, Span::starting_at(opens)));
    }

    #[test]
    fn it_closes_once_the_last_task_has_its_first_token() {
        let (mut window, mut events) = (MeasurementWindow::new(Measure::Steady, 1, 0), queue_at(0.0));
        (0..2).for_each(|_| serve_one(&mut window, &mut events));
        timers(&mut events);
        window.advance(&mut events);
        window.task_started();
        window.tenant_stopped(1, &mut events);
        assert_eq!(timers(&mut events), []);
        assert_eq!(window.last_arrival(), LastArrival { at: Time(1), tasks: 3, waiting: 1 });

        window.task_answered(&mut events);
        assert_eq!(timers(&mut events), [(Time(2), Timer::Window)]);
        assert_eq!((window.advance(&mut events), window.span()), (Moved::Closed, Span { from: Time(1), to: Time(2) }));
        assert!(!window.is_run_over());
        window.task_ended(&mut events);
        assert!(window.is_run_over());
    }

    #[test]
    fn a_run_that_is_measured_whole_never_moves_it() {
        let (mut window, mut events) = (MeasurementWindow::new(Measure::All, 1, 1), queue_at(1.0));
        (0..10).for_each(|_| serve_one(&mut window, &mut events));
        window.tenant_stopped(0, &mut events);
        assert_eq!((timers(&mut events), window.span()), (vec![], Span::starting_at(Time::ZERO)));
    }
}
