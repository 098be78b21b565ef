//! A design: so many replicas of one configuration, or of one for prefill and one for decode.

use std::fmt;
use std::sync::Arc;

use super::bounds::Bounds;
use crate::deployment::Deployment;
use crate::profile::Hardware;
use crate::scenario::{Mode, Role, Served};

/// One kind of replica: a role, a device and a layout.
#[derive(Debug)]
pub(super) struct ReplicaConfig {
    pub deployment: Deployment,
    pub bounds: Bounds,
}

impl ReplicaConfig {
    pub(super) fn role(&self) -> Role {
        self.deployment.pool.role
    }
}

/// An engine limit that a design sets lower than the scenario has it.
#[derive(Debug, Clone, Copy, derive_more::Display)]
pub(super) enum BatchLimit {
    #[display("max_batch_tokens {_0}")]
    Tokens(u32),
    #[display("max_batch_size {_0}")]
    Requests(u32),
}

#[derive(Debug, Clone)]
pub(super) struct PoolDesign {
    pub config: Arc<ReplicaConfig>,
    pub replicas: u32,
    pub limit: Option<BatchLimit>,
}

impl PoolDesign {
    pub(super) fn new(config: &Arc<ReplicaConfig>, replicas: u32) -> Self {
        Self { config: Arc::clone(config), replicas, limit: None }
    }

    fn devices(&self) -> u32 {
        self.replicas.saturating_mul(self.config.deployment.parallel().devices())
    }

    /// Its device, layout and limit, without the number of replicas.
    pub(super) fn kind(&self) -> String {
        let deployment = &self.config.deployment;
        let limit = self.limit.map(|limit| format!(" ({limit})")).unwrap_or_default();
        format!("{} {}{limit}", deployment.pool.hardware.name, deployment.parallel())
    }

    /// The pool as a scenario has it.
    pub(super) fn served(&self) -> Served {
        let mut pool = self.config.deployment.pool.clone();
        pool.replicas = self.replicas;
        pool.parallel = Some(self.config.deployment.parallel());
        match self.limit {
            Some(BatchLimit::Tokens(tokens)) => pool.engine.max_batch_tokens = Some(tokens),
            Some(BatchLimit::Requests(requests)) => pool.engine.max_batch_size = Some(requests),
            None => {}
        }
        pool
    }
}

/// One colocated pool, or a prefill pool and then a decode pool.
#[derive(Debug, Clone)]
pub(super) struct Design {
    pools: Vec<PoolDesign>,
}

impl Design {
    /// One pool: a colocated design, or one side of a disaggregated one that is to be priced alone.
    pub(super) fn single(pool: PoolDesign) -> Self {
        Self { pools: vec![pool] }
    }

    /// A prefill pool and a decode pool, given in either order.
    pub(super) fn pair(one: PoolDesign, other: PoolDesign) -> Self {
        Self { pools: if one.config.role() == Role::Prefill { vec![one, other] } else { vec![other, one] } }
    }

    pub(super) fn pools(&self) -> &[PoolDesign] {
        &self.pools
    }

    /// Its pool of this role, which it has to have.
    pub(super) fn pool(&self, role: Role) -> &PoolDesign {
        self.pools.iter().find(|pool| pool.config.role() == role).expect("a design is asked only for its own roles")
    }

    pub(super) fn mode(&self) -> Mode {
        if self.pools.len() == 1 { Mode::Colocated } else { Mode::Disaggregated }
    }

    pub(super) fn devices(&self) -> u32 {
        self.pools.iter().map(PoolDesign::devices).fold(0, u32::saturating_add)
    }

    pub(super) fn usd_per_hour(&self) -> Option<f64> {
        self.total(|hardware| hardware.usd_per_hour)
    }

    /// A figure summed over all devices, if every device has it.
    pub(super) fn total(&self, per_device: impl Fn(&Hardware) -> Option<f64>) -> Option<f64> {
        let of =
            |pool: &PoolDesign| Some(per_device(&pool.config.deployment.pool.hardware)? * f64::from(pool.devices()));
        self.pools.iter().map(of).sum()
    }

    /// The same with another number of replicas in one role.
    pub(super) fn resized(&self, role: Role, replicas: u32) -> Self {
        self.with_replicas(|pool| if pool.config.role() == role { replicas } else { pool.replicas })
    }

    pub(super) fn with_replicas(&self, replicas: impl Fn(&PoolDesign) -> u32) -> Self {
        Self { pools: self.pools.iter().map(|pool| PoolDesign { replicas: replicas(pool), ..pool.clone() }).collect() }
    }
}

impl fmt::Display for Design {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |pool: &PoolDesign| match pool.config.role() {
            Role::Colocated => format!("{} x {}", pool.replicas, pool.kind()),
            role => format!("{role} {} x {}", pool.replicas, pool.kind()),
        };
        f.write_str(&self.pools.iter().map(describe).collect::<Vec<_>>().join(" + "))
    }
}
