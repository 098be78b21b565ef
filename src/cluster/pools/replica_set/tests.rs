use super::*;
use crate::cluster::fixtures::{queue_at, request, resolved, timers};

const AUTOSCALED: &str = "pools.main.autoscale={target_in_flight: 1, max_replicas: 3}";

fn replica_set(resolved: &ResolvedScenario) -> ReplicaSet<'_> {
    let deployment = resolved.deployments()[0].as_ref().unwrap();
    ReplicaSet::new(ReplicaSetId::new(0), PoolId::new(0), ReplicaId::new(0), deployment, resolved, Options::default())
}

fn outputs() -> EngineOutputs {
    EngineOutputs { events: Vec::new(), gaps: None }
}

/// Its wake-up goes to a queue of its own, so that a test's queue holds timers only.
fn assign(set: &mut ReplicaSet<'_>, request: &Request, origin: Origin) -> Result<Assignment, Refusal> {
    let submission = Submission {
        attempt: AttemptId::default(),
        request,
        role: Role::Colocated,
        origin,
        priority: 0,
        session: None,
    };
    set.assign(submission, &mut SessionAffinity::default(), &mut queue_at(0.0))
}

#[test]
fn only_a_request_from_the_gateway_passes_the_front_end() {
    let overheads = "{frontend: 5 ms, tokenize: 2 us, frontend_steps: 0, tuned_steps: 0}";
    let resolved = resolved(&[&format!("pools.main.engine={{base: vllm, overheads: {overheads}}}")]);
    let mut set = replica_set(&resolved);
    let arrives = |origin| assign(&mut set, &request(1000, 1), origin).unwrap().arrives;
    assert_eq!([Origin::Gateway, Origin::Partner].map(arrives), [Time::from_ms(7.0), Time::ZERO]);
}

#[test]
fn a_request_beyond_the_context_limit_is_refused_before_it_is_routed() {
    let resolved = resolved(&["pools.main.engine={base: vllm, max_context: 1000}"]);
    let mut set = replica_set(&resolved);
    assert!(assign(&mut set, &request(900, 100), Origin::Gateway).is_ok());
    assert_eq!(assign(&mut set, &request(900, 101), Origin::Gateway).err(), Some(Refusal::TooLongForModel));
    assert_eq!(set.in_flight(), 1);
}

#[test]
fn a_failed_replica_takes_no_requests_until_it_recovers() {
    let (resolved, mut events) = (resolved(&[]), queue_at(10.0));
    let mut set = replica_set(&resolved);
    let failure = Failure { at: events.now(), duration: Some(Time::from_secs(5.0)), replicas: 2 };
    assert_eq!(set.fail(&failure, &mut events), [ReplicaId::new(0)]);
    assert_eq!(assign(&mut set, &request(1, 1), Origin::Gateway).err(), Some(Refusal::NoReplica));
    assert_eq!(set.load(), f64::INFINITY);

    let [(at, Timer::Ready { replica, version })] = timers(&mut events)[..] else { panic!("no recovery is due") };
    set.bring_up(replica, version, &mut outputs(), &mut events);
    assert_eq!((at, set.load()), (Time::from_secs(15.0), 0.0));
}

#[test]
fn a_draining_replica_is_paid_for_until_its_last_request_ends() {
    let resolved = resolved(&["pools.main.replicas=3", AUTOSCALED]);
    let mut set = replica_set(&resolved);
    let [_, second] = [(); 2].map(|()| assign(&mut set, &request(1, 1), Origin::Gateway).unwrap());
    set.keep_replicas(1, Time(10));
    set.release(&second, Time(25));
    set.close_period(Time(100), Time(100), &mut outputs());
    assert_eq!(set.record(Bytes::ZERO).billed, 100 + 25 + 10);
}

#[test]
fn a_draining_replica_comes_back_at_once_and_one_that_is_off_has_to_start() {
    let (resolved, mut events) = (resolved(&["pools.main.replicas=2", AUTOSCALED]), queue_at(0.0));
    let mut set = replica_set(&resolved);
    for _ in 0..2 {
        assign(&mut set, &request(1, 1), Origin::Gateway).unwrap();
    }
    set.keep_replicas(1, Time::ZERO);
    assert_eq!(set.load(), 2.0);
    set.add_replicas(2, Time::SECOND, &mut events);
    assert_eq!((set.load(), set.active().len()), (1.0, 3));
    assert_eq!(timers(&mut events), [(Time::SECOND, Timer::Ready { replica: ReplicaId::new(2), version: 1 })]);
}

#[test]
fn a_replica_that_is_removed_while_it_starts_never_comes_up() {
    let (resolved, mut events) = (resolved(&[AUTOSCALED]), queue_at(0.0));
    let mut set = replica_set(&resolved);
    set.add_replicas(1, Time::SECOND, &mut events);
    set.keep_replicas(1, Time::MILLISECOND);
    let [(_, Timer::Ready { replica, version })] = timers(&mut events)[..] else { panic!("no start is due") };
    set.bring_up(replica, version, &mut outputs(), &mut events);
    assert_eq!(set.active(), [ReplicaId::new(0)]);
}
