//! The space that `plan` searches.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::defaults::is_default;
use crate::error::{Result, ensure, within};
use crate::profile::Reference;
use crate::units::{Share, Watts};

/// What a plan within a budget makes as large as it can.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// Requests per second within the SLO.
    Goodput,
}

/// A kind of design.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    /// One pool does both phases.
    Colocated,
    /// A prefill pool and a decode pool.
    Disaggregated,
}

/// Choices and budgets.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Plan {
    /// Devices to choose from. Default: those of the scenario's pools.
    #[serde(skip_serializing_if = "is_default")]
    pub hardware: Vec<Reference>,
    /// Kinds of design to try. Default: both.
    #[serde(skip_serializing_if = "is_default")]
    pub modes: Vec<Mode>,
    /// The pool to plan, when the others are to stay as they are.
    pub pool: Option<String>,
    /// A budget in devices.
    pub max_devices: Option<u32>,
    /// A budget in dollars per hour.
    pub max_usd_per_hour: Option<f64>,
    /// A budget in device power.
    pub max_power: Option<Watts>,
    /// Meet the SLO at this much more load.
    #[serde(skip_serializing_if = "is_default")]
    pub headroom: Share,
    /// Meet the SLO with this many replicas of each pool lost.
    #[serde(skip_serializing_if = "is_default")]
    pub spare_replicas: u32,
    /// Default: the lowest cost at the scenario's load.
    pub maximize: Option<Goal>,
}

impl Plan {
    pub(super) fn check(&self) -> Result<()> {
        let budgeted = self.max_devices.is_some() || self.max_usd_per_hour.is_some() || self.max_power.is_some();
        ensure!(
            self.maximize.is_none() || budgeted,
            "maximize: give a budget, as `max_devices`, `max_usd_per_hour` or `max_power`"
        );
        within("hardware: the number of choices", self.hardware.len(), 0..=40)?;
        within("max_devices", self.max_devices.unwrap_or(1), 1..=10_000_000)?;
        within("max_usd_per_hour", self.max_usd_per_hour.unwrap_or(1.0), 0.001..=1e12)?;
        within("spare_replicas", self.spare_replicas, 0..=100)
    }
}
