//! Collectives, inside the scale-up domain and between nodes.

use super::{Cost, Device};
use crate::profile::Topology;

/// Over PCIe, NCCL's bus bandwidth falls with this power of the group's size: 20, 5 and 2 GB/s on 2, 4 and 8 L40S.
const PCIE_FALLOFF: f64 = 1.66;
/// Share of a network card's rate that a collective reaches.
const NETWORK_SHARE: f64 = 0.8;

impl Device {
    /// Devices per node and nodes, for a group.
    fn span(&self, devices: f64) -> (f64, f64) {
        let nodes = (devices / f64::from(self.hardware.scale_up.devices)).ceil();
        (devices / nodes, nodes)
    }

    /// Seconds for each device of a group within one node to send `bytes`.
    fn inside(&self, bytes: f64, devices: f64) -> f64 {
        let link = self.hardware.scale_up;
        let share = match link.topology {
            _ if devices <= 1.0 => return 0.0,
            Topology::Switched => 1.0,
            Topology::Mesh => (devices - 1.0) / f64::from(link.devices - 1),
            Topology::Pcie => (2.0 / devices).powf(PCIE_FALLOFF).min(1.0),
        };
        bytes / (link.bandwidth.0 * share)
            * (self.slowdown.links / self.hardware.kernels.collective.bandwidth.0).max(1.0)
    }

    /// Seconds for each device to send `bytes` through its network card, in `rounds` dependent messages.
    fn between(&self, bytes: f64, rounds: f64) -> f64 {
        let network = self.hardware.scale_out;
        let floor = if rounds > 1.0 { self.hardware.kernels.collective.network_floor.secs() } else { 0.0 };
        floor
            + rounds * network.latency.secs()
            + bytes / network.bandwidth.0 * (self.slowdown.links / NETWORK_SHARE).max(1.0)
    }

    /// Sums `bytes` over a group: within each node, then across nodes.
    pub fn all_reduce(&self, bytes: f64, devices: f64) -> Cost {
        if devices <= 1.0 {
            return Cost::default();
        }
        let collective = self.hardware.kernels.collective;
        let (local, nodes) = self.span(devices);
        let floor = (collective.floor.secs() + collective.per_doubling.secs() * (devices.log2() - 1.0))
            * self.slowdown.link_floors;
        let ring = |members: f64| 2.0 * (members - 1.0) / members;
        let across =
            self.between(bytes / local * ring(nodes), if nodes > 1.0 { 2.0 + 2.0 * nodes.log2() } else { 0.0 });
        Cost::links(floor + self.inside(bytes * ring(local), local) + across)
    }

    /// Each device of a group sends `bytes`, in equal parts to all members.
    pub(super) fn exchange(&self, bytes: f64, devices: f64) -> Cost {
        if devices <= 1.0 {
            return Cost::default();
        }
        let (local, nodes) = self.span(devices);
        let near = self.inside(bytes * (local - 1.0) / devices, local);
        let far = if nodes > 1.0 { self.between(bytes * (devices - local) / devices, 4.0) } else { 0.0 };
        Cost::links(self.hardware.kernels.collective.exchange_floor.secs() * self.slowdown.link_floors + near.max(far))
    }

    /// Each device sends `bytes` to its peer in the next group, in a replica of `devices`.
    pub(super) fn pass_on(&self, bytes: f64, devices: f64) -> Cost {
        let floor = self.hardware.kernels.collective.floor.secs() * self.slowdown.link_floors;
        Cost::links(floor + if self.span(devices).1 > 1.0 { self.between(bytes, 1.0) } else { self.inside(bytes, 2.0) })
    }
}
