//! Reading `config.json`, and making up unreleased models.

use serde_json::{Value, json};

use crate::common::{Desk, assert_near};

fn config(extra: Value) -> Value {
    let mut config = json!({"model_type": "llama", "hidden_size": 64, "intermediate_size": 256, "num_hidden_layers": 6, "num_attention_heads": 8,
        "num_key_value_heads": 2, "vocab_size": 1000, "max_position_embeddings": 4096});
    config.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    config
}

fn show(config: &Value) -> Value {
    let desk = Desk::new();
    desk.write("config.json", config.to_string());
    desk.json("show model config.json --json")
}

/// Grouped attention of that config: queries and output, then two KV heads of size 8.
const ATTENTION: u64 = 2 * 64 * 64 + 2 * 64 * 16;
const OUTSIDE_LAYERS: u64 = 2 * 64 * 1000 + 64;

#[test]
fn built_in_models_have_their_published_sizes() {
    let shown = |name: &str| Desk::new().json(&format!("show model {name} --json"));
    assert_eq!(shown("llama-3.1-8b")["total_params"], 8_030_261_248_u64);
    for (name, total, active) in [
        ("mixtral-8x7b", 46.7, 12.9),
        ("deepseek-r1", 671.0, 37.0),
        ("llama-4-maverick", 400.0, 17.0),
        ("qwen3-235b-a22b", 235.0, 22.0),
        ("llama-3.1-405b", 405.0, 405.0),
    ] {
        assert_near(shown(name)["total_params"].as_f64().unwrap(), total * 1e9, 0.005);
        assert_near(shown(name)["active_params"].as_f64().unwrap(), active * 1e9, 0.02);
    }
}

#[test]
fn a_dense_config_is_counted_exactly_nested_or_not() {
    for config in [config(json!({})), json!({"model_type": "some_vlm", "text_config": config(json!({}))})] {
        let model = show(&config);
        assert_eq!(model["total_params"], OUTSIDE_LAYERS + 6 * (ATTENTION + 3 * 64 * 256 + 128));
        assert_eq!(model["kv_bytes_per_token"], 6 * 2 * 2 * 8 * 2);
    }
}

#[test]
fn shared_experts_and_leading_dense_layers_are_counted() {
    let model = show(&config(
        json!({"model_type": "glm4_moe", "first_k_dense_replace": 2, "n_routed_experts": 10, "num_experts_per_tok": 3, "n_shared_experts": 1, "moe_intermediate_size": 32}),
    ));
    let with = |experts: u64| {
        OUTSIDE_LAYERS + 6 * (ATTENTION + 128) + 2 * 3 * 64 * 256 + 4 * ((experts + 1) * 3 * 64 * 32 + 640)
    };
    assert_eq!((model["total_params"].as_u64(), model["active_params"].as_u64()), (Some(with(10)), Some(with(3))));
}

#[test]
fn each_kind_of_attention_has_its_own_kv() {
    let latent = json!({"model_type": "deepseek_v3", "kv_lora_rank": 20, "qk_rope_head_dim": 4, "qk_nope_head_dim": 8, "v_head_dim": 8});
    assert_eq!(show(&config(latent))["kv_bytes_per_token"], 6 * 24 * 2);
    let linear = json!({"model_type": "qwen3_next", "full_attention_interval": 3, "linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 8, "linear_value_head_dim": 8});
    assert_eq!(show(&config(linear))["kv_bytes_per_token"], 2 * 64);
    let windows = |extra: Value| -> u64 {
        let layers = show(&config(extra))["layers"].as_array().unwrap().clone();
        layers
            .iter()
            .filter(|layer| layer["attention"]["window"] == 100)
            .map(|layer| layer["count"].as_u64().unwrap())
            .sum()
    };
    assert_eq!(
        ["mistral", "gemma2", "gemma3_text", "qwen2"]
            .map(|kind| windows(json!({"model_type": kind, "sliding_window": 100}))),
        [6, 3, 5, 0]
    );
}

#[test]
fn a_quantized_checkpoint_keeps_its_format_and_its_exclusions() {
    let awq = show(&config(json!({"quantization_config": {"quant_method": "awq", "bits": 4}})));
    assert_eq!(awq["quantization"]["weights"], "int4");
    let desk = Desk::new();
    desk.write("model/config.json", config(json!({})).to_string());
    desk.write("model/hf_quant_config.json", r#"{"quantization": {"quant_algo": "NVFP4", "kv_cache_quant_algo": "FP8", "exclude_modules": ["model.layers.*.self_attn*"]}}"#);
    assert_eq!(
        desk.json("show model model --json")["quantization"],
        json!({"weights": "nvfp4", "kv": "fp8", "keep_16bit": ["attention"]})
    );
}

#[test]
fn an_unknown_architecture_is_never_taken_for_a_llama() {
    let desk = Desk::new();
    for (extra, named) in [
        (json!({"model_type": "jamba"}), "jamba"),
        (json!({"layer_types": ["conv"]}), "conv"),
        (json!({"block_configs": [1]}), "block_configs"),
    ] {
        desk.write("config.json", config(extra).to_string());
        assert!(desk.error("show model config.json").contains(named));
    }
}

#[test]
fn an_unreleased_model_has_the_parameters_that_it_is_given() {
    let desk = Desk::new();
    for (written, total, active) in [
        ("{like: deepseek-r1, total_params: 1T, active_params: 40B}", 1e12, 40e9),
        ("{total_params: 200B}", 200e9, 200e9),
        ("{total_params: 5T, active_params: 120B}", 5e12, 120e9),
    ] {
        desk.write("next.yaml", written);
        let model = desk.json("show model next.yaml --json");
        assert_near(model["total_params"].as_f64().unwrap(), total, 0.01);
        assert_near(model["active_params"].as_f64().unwrap(), active, 0.01);
        assert!(model["assumptions"].as_str().unwrap().contains("assumed"));
    }
}
