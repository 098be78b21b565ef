//! Tables of single timed kernels, as calls that the cost model can price.

use std::path::Path;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use strum::{Display, EnumIter, IntoEnumIterator};
use tokencast::internals::{self, AttentionShard, BatchShape, Device, DeviceGroup, ExpertShard};
use tokencast::profile::{Attention, Dtype, Experts, Hardware, Kernel, Matrix};
use tokencast::units::Bytes;

/// Each is a CSV file of this name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum KernelTable {
    Gemm,
    Moe,
    AttentionDecode,
    AttentionPrefill,
    LatentDecode,
    LatentPrefill,
    AllReduce,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Call {
    Gemm { tokens: f64, matrix: Matrix, weights: Dtype },
    Experts { tokens: f64, shard: ExpertShard },
    Decode { attention: Attention, kv: Dtype, batch: f64, context: u32 },
    Prefill { attention: Attention, batch: f64, context: u32 },
    AllReduce { bytes: f64, devices: f64 },
}

impl Call {
    pub(super) fn seconds(self, device: &Device) -> f64 {
        let cost = match self {
            Self::Gemm { tokens, matrix, weights } => device.gemm(tokens, matrix, weights),
            Self::Experts { tokens, shard } => shard.cost(device, tokens),
            Self::Decode { attention, kv, batch, context } => {
                let rates = AttentionShard::whole(attention).decode(device, kv, 1.0);
                rates.fixed + rates.of(1.0, context.into(), context.min(attention.cap().unwrap_or(0)).into()) * batch
            }
            Self::Prefill { attention, batch, context } => {
                let (rates, mut shape) = (AttentionShard::whole(attention).prefill(device), BatchShape::default());
                shape.add_chunk(0, context, attention.cap());
                rates.fixed + rates.of(context.into(), shape.pairs, shape.capped_pairs) * batch
            }
            Self::AllReduce { bytes, devices } => DeviceGroup::new(device, devices).all_reduce(Bytes(bytes)),
        };
        cost.seconds().0
    }

    /// The kernel whose curve prices it. Collectives have constants of their own.
    pub(super) fn kernel(self, hardware: &Hardware) -> Option<Kernel> {
        match self {
            Self::Gemm { weights, .. } => Some(Kernel::gemm(hardware.math(weights).0)),
            Self::Experts { shard, .. } => Some(Kernel::experts(hardware.math(shard.weights).0)),
            Self::Decode { attention, kv, .. } => Some(Kernel::decode_attention(attention, kv)),
            Self::Prefill { attention, .. } => Some(Kernel::prefill_attention(attention)),
            Self::AllReduce { .. } => None,
        }
    }
}

pub(super) struct TimedCall {
    pub table: KernelTable,
    /// The position of its device among its architecture's.
    pub device: usize,
    pub call: Call,
    pub seconds: f64,
}

/// What was timed on the devices of one architecture.
#[derive(Default)]
pub(super) struct Timings {
    pub devices: IndexMap<String, Hardware>,
    pub calls: Vec<TimedCall>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TableDtype {
    Bfloat16,
    Fp8,
    Fp8Block,
    Nvfp4,
    W4a8Mxfp4Mxfp8,
    W4a16Mxfp4,
    Int4Wo,
    #[serde(other)]
    Other,
}

/// Rows that timed another kernel than the one that serving uses.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fallback {
    architecture: String,
    engine: String,
    kv_dtype: TableDtype,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fallbacks {
    latent_attention: Vec<Fallback>,
}

impl Fallbacks {
    fn built_in() -> Self {
        serde_yaml::from_str(include_str!("fallback-kernels.yaml")).expect("the list of fallback kernels is valid")
    }

    fn include(&self, table: KernelTable, row: &Row, hardware: &Hardware) -> bool {
        let matches = |fallback: &Fallback| {
            fallback.architecture == hardware.architecture
                && fallback.engine == row.engine
                && Some(fallback.kv_dtype) == row.kv_dtype
        };
        matches!(table, KernelTable::LatentDecode | KernelTable::LatentPrefill)
            && self.latent_attention.iter().any(matches)
    }
}

/// The columns of all the tables.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    hardware: String,
    engine: String,
    time_us: Option<f64>,
    dtype: Option<TableDtype>,
    kv_dtype: Option<TableDtype>,
    tokens: Option<f64>,
    #[serde(rename = "k")]
    inputs: Option<f64>,
    #[serde(rename = "n")]
    outputs: Option<f64>,
    hidden: Option<u32>,
    experts: Option<u32>,
    active_experts: Option<u32>,
    expert_width: Option<u32>,
    tp: Option<f64>,
    ep: Option<u32>,
    heads: Option<u32>,
    kv_heads: Option<u32>,
    head_dim: Option<u32>,
    window: Option<u32>,
    batch: Option<f64>,
    context: Option<u32>,
    devices: Option<f64>,
    bf16_elements: Option<f64>,
}

impl TableDtype {
    fn ours(self, table: KernelTable) -> Option<Dtype> {
        match self {
            Self::Bfloat16 => Some(Dtype::Bf16),
            Self::Fp8 => Some(Dtype::Fp8),
            // Block-scaled GEMMs were timed outside CUDA graphs, so only their experts count.
            Self::Fp8Block if table == KernelTable::Moe => Some(Dtype::Fp8),
            Self::Nvfp4 => Some(Dtype::Nvfp4),
            Self::W4a8Mxfp4Mxfp8 => Some(Dtype::Mxfp4),
            Self::Int4Wo | Self::W4a16Mxfp4 => Some(Dtype::Int4),
            Self::Fp8Block | Self::Other => None,
        }
    }
}

impl Row {
    /// Its call, if it has a shape that serving meets.
    fn call(&self, table: KernelTable) -> Option<Call> {
        match table {
            KernelTable::Gemm => {
                let matrix = Matrix::new(self.inputs?, self.outputs?);
                let call = Call::Gemm { tokens: self.tokens?, matrix, weights: self.dtype?.ours(table)? };
                (1e6..=1e9).contains(&matrix.params()).then_some(call)
            }
            KernelTable::Moe => Some(Call::Experts { tokens: self.tokens?, shard: self.expert_shard()? }),
            KernelTable::AttentionDecode => self.decode(self.grouped()?, table),
            KernelTable::AttentionPrefill => self.prefill(self.grouped()?),
            KernelTable::LatentDecode => self.decode(self.latent()?, table),
            KernelTable::LatentPrefill => self.prefill(self.latent()?),
            KernelTable::AllReduce => {
                let elements = self.bf16_elements.filter(|&elements| elements >= 4096.0)?;
                Some(Call::AllReduce { bytes: Dtype::Bf16.bytes() * elements, devices: self.devices? })
            }
        }
    }

    fn expert_shard(&self) -> Option<ExpertShard> {
        let moe = Experts {
            experts: self.experts?,
            active: self.active_experts?,
            width: self.expert_width?,
            shared_width: 0,
            latent_size: None,
            gated: true,
        };
        let weights = self.dtype?.ours(KernelTable::Moe)?;
        Some(ExpertShard { moe, hidden: self.hidden?, ep: self.ep?, tp: self.tp?, weights })
    }

    fn grouped(&self) -> Option<Attention> {
        Some(Attention::Grouped {
            heads: self.heads.filter(|&heads| heads >= 4)?,
            kv_heads: self.kv_heads?,
            head_dim: self.head_dim?,
            window: self.window.filter(|&window| window > 0),
            output_gate: false,
        })
    }

    /// The tables time DeepSeek V3's sizes.
    fn latent(&self) -> Option<Attention> {
        let heads = self.heads.filter(|&heads| heads >= 8)?;
        Some(Attention::Latent {
            heads,
            q_rank: None,
            kv_rank: 512,
            nope_dim: 128,
            rope_dim: 64,
            v_dim: 128,
            sparse: None,
        })
    }

    fn context(&self) -> Option<u32> {
        self.context.filter(|&context| context >= 256)
    }

    fn decode(&self, attention: Attention, table: KernelTable) -> Option<Call> {
        Some(Call::Decode { attention, kv: self.kv_dtype?.ours(table)?, batch: self.batch?, context: self.context()? })
    }

    fn prefill(&self, attention: Attention) -> Option<Call> {
        Some(Call::Prefill { attention, batch: self.batch?, context: self.context()? })
    }
}

/// The usable rows of all the tables in a folder, by architecture.
pub(super) fn read(folder: &Path) -> Result<IndexMap<String, Timings>> {
    let fallbacks = Fallbacks::built_in();
    let mut devices: IndexMap<String, Hardware> = IndexMap::new();
    let mut by_architecture: IndexMap<String, Timings> = IndexMap::new();
    for table in KernelTable::iter() {
        let path = folder.join(format!("{table}.csv"));
        let place = || path.display().to_string();
        for row in csv::Reader::from_path(&path).with_context(place)?.deserialize() {
            let row: Row = row.with_context(place)?;
            let (Some(call), Some(micros)) = (row.call(table), row.time_us.filter(|&time| time > 0.0)) else {
                continue;
            };
            if !devices.contains_key(&row.hardware) {
                devices.insert(row.hardware.clone(), internals::hardware(&row.hardware).with_context(place)?);
            }
            let hardware = &devices[&row.hardware];
            if fallbacks.include(table, &row, hardware) {
                continue;
            }
            let timings = by_architecture.entry(hardware.architecture.clone()).or_default();
            let device = timings.devices.entry(row.hardware);
            timings.calls.push(TimedCall { table, device: device.index(), call, seconds: micros / 1e6 });
            device.or_insert_with(|| hardware.clone());
        }
    }
    Ok(by_architecture)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(csv: &str) -> Row {
        csv::Reader::from_reader(csv.as_bytes()).deserialize().next().unwrap().unwrap()
    }

    #[test]
    fn a_fallback_kernel_is_told_by_the_architecture_whatever_the_device_is_called() {
        let (row, fallbacks) = (row("engine,kv_dtype\nsglang,fp8"), Fallbacks::built_in());
        let left_out = |table, device| fallbacks.include(table, &row, &internals::hardware(device).unwrap());
        assert!(left_out(KernelTable::LatentDecode, "h100-sxm") && left_out(KernelTable::LatentDecode, "gh200"));
        assert!(!left_out(KernelTable::LatentDecode, "b200") && !left_out(KernelTable::AttentionDecode, "h100-sxm"));
    }

    #[test]
    fn a_gemm_counts_only_at_the_sizes_and_types_of_serving() {
        let counts = |cells: &str| row(&format!("dtype,n,k,tokens\n{cells}")).call(KernelTable::Gemm).is_some();
        assert!(counts("w4a8_mxfp4_mxfp8,4096,4096,8"));
        assert!(!counts("fp8,64,64,8") && !counts("fp8_block,4096,4096,8") && !counts("sq,4096,4096,8"));
    }
}
