//! Fits each architecture's operator curves to tables of single kernels, with the cost model's own formulas.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Value, json};
use statrs::statistics::{Data, OrderStatistics};

use super::constants::scaled;
use crate::accuracy::fit::{Fit, Loss, Model, Weight};
use crate::cost::{Device, ExpertShard};
use crate::deployment::BatchShape;
use crate::error::{At, Result};
use crate::input::document::{self};
use crate::input::table::Table;
use crate::input::typed;
use crate::profile::{Attention, Dtype, Experts, Hardware, Kernel, Kind, Library, Matrix};

const TABLES: [&str; 7] =
    ["gemm", "moe", "attention-decode", "attention-prefill", "latent-decode", "latent-prefill", "all-reduce"];
/// The routing skew that matches the tables' power-law routing.
const TABLE_SKEW: f64 = 1.5;

/// One timed call.
#[derive(Debug, Clone, Copy)]
enum Call {
    Gemm(f64, Matrix, Dtype),
    Experts(f64, ExpertShard),
    Decode { attention: Attention, kv: Dtype, batch: f64, context: u32 },
    Prefill { attention: Attention, batch: f64, context: u32 },
    AllReduce(f64, f64),
}

impl Call {
    fn seconds(self, device: &Device) -> f64 {
        let cost = match self {
            Self::Gemm(tokens, matrix, weights) => device.gemm(tokens, matrix, weights),
            Self::Experts(tokens, shard) => device.experts(tokens, shard),
            Self::Decode { attention, kv, batch, context } => {
                let rates = device.decode_attention(attention, 1.0, attention.kv_values(1.0), kv, 1.0);
                rates.fixed + rates.of(1.0, context.into(), context.min(attention.cap().unwrap_or(0)).into()) * batch
            }
            Self::Prefill { attention, batch, context } => {
                let (rates, mut work) = (device.prefill_attention(attention, 1.0), BatchShape::default());
                work.add_chunk(0, context, attention.cap());
                rates.fixed + rates.of(context.into(), work.pairs, work.capped_pairs) * batch
            }
            Self::AllReduce(bytes, devices) => device.all_reduce(bytes, devices),
        };
        cost.seconds()
    }

    fn kernel(self, hardware: &Hardware) -> Option<Kernel> {
        match self {
            Self::Gemm(_, _, weights) => Some(Kernel::gemm(hardware.math(weights).0)),
            Self::Experts(_, shard) => Some(Kernel::experts(hardware.math(shard.weights).0)),
            Self::Decode { attention, kv, .. } => Some(Kernel::decode_attention(attention, kv)),
            Self::Prefill { attention, .. } => Some(Kernel::prefill_attention(attention)),
            Self::AllReduce(..) => None,
        }
    }

    /// A row's call, if it has a shape that serving meets.
    fn read(name: &str, text: impl Fn(&str) -> String) -> Option<Self> {
        let size = |column: &str| text(column).parse::<u32>().ok();
        let real = |column: &str| size(column).map(f64::from);
        let dtype = |column: &str| match text(column).as_str() {
            "bfloat16" => Some(Dtype::Bf16),
            "fp8" => Some(Dtype::Fp8),
            // Block-scaled GEMMs were timed outside CUDA graphs, so only their experts count.
            "fp8_block" if name == "moe" => Some(Dtype::Fp8),
            "nvfp4" => Some(Dtype::Nvfp4),
            "w4a8_mxfp4_mxfp8" => Some(Dtype::Mxfp4),
            "int4_wo" | "w4a16_mxfp4" => Some(Dtype::Int4),
            _ => None,
        };
        let attention = || {
            let heads = size("heads").filter(|&heads| heads >= 4)?;
            if name.starts_with("latent") {
                // On Hopper, SGLang's rows with 8-bit KV take five times as long as its 16-bit ones: a fallback kernel.
                let fallback =
                    text("engine") == "sglang" && text("kv_dtype") == "fp8" && text("hardware").starts_with('h');
                return (heads >= 8 && !fallback).then_some(Attention::Latent {
                    heads,
                    q_rank: None,
                    kv_rank: 512,
                    nope_dim: 128,
                    rope_dim: 64,
                    v_dim: 128,
                    sparse: None,
                });
            }
            let window = size("window").filter(|&window| window > 0);
            Some(Attention::Grouped {
                heads,
                kv_heads: size("kv_heads")?,
                head_dim: size("head_dim")?,
                window,
                output_gate: false,
            })
        };
        let context = || size("context").filter(|&context| context >= 256);
        Some(match name {
            "gemm" => {
                let matrix = Matrix::new(real("k")?, real("n")?);
                (matrix.params() >= 1e6 && matrix.params() <= 1e9).then_some(Self::Gemm(
                    real("tokens")?,
                    matrix,
                    dtype("dtype")?,
                ))?
            }
            "moe" => {
                let moe = Experts {
                    experts: size("experts")?,
                    active: size("active_experts")?,
                    width: size("expert_width")?,
                    shared_width: 0,
                    latent_size: None,
                    gated: true,
                };
                Self::Experts(
                    real("tokens")?,
                    ExpertShard {
                        moe,
                        hidden: size("hidden")?,
                        ep: size("ep")?,
                        tp: real("tp")?,
                        weights: dtype("dtype")?,
                    },
                )
            }
            "all-reduce" => {
                Self::AllReduce(2.0 * real("bf16_elements").filter(|&elements| elements >= 4096.0)?, real("devices")?)
            }
            _ if name.ends_with("decode") => Self::Decode {
                attention: attention()?,
                kv: dtype("kv_dtype")?,
                batch: real("batch")?,
                context: context()?,
            },
            _ => Self::Prefill { attention: attention()?, batch: real("batch")?, context: context()? },
        })
    }
}

struct Timed {
    table: &'static str,
    /// The position of its device in the list of devices.
    device: usize,
    call: Call,
    seconds: f64,
}

fn read(folder: &Path, devices: &mut IndexMap<String, Hardware>) -> Result<Vec<Timed>> {
    let mut rows = Vec::new();
    for name in TABLES {
        let path = folder.join(format!("{name}.csv"));
        let mut table = Table::open(&path, &["time_us"])?;
        while table.advance().at(path.display())? {
            let text = |column: &str| {
                table.column(&[column]).ok().flatten().map(|column| table.cell(column).into_owned()).unwrap_or_default()
            };
            let Some((call, micros)) =
                Call::read(name, text).zip(text("time_us").parse::<f64>().ok().filter(|&time| time > 0.0))
            else {
                continue;
            };
            let entry = devices.entry(text("hardware"));
            rows.push(Timed { table: name, device: entry.index(), call, seconds: micros / 1e6 });
            if let indexmap::map::Entry::Vacant(entry) = entry {
                let hardware = typed(&Library::built_in().hardware(&json!(entry.key())).at(path.display())?)?;
                entry.insert(hardware);
            }
        }
    }
    Ok(rows)
}

/// Each fitted key with its prior value, and whether it is a share, which cannot pass 1.
fn parameters(kernels: &[Kernel]) -> Vec<(String, Value, bool)> {
    let mut keys: Vec<(String, Value, bool)> = Vec::new();
    for kernel in kernels {
        let name = document::plain(&json!(kernel));
        let floor = if name.starts_with("gemm") { "4 us" } else { "12 us" };
        keys.extend(
            [("floor", json!(floor), false), ("bandwidth", json!(0.8), true), ("compute", json!(0.55), true)]
                .map(|(key, prior, share)| (format!("curves.{name}.{key}"), prior, share)),
        );
    }
    let others = [
        ("knee", json!(0.6), true),
        ("expert_half_width", json!(150), false),
        ("expert_padding", json!(16), false),
        ("expert_passes", json!(2), false),
        ("collective.floor", json!("5 us"), false),
        ("collective.per_doubling", json!("0.7 us"), false),
        ("collective.bandwidth", json!(0.7), true),
    ];
    keys.extend(others.map(|(key, prior, share)| (key.to_owned(), prior, share)));
    keys
}

struct Formulas<F>(F);

impl<F: Fn(&[f64]) -> Vec<f64> + Sync> Model for Formulas<F> {
    fn residuals(&self, parameters: &[f64]) -> Result<Vec<f64>> {
        Ok(self.0(parameters))
    }
}

/// Writes the fitted curves into the library. Returns the median error by architecture and table.
pub(super) fn fit(folder: &Path, library: &mut Library) -> Result<IndexMap<String, f64>> {
    let mut devices = IndexMap::new();
    let mut by_architecture: IndexMap<String, Vec<Timed>> = IndexMap::new();
    for row in read(folder, &mut devices)? {
        by_architecture.entry(devices[row.device].architecture.clone()).or_default().push(row);
    }
    let mut errors = IndexMap::new();
    for (architecture, rows) in by_architecture {
        let mut kernels: Vec<Kernel> = rows.iter().filter_map(|row| row.call.kernel(&devices[row.device])).collect();
        kernels.sort_unstable();
        kernels.dedup();
        let (keys, own) = (parameters(&kernels), library.inherit(Kind::Architecture, &json!(architecture))?);
        let tree = |logarithms: &[f64]| {
            let mut tree = own.clone();
            for ((key, prior, share), logarithm) in keys.iter().zip(logarithms) {
                // A share is fitted as its odds.
                let odds = prior.as_f64().filter(|_| *share).map_or(1.0, |prior| 1.0 - prior + prior * logarithm.exp());
                document::set(&mut tree, key, scaled(prior, logarithm.exp() / odds)).expect("the keys are paths");
            }
            tree
        };
        let evaluate = |logarithms: &[f64]| -> Vec<f64> {
            let mut kernels: crate::profile::Kernels = typed(&tree(logarithms)).expect("fitted values stay in range");
            kernels.routing_skew = TABLE_SKEW;
            let devices: Vec<Device> = devices
                .values()
                .map(|hardware| Device::isolated(Hardware { kernels: kernels.clone(), ..hardware.clone() }))
                .collect();
            rows.iter().map(|row| (row.call.seconds(&devices[row.device]) / row.seconds).ln()).collect()
        };
        let (weights, priors) = (vec![Weight { sigma: 0.2, share: 0.2 }; rows.len()], vec![0.7; keys.len()]);
        let best = Fit::minimise(&Formulas(evaluate), &Loss { weights, priors }, 8)?;
        for table in TABLES {
            let sizes: Vec<f64> = rows
                .iter()
                .zip(&best.residuals)
                .filter(|(row, _)| row.table == table)
                .map(|(_, residual)| residual.exp_m1().abs())
                .collect();
            errors.extend((!sizes.is_empty()).then(|| (format!("{architecture} {table}"), Data::new(sizes).median())));
        }
        library.replace(Kind::Architecture, &architecture, tree(&best.parameters));
    }
    Ok(errors)
}
