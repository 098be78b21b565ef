//! A pool that is a hosted API.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::defaults::is_default;
use super::distribution::Distribution;
use super::workload::Daily;
use crate::error::{Result, ensure, within};
use crate::units::{Rate, Share, Time};

/// Someone else's API, described by what was measured from outside.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hosted {
    /// Time to first token.
    pub ttft: Distribution<Time>,
    /// Added to `ttft` for every 1,000 prompt tokens.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ttft_per_1k_tokens: Time,
    /// Speed after the first token.
    pub tokens_per_s: Distribution<f64>,
    /// Speed that follows the day: `peak_hour` is the fastest, with the figures above.
    pub daily: Option<Daily>,
    /// Price of prompt tokens.
    pub usd_per_million_input_tokens: Option<f64>,
    /// Price of output tokens, reasoning included.
    pub usd_per_million_output_tokens: Option<f64>,
    /// Requests above this rate are rejected. Bursts of one second's worth pass.
    pub rate_limit: Option<Rate>,
    /// Share of requests that fail.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error_rate: Share,
}

impl Hosted {
    pub(super) fn check(&self) -> Result<()> {
        self.tokens_per_s.shape.check("tokens_per_s", 0.01, 1e9)?;
        for price in [self.usd_per_million_input_tokens, self.usd_per_million_output_tokens] {
            within("a price", price.unwrap_or(0.0), 0.0..=1e9)?;
        }
        ensure!(self.rate_limit != Some(Rate(0.0)), "rate_limit: must be above zero");
        self.daily
            .iter()
            .try_for_each(|daily| daily.check().and(within("daily.trough", daily.trough, Share(0.01)..=Share(1.0))))
    }
}
