//! Moving a prompt's KV from a prefill replica to a decode replica, over the one link that each replica has.

mod link;

use self::link::Link;
use super::event_queue::{EventQueue, Timer};
use super::ids::{ReplicaId, ReplicaSetId};
use super::pools::Assignment;
use crate::deployment::{Deployment, ResolvedScenario};
use crate::metrics::Span;
use crate::replica::AttemptId;
use crate::scenario::KvTransfer;
use crate::units::{Bytes, Time};

/// The order in which a disaggregated request takes its two replicas.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum HandoffOrder {
    /// Its prompt is too short to be worth moving, so the decode replica computes it.
    DecodeOnly,
    /// The decode replica sets memory aside before the prompt is computed.
    DecodeFirst,
    PrefillFirst,
}

/// How far one request's KV has come.
#[derive(Debug, Clone, Copy)]
pub(super) struct KvProgress {
    unsent: Bytes,
    /// A part that is under way counts once on the sender's link, and once on the receiver's.
    links_busy: u8,
}

impl KvProgress {
    /// One link has carried its part.
    pub(super) fn link_done(&mut self) {
        self.links_busy -= 1;
    }

    pub(super) fn is_moving(&self) -> bool {
        self.links_busy > 0
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.unsent > Bytes::ZERO
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum KvPart {
    /// All but the last layer, which can leave while the prompt is computed.
    EarlyLayers,
    Rest,
}

/// One replica set's side of its transfers.
struct Endpoint<'a> {
    deployment: &'a Deployment,
    latency: Time,
    measured_bytes: Bytes,
}

pub(super) struct KvTransfers<'a> {
    settings: KvTransfer,
    endpoints: Vec<Endpoint<'a>>,
    links: Vec<Link>,
}

impl<'a> KvTransfers<'a> {
    /// `deployments` are those of the replica sets, in order.
    pub(super) fn new(resolved: &ResolvedScenario, deployments: impl Iterator<Item = &'a Deployment>) -> Self {
        let (mut endpoints, mut links) = (Vec::new(), Vec::new());
        for deployment in deployments {
            endpoints.push(Endpoint {
                deployment,
                latency: resolved.link_latency(deployment),
                measured_bytes: Bytes::ZERO,
            });
            let link = Link::new(resolved.link_bandwidth(deployment));
            links.extend(std::iter::repeat_n(link, deployment.pool.most_replicas() as usize));
        }
        Self { settings: resolved.scenario().kv_transfer, endpoints, links }
    }

    pub(super) fn is_layerwise(&self) -> bool {
        self.settings.layerwise
    }

    pub(super) fn order(&self, prompt_tokens: u32, receiver: ReplicaSetId) -> HandoffOrder {
        let engine = &self.endpoints[receiver.index()].deployment.pool.engine;
        if prompt_tokens < self.settings.min_input_tokens {
            HandoffOrder::DecodeOnly
        } else if self.settings.layerwise || engine.handoff.reserve_first {
            HandoffOrder::DecodeFirst
        } else {
            HandoffOrder::PrefillFirst
        }
    }

    /// What a transfer takes after its last byte has left.
    pub(super) fn latency(&self, receiver: ReplicaSetId) -> Time {
        self.endpoints[receiver.index()].latency
    }

    /// Sent and received by a set's replicas, in the transfers that started in the measured part of the run.
    pub(super) fn measured_bytes(&self, set: ReplicaSetId) -> Bytes {
        self.endpoints[set.index()].measured_bytes
    }

    /// The KV of `tokens` in the sender's format, of which nothing has left yet.
    pub(super) fn prepare(&self, sender: ReplicaSetId, tokens: u32) -> KvProgress {
        let deployment = self.endpoints[sender.index()].deployment;
        KvProgress { unsent: deployment.kv_bytes.of(tokens.into(), deployment.kv.window), links_busy: 0 }
    }

    /// Starts a part on the links of its sender and of its receiver. It has arrived when both have carried it.
    pub(super) fn send(
        &mut self,
        attempt: AttemptId,
        kv: &mut KvProgress,
        part: KvPart,
        [sender, receiver]: [&Assignment; 2],
        measured: Span,
        events: &mut EventQueue,
    ) {
        let layers = || f64::from(self.endpoints[sender.set().index()].deployment.pool.model.depth());
        let bytes = match part {
            KvPart::EarlyLayers => kv.unsent * (1.0 - 1.0 / layers()),
            KvPart::Rest => kv.unsent,
        };
        kv.unsent = kv.unsent - bytes;
        for end in [sender, receiver] {
            kv.links_busy += 1;
            if measured.is_open() {
                self.endpoints[end.set().index()].measured_bytes += bytes;
            }
            self.links[end.replica().index()].start(events.now(), bytes, attempt);
            self.set_timer(end.replica(), events);
        }
    }

    /// Answers [`Timer::Link`] with the attempt whose part the link has carried, unless the timer was overtaken.
    #[inline]
    pub(super) fn link_due(&mut self, replica: ReplicaId, version: u32, events: &mut EventQueue) -> Option<AttemptId> {
        let link = &mut self.links[replica.index()];
        if link.version() != version {
            return None;
        }
        let attempt = link.finish(events.now());
        self.set_timer(replica, events);
        attempt
    }

    #[inline]
    fn set_timer(&self, replica: ReplicaId, events: &mut EventQueue) {
        let link = &self.links[replica.index()];
        if let Some(end) = link.next_end() {
            events.schedule(end, Timer::Link { replica, version: link.version() });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::event_queue::Event;
    use crate::cluster::fixtures::{queue_at, request, resolved};
    use crate::cluster::options::Options;
    use crate::cluster::pools::{Origin, Pools, Submission};
    use crate::scenario::Role;

    const PREFILL: ReplicaSetId = ReplicaSetId::new(0);
    const DECODE: ReplicaSetId = ReplicaSetId::new(1);

    /// Its links carry the KV of 1,000 tokens a second.
    fn disaggregated(setting: &str) -> ResolvedScenario {
        let decode = "pools.decode={hardware: h100-sxm, role: decode}";
        resolved(&["pools.main.role=prefill", decode, "kv_transfer.bandwidth=131.072 MB/s", setting])
    }

    /// Sends each part of 3,200 tokens when the last has arrived. Returns those times, and the bytes that are counted.
    fn move_kv(parts: &[KvPart], measured: Span) -> (Vec<f64>, f64) {
        let (resolved, request, attempt) = (disaggregated("seed=1"), request(3200, 1), AttemptId::default());
        let mut pools = Pools::new(&resolved, Options::default());
        let [sender, receiver] = [(PREFILL, Role::Prefill), (DECODE, Role::Decode)].map(|(set, role)| {
            let submission =
                Submission { attempt, request: &request, role, origin: Origin::Partner, priority: 0, session: None };
            pools.assign(set, submission, &mut queue_at(0.0)).unwrap()
        });
        let (mut transfers, mut events) = (KvTransfers::new(&resolved, pools.deployments()), queue_at(0.0));
        let (mut kv, mut arrivals) = (transfers.prepare(PREFILL, request.input), Vec::new());
        for &part in parts {
            assert!(kv.has_unsent());
            transfers.send(attempt, &mut kv, part, [&sender, &receiver], measured, &mut events);
            while kv.is_moving() {
                let Some(Event::Timer(Timer::Link { replica, version })) = events.next() else { panic!("KV is stuck") };
                assert_eq!(transfers.link_due(replica, version, &mut events), Some(attempt));
                assert_eq!(transfers.link_due(replica, version, &mut events), None);
                kv.link_done();
            }
            arrivals.push(events.now().secs());
        }
        assert!(!kv.has_unsent());
        (arrivals, transfers.measured_bytes(DECODE).0)
    }

    #[test]
    fn kv_takes_its_bytes_over_the_bandwidth_and_counts_only_while_measured() {
        assert_eq!(move_kv(&[KvPart::Rest], Span::starting_at(Time::ZERO)), (vec![3.2], 3200.0 * 131_072.0));
        assert_eq!(move_kv(&[KvPart::Rest], Span::NOT_BEGUN), (vec![3.2], 0.0));
    }

    #[test]
    fn the_early_layers_leave_one_of_32_behind() {
        let (arrivals, _) = move_kv(&[KvPart::EarlyLayers, KvPart::Rest], Span::NOT_BEGUN);
        assert_eq!(arrivals, [3.1, 3.2]);
    }

    #[test]
    fn short_prompts_are_not_moved_and_layers_need_their_memory_first() {
        let order = |setting: &str, prompt_tokens: u32| {
            let resolved = disaggregated(setting);
            KvTransfers::new(&resolved, resolved.deployments().iter().flatten()).order(prompt_tokens, DECODE)
        };
        assert_eq!(order("kv_transfer.min_input_tokens=100", 99), HandoffOrder::DecodeOnly);
        assert_eq!(order("kv_transfer.min_input_tokens=100", 100), HandoffOrder::PrefillFirst);
        assert_eq!(order("kv_transfer.layerwise=true", 100), HandoffOrder::DecodeFirst);
    }
}
