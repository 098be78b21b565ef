//! A replica's layout over devices.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Result, within};

/// How one replica is spread over devices. It has `tp` x `pp` x `cp` of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Parallel {
    /// Devices that share each layer.
    pub tp: u32,
    /// Pipeline stages.
    pub pp: u32,
    /// Groups that the experts are divided into, over the `tp` devices.
    pub ep: u32,
    /// Groups that each request's context is divided over.
    pub cp: u32,
    /// The `tp` devices each take their own requests through attention.
    pub dp_attention: bool,
}

impl Default for Parallel {
    fn default() -> Self {
        Self { tp: 1, pp: 1, ep: 1, cp: 1, dp_attention: false }
    }
}

impl Parallel {
    /// Devices in one replica.
    pub fn devices(self) -> u32 {
        self.tp * self.pp * self.cp
    }

    /// Data-parallel ranks, each with its own queue and KV pool.
    pub fn ranks(self) -> u32 {
        if self.dp_attention { self.tp } else { 1 }
    }

    pub(super) fn check(self) -> Result<()> {
        within("tp", self.tp, 1..=1024)?;
        within("pp", self.pp, 1..=4096)?;
        within("ep", self.ep, 1..=1024)?;
        within("cp", self.cp, 1..=256)
    }
}

impl fmt::Display for Parallel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.dp_attention { "DP" } else { "TP" }, self.tp)?;
        let others = [("PP", self.pp), ("EP", self.ep), ("CP", self.cp)];
        others.iter().filter(|(_, size)| *size > 1).try_for_each(|(name, size)| write!(f, " {name}{size}"))
    }
}
