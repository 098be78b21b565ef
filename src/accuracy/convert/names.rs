//! Devices, models, engines and storage types as people and their tools spell them.

use std::path::Path;

use crate::error::{Result, bail};
use crate::input::table::normalise;
use crate::input::typed;
use crate::profile::{Hardware, Kind, Library};

/// Words in a device's full name that do not tell it from another.
const DEVICE_FILLERS: [&str; 15] = [
    "nvidia",
    "amd",
    "intel",
    "google",
    "aws",
    "geforce",
    "tesla",
    "instinct",
    "gpu",
    "oam",
    "hbm2e",
    "hbm3",
    "hbm3e",
    "blackwell",
    "edition",
];
/// Words in a checkpoint's name that do not change its layers.
const MODEL_FILLERS: [&str; 4] = ["meta", "instruct", "chat", "it"];
/// A device's stated memory may differ from its profile's by this share, as 192 GB does from the 180 that are usable.
const MEMORY_TOLERANCE: f64 = 0.1;
const GIBIBYTE: f64 = (1_u64 << 30) as f64;

/// The built-in profile that is meant by a name which is neither its own nor a file in `folder`, if there is one.
pub(super) fn built_in(kind: Kind, written: &str, folder: &Path) -> Result<Option<&'static str>> {
    let extension = Path::new(written).extension().unwrap_or_default().to_ascii_lowercase();
    let is_file = folder.join(written).exists() || ["yaml", "yml", "json"].iter().any(|known| extension == *known);
    if is_file || Library::built_in().file(kind, written).is_ok() {
        return Ok(None);
    }
    match kind {
        Kind::Hardware => device(written),
        Kind::Model => Ok(model(written)),
        _ => Ok(engine(written)),
    }
}

fn words(name: &str) -> Vec<String> {
    name.split([' ', '\u{a0}', '-', '_', '(', ')', ',']).map(normalise).filter(|word| !word.is_empty()).collect()
}

/// A device's name in parts, such as `a100`, `sxm` and 80 GB.
struct DeviceName {
    words: Vec<String>,
    gigabytes: Option<f64>,
}

impl DeviceName {
    fn of(name: &str) -> Self {
        let mut parts = Self { words: Vec::new(), gigabytes: None };
        let words = words(&name.to_lowercase().replace(" gb", "gb"));
        for word in &words {
            if let Some(gigabytes) = word.strip_suffix("gb").and_then(|number| number.parse().ok()) {
                parts.gigabytes = Some(gigabytes);
            } else if word.trim_end_matches(char::is_numeric) == "sxm" {
                parts.words.push("sxm".to_owned());
            } else if !DEVICE_FILLERS.contains(&word.as_str()) && word != "server" {
                parts.words.push(word.clone());
            }
        }
        // `nvidia-smi` calls the SXM module `NVIDIA H100 80GB HBM3`.
        if parts.words == ["h100"] && words.iter().any(|word| word == "hbm3") {
            parts.words.push("sxm".to_owned());
        }
        parts
    }

    /// Whether it is the profile's name or the start of it. A device that comes only as a module has no `sxm` there.
    fn fits(&self, profile: &str) -> bool {
        let (own, theirs) = (self.words.concat(), Self::of(profile).words);
        let is_named =
            (1..=theirs.len()).any(|count| theirs[..count].concat() == own) || own == theirs.concat() + "sxm";
        is_named && self.gigabytes.is_none_or(|gigabytes| has_memory(profile, gigabytes))
    }
}

fn has_memory(profile: &str, gigabytes: f64) -> bool {
    let hardware = Library::built_in().hardware(&profile.into()).and_then(|tree| typed::<Hardware>(&tree));
    hardware.is_ok_and(|hardware| (gigabytes * GIBIBYTE / hardware.memory.0 - 1.0).abs() < MEMORY_TOLERANCE)
}

fn device(written: &str) -> Result<Option<&'static str>> {
    let name = DeviceName::of(written);
    let fitting: Vec<&str> = Library::built_in().names(Kind::Hardware).filter(|profile| name.fits(profile)).collect();
    if fitting.len() > 1 {
        bail!("hardware: `{written}` could be {}; name one of them", fitting.join(" or "));
    }
    Ok(fitting.first().copied())
}

/// It takes a Hugging Face id, such as `meta-llama/Llama-3.1-8B-Instruct`.
fn model(written: &str) -> Option<&'static str> {
    let mut words = words(written.rsplit('/').next()?);
    words.retain(|word| !MODEL_FILLERS.contains(&word.as_str()));
    Library::built_in().names(Kind::Model).find(|profile| normalise(profile) == words.concat())
}

/// The engine in text such as `TensorRT-LLM` or `vllm/vllm-openai:v0.10.2`.
pub(super) fn engine(written: &str) -> Option<&'static str> {
    let spellings = [("vllm", "vllm"), ("sglang", "sglang"), ("trtllm", "trtllm"), ("tensorrtllm", "trtllm")];
    let name = normalise(written);
    spellings.into_iter().find(|(spelling, _)| name.contains(spelling)).map(|(_, profile)| profile)
}

/// Our word for a storage type. One that is not known is returned as it is.
pub(super) fn storage_type(written: &str) -> &str {
    match normalise(written).as_str() {
        "bfloat16" => "bf16",
        "float16" | "half" | "f16" => "fp16",
        "float8" | "fp8e4m3" | "fp8e4m3fn" | "float8e4m3fn" | "fp8e5m2" | "e4m3" | "fp8dynamic" | "w8a8fp8" => "fp8",
        "w8a8int8" => "int8",
        "awq" | "awqmarlin" | "gptq" | "gptqmarlin" | "w4a16" | "int4awq" | "awqint4" | "gptqint4" => "int4",
        "modeloptfp4" => "nvfp4",
        _ => written,
    }
}

/// Our word for a method of speculation. One that is not known is returned as it is.
pub(super) fn speculation_method(written: &str) -> &str {
    match normalise(written).as_str() {
        "nextn" | "deepseekmtp" => "mtp",
        "eagle2" | "eagle3" => "eagle",
        "ngram" => "ngram",
        _ => written,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_recognised_only_if_one_profile_fits_all_of_its_name() {
        for (written, profile) in [
            ("H100 SXM5", Some("h100-sxm")),
            ("NVIDIA H100 80GB HBM3", Some("h100-sxm")),
            ("NVIDIA A100-SXM4-40GB", Some("a100-sxm-40gb")),
            ("NVIDIA A100 80 GB PCIe", Some("a100-pcie-80gb")),
            ("AMD Instinct MI300X", Some("mi300x")),
            ("RTX4090", Some("rtx-4090")),
            ("B200 SXM 192GB", Some("b200")),
            ("H200 NVL", None),
            ("GH200 144GB", None),
            ("A10", None),
            ("NVIDIA", None),
        ] {
            assert_eq!(device(written), Ok(profile), "{written}");
        }
        assert!(device("H100 80GB").unwrap_err().to_string().contains("could be h100-pcie or h100-sxm;"));
    }

    #[test]
    fn a_checkpoint_is_a_built_in_model_only_if_nothing_sets_it_apart() {
        assert_eq!(model("meta-llama/Meta-Llama-3.1-8B-Instruct"), Some("llama-3.1-8b"));
        assert_eq!(model("Qwen/Qwen3-32B-AWQ"), None);
    }
}
