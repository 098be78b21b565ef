//! A device: its datasheet, its links, and what kernels achieve on it.

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Dtype, Kernels, Math};
use crate::error::{Result, ensure, within};
use crate::units::{Bandwidth, Bytes, Flops, Time, Watts};

/// The kind of machine. It supplies defaults for every figure that a profile leaves out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Family {
    Gpu,
    Lpu,
    Rdu,
    Wafer,
}

/// Dense peaks by math type.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Peaks {
    #[serde(alias = "fp16")]
    pub bf16: Option<Flops>,
    pub fp8: Option<Flops>,
    pub fp4: Option<Flops>,
    pub int8: Option<Flops>,
}

/// How the devices of a scale-up domain are joined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topology {
    /// Any group has the whole bandwidth.
    Switched,
    /// Each peer has one share of it.
    Mesh,
    /// Through the host, where larger groups get far less.
    Pcie,
}

/// The fast links within a node or rack.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScaleUp {
    pub bandwidth: Bandwidth,
    pub devices: u32,
    pub topology: Topology,
}

/// The network between nodes, per device.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScaleOut {
    pub bandwidth: Bandwidth,
    pub latency: Time,
}

/// The host's memory, per device.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    pub bandwidth: Bandwidth,
    pub memory: Bytes,
}

/// A machine that is compiled into a pipeline, down which single tokens can follow each other.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    /// Prompt tokens in one stage at a time.
    pub chunk: u32,
    /// Time to pass a token to the next group of devices.
    pub hop: Time,
    /// Each layer has its own region of the device, and only that region's bandwidth.
    #[serde(default)]
    pub regions: bool,
}

/// A figure that is our assumption, not a measurement. Results that rest on it say so.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Estimate {
    /// The rental price, `usd_per_hour`.
    Price,
    /// Speed with more than one user.
    Load,
    /// Speed at any load.
    Speed,
}

/// One device, at its datasheet's figures. Only `kernels` says what is reached in practice.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hardware {
    /// What reports call it.
    pub name: String,
    /// It supplies the figures that the profile leaves out.
    pub family: Family,
    /// The file in `hardware-profiles/architectures/` that supplies `kernels`.
    pub architecture: String,
    /// The memory that holds weights and KV.
    pub memory: Bytes,
    /// That memory's peak bandwidth.
    pub bandwidth: Bandwidth,
    /// Peaks by math type, without structured sparsity.
    pub flops: Peaks,
    /// Links within a node or rack.
    pub scale_up: ScaleUp,
    /// Each device's share of the network between nodes or racks.
    pub scale_out: ScaleOut,
    /// The next memory tier.
    pub host: Host,
    /// Thermal design power, which a device is taken to draw during steps.
    pub power: Option<Watts>,
    /// Default: an eighth of `power`.
    pub idle_power: Option<Watts>,
    /// Rental price of one device.
    pub usd_per_hour: Option<f64>,
    /// The engine of a pool that names none.
    pub engine: String,
    /// Tensor parallelism splits whole heads, so they must divide, and KV heads may be held twice.
    pub splits_by_head: bool,
    /// The fewest devices that a layer is spread over when the layout is chosen automatically.
    pub group: u32,
    /// The storage type of wider checkpoints, unless the scenario names one.
    pub weights: Option<Dtype>,
    /// Set for machines that are deep pipelines.
    pub pipeline: Option<Pipeline>,
    /// Fixed costs, and the shares of the peaks that kernels reach.
    pub kernels: Kernels,
    /// The figures that are assumptions.
    #[serde(default)]
    pub estimates: Vec<Estimate>,
    /// Where each figure comes from.
    #[serde(default)]
    pub sources: IndexMap<String, String>,
}

impl Hardware {
    /// The 16-bit peak. If the profile gives only a narrower one, each doubling of width halves it.
    pub fn peak_16bit(&self) -> Flops {
        let Peaks { bf16, fp8, fp4, int8 } = self.flops;
        let halved = |peak: Option<Flops>, divisor: f64| peak.map(|peak| Flops(peak.0 / divisor));
        bf16.or(halved(fp8.or(int8), 2.0)).or(halved(fp4, 4.0)).unwrap_or_default()
    }

    /// The arithmetic that weights of this type run in here, and its peak.
    pub fn math(&self, weights: Dtype) -> (Math, Flops) {
        let native = match weights {
            Dtype::Bf16 | Dtype::Fp16 => Some((Math::Bits16, self.peak_16bit())),
            Dtype::Fp8 => self.flops.fp8.map(|peak| (Math::Bits8, peak)),
            Dtype::Int8 => self.flops.int8.map(|peak| (Math::Bits8, peak)),
            Dtype::Nvfp4 | Dtype::Mxfp4 => self.flops.fp4.map(|peak| (Math::Bits4, peak)),
            Dtype::Int4 => None,
        };
        native.filter(|(_, peak)| *peak >= self.peak_16bit()).unwrap_or((Math::WeightOnly, self.peak_16bit()))
    }

    pub(crate) fn check(&self) -> Result<()> {
        within("memory", self.memory, Bytes(1e6)..=Bytes(1e18))?;
        ensure!(self.peak_16bit().0 >= 1e9, "flops: give a dense peak, as in `{{bf16: 989 TFLOP/s}}`");
        for (key, link) in [
            ("bandwidth", self.bandwidth),
            ("scale_up.bandwidth", self.scale_up.bandwidth),
            ("scale_out.bandwidth", self.scale_out.bandwidth),
            ("host.bandwidth", self.host.bandwidth),
        ] {
            ensure!(link.0 >= 1e6, "{key}: {link} is too slow; give at least 1 MB/s");
        }
        within("scale_up.devices", self.scale_up.devices, 1..=1_000_000)?;
        within("group", self.group, 1..=4096)?;
        within("usd_per_hour", self.usd_per_hour.unwrap_or(0.0), 0.0..=1e9)?;
        within("pipeline.chunk", self.pipeline.map_or(1, |pipeline| pipeline.chunk), 1..=1_000_000)?;
        self.kernels.check()
    }
}
