//! The names of a run's tenants, pools, replicas and sessions.

use std::ops::{Index, IndexMut};

macro_rules! position {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(super) struct $name(u32);

        impl $name {
            pub(super) const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            pub(super) const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

position! {
    /// A tenant's position in the scenario.
    TenantId
}
position! {
    /// A pool's position in the scenario.
    PoolId
}
position! {
    /// A position among the pools on simulated hardware. To hold one is to know that the pool has replicas.
    ReplicaSetId
}
position! {
    /// A position among the hosted pools.
    HostedApiId
}
position! {
    /// A position among the replicas of all pools. Those of one pool are consecutive.
    ReplicaId
}

slotmap::new_key_type! {
    /// It is not given again after its session has ended.
    pub(super) struct SessionId;
}

/// A value for each replica of one pool.
#[derive(Debug, Clone)]
pub(super) struct PerReplica<T> {
    first: ReplicaId,
    values: Vec<T>,
}

impl<T> PerReplica<T> {
    pub(super) fn new(first: ReplicaId, count: u32, value: impl FnMut() -> T) -> Self {
        Self { first, values: std::iter::repeat_with(value).take(count as usize).collect() }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (ReplicaId, &T)> {
        (self.first.index()..).map(ReplicaId::new).zip(&self.values)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &T> {
        self.values.iter()
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.values.iter_mut()
    }
}

impl<T> Index<ReplicaId> for PerReplica<T> {
    type Output = T;

    #[inline]
    fn index(&self, replica: ReplicaId) -> &T {
        &self.values[(replica.0 - self.first.0) as usize]
    }
}

impl<T> IndexMut<ReplicaId> for PerReplica<T> {
    #[inline]
    fn index_mut(&mut self, replica: ReplicaId) -> &mut T {
        &mut self.values[(replica.0 - self.first.0) as usize]
    }
}
