//! Turns a Hugging Face checkpoint's config into a model profile.

mod layers;
mod storage;

use std::path::Path;

use serde_json::{Value, json};

use super::model::Model;
use crate::error::{At, Result};
use crate::formats::huggingface::Checkpoint;

/// The profile of a `config.json`, or of the folder that holds one, as a document.
pub(crate) fn read_profile(path: &Path) -> Result<Value> {
    let checkpoint = Checkpoint::read(path)?;
    Ok(json!(model(&checkpoint).at(checkpoint.file.display())?))
}

fn model(checkpoint: &Checkpoint) -> Result<Model> {
    let config = &checkpoint.config;
    let layers = layers::of(config)?;
    let model = Model {
        name: checkpoint.name.clone(),
        source: format!("a Hugging Face config.json of type {}", config.model_type),
        hidden_size: config.hidden_size.required()?,
        vocab_size: config.vocab_size.required()?,
        max_context: layers::max_context(config)?,
        tied_embeddings: config.tie_word_embeddings,
        quantization: match &checkpoint.quantization {
            Some(scheme) => storage::of(scheme, config.num_hidden_layers.required().unwrap_or(1))?,
            None => Default::default(),
        },
        layers,
        assumptions: None,
    };
    model.check()?;
    Ok(model)
}
