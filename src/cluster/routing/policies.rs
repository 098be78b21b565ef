//! Every routing policy, behind one enum.
//!
//! To add one, name it in [`scenario::Router`], implement [`Policy`] in a file of its own, and give it a `mod` line and
//! a line in the list below.

mod least_loaded;
mod power_of_two;
mod prefix_aware;
mod random;
mod round_robin;

use super::loads::Loads;
use super::policy::Policy;
use crate::cluster::ids::ReplicaId;
use crate::random::Generator;
use crate::scenario;

/// Each entry is a variant of [`scenario::Router`], and the type that implements it.
macro_rules! policies {
    ($($variant:ident($policy:ty),)*) => {
        pub(super) enum AnyPolicy {
            $($variant($policy),)*
        }

        impl AnyPolicy {
            pub(super) fn new(kind: scenario::Router, rng: Generator) -> Self {
                match kind {
                    $(scenario::Router::$variant => Self::$variant(Policy::new(rng)),)*
                }
            }

            #[inline]
            pub(super) fn reads_caches(&self) -> bool {
                match self {
                    $(Self::$variant(_) => <$policy>::READS_CACHES,)*
                }
            }

            #[inline]
            pub(super) fn pick(&mut self, loads: &Loads, uncached: impl Fn(ReplicaId) -> u32) -> ReplicaId {
                match self {
                    $(Self::$variant(policy) => policy.pick(loads, uncached),)*
                }
            }

            pub(super) fn accepting_changed(&mut self, replica: ReplicaId, loads: &Loads) {
                match self {
                    $(Self::$variant(policy) => policy.accepting_changed(replica, loads),)*
                }
            }

            #[inline]
            pub(super) fn requests_changed(&mut self, replica: ReplicaId, requests: u32) {
                match self {
                    $(Self::$variant(policy) => policy.requests_changed(replica, requests),)*
                }
            }
        }
    };
}

policies! {
    RoundRobin(round_robin::RoundRobin),
    Random(random::Random),
    LeastLoaded(least_loaded::LeastLoaded),
    PowerOfTwo(power_of_two::PowerOfTwo),
    PrefixAware(prefix_aware::PrefixAware),
}
