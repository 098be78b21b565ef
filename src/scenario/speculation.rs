//! Speculative decoding: who drafts, how many tokens, and how many are accepted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::bisect::bisect;
use crate::error::{Result, ensure, within};
use crate::input::typed;
use crate::profile::{Model, Profile};
use crate::units::Share;

/// What proposes the draft tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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

/// A chain of drafts, verified in one step.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Speculation")]
pub struct Speculation<DraftModel = Profile<Model>> {
    /// What proposes the draft tokens.
    pub method: Method,
    /// The model of `method: draft`.
    pub draft_model: Option<DraftModel>,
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

impl<DraftModel> Speculation<DraftModel> {
    /// The same settings with the draft model in another form: as named in a file, or looked up.
    pub(super) fn with_draft_model<Other>(&self, draft_model: Option<Other>) -> Speculation<Other> {
        Speculation {
            method: self.method,
            draft_model,
            draft_tokens: self.draft_tokens,
            acceptance: self.acceptance.clone(),
            accepted_length: self.accepted_length,
            max_batch_size: self.max_batch_size,
        }
    }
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
            let between = |enough: f64, short: f64| (enough - short > 1e-15).then(|| enough.midpoint(short));
            let rate = bisect(1.0, 0.0, between, |rate| 1.0 + chain(&[rate]).iter().sum::<f64>() >= length);
            return chain(&[rate]);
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
        within("draft_tokens", self.drafts(), 1..=64)?;
        ensure!(
            self.acceptance.is_none() || self.accepted_length.is_none(),
            "give `acceptance` or `accepted_length`, not both"
        );
        within("acceptance: the number of rates", self.acceptance.as_ref().map_or(1, Vec::len), 1..=64)?;
        within("accepted_length", self.accepted_length.unwrap_or(1.0), 1.0..=f64::from(self.drafts() + 1))
    }
}
