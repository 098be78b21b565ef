//! A Hugging Face checkpoint's `config.json`, and any `hf_quant_config.json` beside it.

mod config;
mod quantization;
mod size;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) use self::config::{AttentionConfig, AttentionKind, BlockKind, FfnConfig, ModelConfig, RecurrentConfig};
pub(crate) use self::quantization::QuantizationConfig;
use crate::error::{At, Result};
use crate::input::document::read_json;

#[derive(Debug, Clone)]
pub(crate) struct Checkpoint {
    /// The config's own path.
    pub file: PathBuf,
    /// The name of the file, or of the folder of a `config.json`, without any `organisation--` in front.
    pub name: String,
    pub config: ModelConfig,
    pub quantization: Option<QuantizationConfig>,
}

impl Checkpoint {
    /// Reads a config, or the `config.json` in a folder.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join("config.json") } else { path.to_owned() };
        let document = read_json(&file)?;
        let side_file = file.with_file_name("hf_quant_config.json");
        let side = if side_file.is_file() { read_json(&side_file)? } else { Value::Null };
        Ok(Self {
            name: name_of(&file),
            config: ModelConfig::of(&document).at(file.display())?,
            quantization: QuantizationConfig::of(&document, &side),
            file,
        })
    }
}

fn name_of(file: &Path) -> String {
    let named_by = if file.file_stem().is_some_and(|stem| stem == "config") {
        std::path::absolute(file).ok().and_then(|file| Some(file.parent()?.file_name()?.to_owned()))
    } else {
        file.file_stem().map(ToOwned::to_owned)
    };
    named_by.unwrap_or_default().to_string_lossy().rsplit("--").next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_is_named_by_its_folder_or_its_file() {
        assert_eq!(name_of(Path::new("/hub/models--acme--Tiny-1B/config.json")), "Tiny-1B");
        assert_eq!(name_of(Path::new("configs/acme--Tiny-1.5B.json")), "Tiny-1.5B");
    }
}
