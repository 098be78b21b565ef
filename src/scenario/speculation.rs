//! Speculative decoding: who drafts, how many tokens, and how many are accepted.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::error::{Result, ensure, within};
use crate::input::typed;
use crate::profile::Model;
use crate::units::Share;

/// What proposes the draft tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// A smaller model, with its own weights and KV.
    Draft,
    /// One dense layer on the target's hidden states, with a small vocabulary.
    #[serde(alias = "eagle3")]
    Eagle,
    /// The model's own multi-token-prediction layer.
    Mtp,
    /// Look-up in the text so far, which costs no device time.
    Ngram,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A chain of drafts, verified in one step.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Speculation {
    /// What drafts.
    pub method: Method,
    /// The model of `method: draft`.
    #[schemars(with = "Option<Value>")]
    pub draft_model: Option<Model>,
    /// Tokens drafted per step. Default: 3, but 4 for a draft model.
    pub draft_tokens: Option<u32>,
    /// The chance that a draft is accepted if those before it were: one rate, or a list by position.
    #[serde(default, deserialize_with = "rates")]
    #[schemars(with = "Option<Value>")]
    pub acceptance: Option<Vec<Share>>,
    /// Mean tokens per step, the target's own included. Give this or `acceptance`.
    #[serde(alias = "accept_length")]
    pub accepted_length: Option<f64>,
    /// Speculation is off while more requests than this are decoding on a replica.
    pub max_batch_size: Option<u32>,
}

fn rates<'de, D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<Vec<Share>>, D::Error> {
    let tree = Value::deserialize(deserializer)?;
    let read = if tree.is_array() {
        typed(&tree)
    } else {
        typed::<Option<Share>>(&tree).map(|rate| rate.map(|rate| vec![rate]))
    };
    read.map_err(serde::de::Error::custom)
}

impl Speculation {
    /// Tokens drafted per step.
    pub fn drafts(&self) -> u32 {
        let listed = self.acceptance.as_ref().map(|rates| rates.len() as u32).filter(|&positions| positions > 1);
        self.draft_tokens.or(listed).unwrap_or(if self.method == Method::Draft { 4 } else { 3 })
    }

    /// For each position, the chance that the draft there is accepted, with all before it.
    pub fn survival(&self) -> Vec<f64> {
        let chain = |rates: &[f64]| -> Vec<f64> {
            let rates = (0..self.drafts() as usize).map(|position| rates[position.min(rates.len() - 1)]);
            rates
                .scan(1.0, |alive, rate| {
                    *alive *= rate;
                    Some(*alive)
                })
                .collect()
        };
        if let Some(length) = self.accepted_length {
            let (mut low, mut high) = (0.0, 1.0);
            for _ in 0..60 {
                let rate = f64::midpoint(low, high);
                *(if 1.0 + chain(&[rate]).iter().sum::<f64>() < length { &mut low } else { &mut high }) = rate;
            }
            return chain(&[high]);
        }
        match (&self.acceptance, self.method) {
            (Some(rates), _) => chain(&rates.iter().map(|rate| rate.0).collect::<Vec<_>>()),
            // The sources of these defaults are in docs/scenario.md.
            (None, Method::Draft) => chain(&[0.75]),
            (None, Method::Eagle) => chain(&[0.7]),
            (None, Method::Mtp) => chain(&[0.85, 0.7]),
            (None, Method::Ngram) => chain(&[0.45]),
        }
    }

    /// Mean tokens per step.
    pub fn mean_length(&self) -> f64 {
        1.0 + self.survival().iter().sum::<f64>()
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.draft_model.is_some() == (self.method == Method::Draft),
            "`draft_model` goes with `method: draft`, which needs it"
        );
        self.draft_model.iter().try_for_each(Model::check).map_err(|error| error.at("draft_model"))?;
        within("draft_tokens", self.drafts(), 1..=64)?;
        ensure!(
            self.acceptance.is_none() || self.accepted_length.is_none(),
            "give `acceptance` or `accepted_length`, not both"
        );
        within("acceptance: the number of rates", self.acceptance.as_ref().map_or(1, Vec::len), 1..=64)?;
        within("accepted_length", self.accepted_length.unwrap_or(1.0), 1.0..=f64::from(self.drafts() + 1))
    }
}
