use crate::cluster::clients::{Clients, Sending, Started, TaskState};
use crate::cluster::event_queue::{EventQueue, Timer};
use crate::cluster::fixtures::{queue_at, resolved, timers};
use crate::cluster::ids::{SessionId, TenantId};
use crate::metrics::{Ending, Refusal};
use crate::replica::{AttemptId, Timing};
use crate::units::Time;

const TENANT: TenantId = TenantId::new(0);
const SERVED: Ending = Ending::Served(0);
const SHED: Ending = Ending::Refused(Refusal::Shed);

fn arrival(seconds: f64) -> (Time, Timer) {
    (Time::from_secs(seconds), Timer::Arrival(TENANT))
}

fn send_request(clients: &mut Clients<'_>, events: &mut EventQueue) -> AttemptId {
    let Some(Started::Request(attempt)) = clients.start_task(TENANT, events.now()).unwrap() else {
        panic!("no request")
    };
    clients.send(attempt, events);
    attempt
}

fn end_at(
    seconds: f64,
    attempt: AttemptId,
    ending: Ending,
    clients: &mut Clients<'_>,
    events: &mut EventQueue,
) -> TaskState {
    let outcome = clients.outcome(attempt, ending, &Timing::instant(Time::from_secs(seconds)));
    clients.end(attempt, &outcome, events)
}

fn turn(session: SessionId, clients: &mut Clients<'_>, now: Time) -> Vec<AttemptId> {
    clients.begin_turn(session);
    std::iter::from_fn(|| clients.next_of_turn(session, now)).collect()
}

#[test]
fn an_open_loop_keeps_its_times_and_stops_after_its_last_task() {
    let resolved =
        resolved(&["workload.concurrency=null", "workload.rate=2/s", "workload.arrivals=even", "workload.requests=3"]);
    let (mut clients, mut events) = (Clients::new(&resolved).unwrap(), queue_at(0.0));
    assert_eq!(clients.start_tenant(TENANT, &mut events).unwrap(), Sending::AsBefore);
    for (seconds, sending) in [(0.0, Sending::AsBefore), (0.5, Sending::AsBefore), (1.0, Sending::JustStopped)] {
        assert_eq!(timers(&mut events), [arrival(seconds)]);
        let attempt = send_request(&mut clients, &mut events);
        assert_eq!(end_at(seconds, attempt, SERVED, &mut clients, &mut events), TaskState::RequestEnded);
        assert_eq!(clients.plan_next_task(TENANT, &mut events).unwrap(), sending);
    }
    assert_eq!(timers(&mut events), []);
}

#[test]
fn a_client_of_a_closed_loop_sends_again_when_it_has_its_answer_or_a_second_after_a_refusal() {
    let resolved = resolved(&["workload.concurrency=2", "client.rtt=200 ms"]);
    let (mut clients, mut events) = (Clients::new(&resolved).unwrap(), queue_at(0.0));
    assert_eq!(clients.start_tenant(TENANT, &mut events).unwrap(), Sending::AsBefore);
    assert_eq!(timers(&mut events), [arrival(0.0); 2]);
    for ending in [SERVED, SHED] {
        let attempt = send_request(&mut clients, &mut events);
        end_at(3.0, attempt, ending, &mut clients, &mut events);
    }
    assert_eq!(timers(&mut events), [arrival(3.1), arrival(4.1)]);
}

#[test]
fn a_retry_has_a_new_id_and_a_time_out_of_its_own() {
    let resolved = resolved(&["client={rtt: 200 ms, timeout: 5 s, retries: {max: 1}}"]);
    let (mut clients, mut events) = (Clients::new(&resolved).unwrap(), queue_at(0.0));
    let first = send_request(&mut clients, &mut events);
    assert_eq!(timers(&mut events), [(Time::from_secs(5.0), Timer::Timeout(first))]);
    assert!(clients.time_out(first) && clients.retry(first, Refusal::TimedOut, &mut events));
    assert!(!clients.time_out(first));

    let [(at, Timer::Retry(second))] = timers(&mut events)[..] else { panic!("no retry is due") };
    assert_eq!((at.secs(), clients.send(second, &mut events).lost.secs()), (5.0, 5.0));
    assert_eq!(timers(&mut events), [(Time::from_secs(10.0), Timer::Timeout(second))]);
    assert!(!clients.retry(second, Refusal::TimedOut, &mut events));
}

#[test]
fn a_session_thinks_after_the_last_answer_of_a_turn_and_stops_at_a_refusal() {
    let session = "workload.session={turns: 2, parallel_calls: 2, think_time: 10 s}";
    let resolved = resolved(&["workload.requests=null", "workload.sessions=1", session]);
    for (last_ending, duration) in [(SERVED, Some(Time::from_secs(15.0))), (SHED, None)] {
        let (mut clients, mut events) = (Clients::new(&resolved).unwrap(), queue_at(0.0));
        let Some(Started::Session(session)) = clients.start_task(TENANT, Time::ZERO).unwrap() else {
            panic!("no session")
        };
        let first = turn(session, &mut clients, Time::ZERO);
        assert_eq!([first[0], first[0], first[1]].map(|attempt| clients.answers_task(attempt)), [true, false, false]);
        assert_eq!(end_at(3.0, first[0], SERVED, &mut clients, &mut events), TaskState::SessionGoesOn);
        assert_eq!(end_at(2.0, first[1], SERVED, &mut clients, &mut events), TaskState::SessionGoesOn);
        assert_eq!(timers(&mut events), [(Time::from_secs(13.0), Timer::NextTurn(session))]);

        let second = turn(session, &mut clients, events.now());
        end_at(14.0, second[0], last_ending, &mut clients, &mut events);
        assert_eq!(end_at(15.0, second[1], SERVED, &mut clients, &mut events), TaskState::SessionEnded { duration });
        assert_eq!(clients.open_count(), 0);
    }
}
