//! Collectives, inside the scale-up domain and between nodes.

use super::breakdown::Cost;
use super::device::Device;
use crate::profile::Topology;
use crate::units::{Bandwidth, Bytes, Seconds};

/// Over PCIe, NCCL's bus bandwidth falls with this power of the group's size: 20, 5 and 2 GB/s on 2, 4 and 8 L40S.
const PCIE_FALLOFF: f64 = 1.66;
/// Share of a network card's rate that a collective reaches.
const NETWORK_SHARE: f64 = 0.8;

/// Like devices that communicate, spread evenly over as few nodes as hold them.
#[derive(Debug, Clone, Copy)]
pub struct DeviceGroup<'a> {
    device: &'a Device,
    size: f64,
    nodes: f64,
    per_node: f64,
}

impl<'a> DeviceGroup<'a> {
    /// A group of `size` such devices.
    pub fn new(device: &'a Device, size: f64) -> Self {
        let nodes = (size / f64::from(device.hardware().scale_up.devices)).ceil();
        Self { device, size, nodes, per_node: size / nodes }
    }

    /// Sums `bytes` over the group: in a ring within each node, then in one across nodes.
    pub fn all_reduce(self, bytes: Bytes) -> Cost {
        let Self { device, size, nodes, per_node } = self;
        if size <= 1.0 {
            return Cost::default();
        }
        let collective = device.hardware().kernels.collective;
        let floor = (collective.floor.seconds() + collective.per_doubling.seconds() * (size.log2() - 1.0))
            * device.slowdown().link_floors;
        let ring = |members: f64| 2.0 * (members - 1.0) / members;
        let rounds = if nodes > 1.0 { 2.0 + 2.0 * nodes.log2() } else { 0.0 };
        let across = self.between_nodes(bytes / per_node * ring(nodes), rounds);
        Cost::links(floor + self.within_node(bytes * ring(per_node), per_node) + across)
    }

    /// Each device sends `bytes`, in equal parts to all members. Both kinds of link run at once.
    pub(super) fn all_to_all(self, bytes: Bytes) -> Cost {
        let Self { device, size, nodes, per_node } = self;
        if size <= 1.0 {
            return Cost::default();
        }
        let floor = device.hardware().kernels.collective.exchange_floor.seconds() * device.slowdown().link_floors;
        let near = self.within_node(bytes * (per_node - 1.0) / size, per_node);
        let far = if nodes > 1.0 { self.between_nodes(bytes * (size - per_node) / size, 4.0) } else { Seconds::ZERO };
        Cost::links(floor + near.max(far))
    }

    /// Each device sends `bytes` to one peer, over the network if the group has several nodes.
    pub(super) fn point_to_point(self, bytes: Bytes) -> Cost {
        let floor = self.device.hardware().kernels.collective.floor.seconds() * self.device.slowdown().link_floors;
        let transfer = if self.nodes > 1.0 { self.between_nodes(bytes, 1.0) } else { self.within_node(bytes, 2.0) };
        Cost::links(floor + transfer)
    }

    /// The time for each of `members` devices of one node to send `bytes`.
    fn within_node(self, bytes: Bytes, members: f64) -> Seconds {
        if members <= 1.0 {
            return Seconds::ZERO;
        }
        let hardware = self.device.hardware();
        let link = hardware.scale_up;
        let share = match link.topology {
            Topology::Switched => 1.0,
            Topology::Mesh => (members - 1.0) / f64::from(link.devices - 1),
            Topology::Pcie => (2.0 / members).powf(PCIE_FALLOFF).min(1.0),
        };
        let slowdown = (self.device.slowdown().links / hardware.kernels.collective.bandwidth.0).max(1.0);
        bytes / Bandwidth(link.bandwidth.0 * share) * slowdown
    }

    /// The time for each device to send `bytes` through its network card, in `rounds` dependent messages.
    fn between_nodes(self, bytes: Bytes, rounds: f64) -> Seconds {
        let hardware = self.device.hardware();
        let network = hardware.scale_out;
        let floor = if rounds > 1.0 { hardware.kernels.collective.network_floor.seconds() } else { Seconds::ZERO };
        let slowdown = (self.device.slowdown().links / NETWORK_SHARE).max(1.0);
        floor + network.latency.seconds() * rounds + bytes / network.bandwidth * slowdown
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{assert_close, device, hardware};

    /// 10 ms on the link within a node, and 125 ms on a network card.
    const GIGABYTE: Bytes = Bytes(1e9);

    fn all_reduce(topology: Topology, size: f64) -> f64 {
        let mut hardware = hardware();
        hardware.scale_up.topology = topology;
        DeviceGroup::new(&Device::isolated(hardware), size).all_reduce(GIGABYTE).seconds().0
    }

    #[test]
    fn a_ring_sends_all_but_its_own_share_twice() {
        assert_eq!(all_reduce(Topology::Switched, 1.0), 0.0);
        assert_close(all_reduce(Topology::Switched, 2.0), 0.01);
        assert_close(all_reduce(Topology::Switched, 8.0), 2.0 * 7.0 / 8.0 * 0.01);
    }

    #[test]
    fn a_pair_has_one_link_of_a_mesh_and_a_larger_group_less_of_pcie() {
        assert_close(all_reduce(Topology::Mesh, 2.0), 7.0 * 0.01);
        assert_close(all_reduce(Topology::Pcie, 4.0), 1.5 * 0.01 * 2_f64.powf(1.66));
    }

    #[test]
    fn between_two_nodes_each_card_carries_an_eighth_in_four_rounds() {
        assert_close(all_reduce(Topology::Switched, 16.0), 1.75 * 0.01 + 0.125 / 8.0 + 4.0 * 5e-6);
    }

    #[test]
    fn an_all_to_all_waits_only_for_the_slower_link() {
        let seconds = |size| DeviceGroup::new(&device(), size).all_to_all(GIGABYTE).seconds().0;
        assert_close(seconds(8.0), 7.0 / 8.0 * 0.01);
        assert_close(seconds(16.0), 0.125 / 2.0 + 4.0 * 5e-6);
    }

    #[test]
    fn a_hop_crosses_the_network_once_the_group_outgrows_a_node() {
        let seconds = |size| DeviceGroup::new(&device(), size).point_to_point(GIGABYTE).seconds().0;
        assert_close(seconds(8.0), 0.01);
        assert_close(seconds(9.0), 0.125 + 5e-6);
    }
}
