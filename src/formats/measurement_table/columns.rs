//! The columns of a measurement table, under our names and those that engines and benchmark clients give them.

use enum_map::{Enum, EnumMap};
use strum::IntoEnumIterator;

use crate::error::{Result, bail};
use crate::formats::column::{Column, Header};
use crate::formats::doubt::Doubt;
use crate::formats::metric::{Latency, Metric};
use crate::input::table::Table;

/// Columns that describe a row, and cannot bear on its result.
const REMARKS: [&str; 7] = ["source", "origin", "url", "date", "note", "notes", "comment"];

#[derive(Clone, Copy, Enum)]
pub(super) enum Field {
    Id,
    Hardware,
    Model,
    WeightDtype,
    /// vLLM's `dtype` is that of the activations, so it stands for the weights only if nothing else does.
    Dtype,
    KvDtype,
    Engine,
    EngineVersion,
    Mode,
    Devices,
    DataParallel,
    SpecMethod,
    SpecTokens,
    AcceptedLength,
    InputTokens,
    OutputTokens,
    ShortestShare,
    InputCv,
    OutputCv,
    PrefixTokens,
    PrefixGroups,
    Concurrency,
    RequestRate,
    Arrivals,
    Burstiness,
    Requests,
}

impl Field {
    /// Ours comes first. The first that a table has is read.
    pub(super) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Id => &["id"],
            Self::Hardware => &["hardware", "gpu_type", "gpu_name", "gpu_model", "gpu", "accelerator", "device", "hw"],
            Self::Model => &["model", "model_id", "model_name"],
            Self::WeightDtype => &["weight_dtype", "weights_dtype", "quantization", "quant", "precision"],
            Self::Dtype => &["dtype"],
            Self::KvDtype => &["kv_dtype", "kv_cache_dtype"],
            Self::Engine => &["engine", "framework"],
            Self::EngineVersion => &["engine_version", "framework_version"],
            Self::Mode => &["mode"],
            Self::Devices => &["total_devices", "devices", "num_gpus", "gpus", "gpu_count", "num_devices"],
            Self::DataParallel => &["dp", "dp_size", "data_parallel_size"],
            Self::SpecMethod => &["spec_method", "speculative_method", "speculative_algorithm"],
            Self::SpecTokens => &["spec_tokens", "num_speculative_tokens", "speculative_num_steps", "draft_tokens"],
            Self::AcceptedLength => &["accepted_length", "accept_length", "acceptance_length"],
            Self::InputTokens => &["input_tokens", "isl", "input_len", "input_length", "prompt_tokens"],
            Self::OutputTokens => &["output_tokens", "osl", "output_len", "output_length", "completion_tokens"],
            Self::ShortestShare => &["shortest_share"],
            Self::InputCv => &["input_cv"],
            Self::OutputCv => &["output_cv"],
            Self::PrefixTokens => &["prefix_tokens", "prefix_len"],
            Self::PrefixGroups => &["prefix_groups"],
            Self::Concurrency => &["concurrency", "max_concurrency", "conc", "clients", "users"],
            Self::RequestRate => &["request_rate", "rate", "qps"],
            Self::Arrivals => &["arrivals"],
            Self::Burstiness => &["burstiness"],
            Self::Requests => &["num_requests", "num_prompts", "requests", "request_count"],
        }
    }
}

/// The columns that each pool has.
#[derive(Clone, Copy, Enum)]
pub(super) enum PoolField {
    Replicas,
    Tp,
    Pp,
    Ep,
    DpAttention,
    MaxBatchSize,
    MaxBatchTokens,
    MaxContext,
    MemoryUtilization,
}

impl PoolField {
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Replicas => &["replicas", "num_replicas"],
            Self::Tp => &["tp", "tp_size", "tensor_parallel_size", "tensor_parallel", "tensor_parallelism"],
            Self::Pp => &["pp", "pp_size", "pipeline_parallel_size", "pipeline_parallel", "pipeline_parallelism"],
            Self::Ep => &["ep", "ep_size", "expert_parallel_size"],
            Self::DpAttention => &["dp_attention", "enable_dp_attention"],
            Self::MaxBatchSize => &["max_batch_size", "max_num_seqs", "max_running_requests"],
            Self::MaxBatchTokens => {
                &["max_batch_tokens", "max_num_batched_tokens", "max_num_tokens", "chunked_prefill_size"]
            }
            Self::MaxContext => &["max_context", "max_model_len"],
            Self::MemoryUtilization => &["memory_utilization", "gpu_memory_utilization"],
        }
    }
}

pub(super) type PoolColumns = EnumMap<PoolField, Column>;

/// A column of measured figures.
pub(super) struct FigureColumn {
    pub metric: Metric,
    pub column: Column,
    /// From the column's unit to the metric's.
    pub factor: f64,
}

pub(super) struct Columns {
    pub fields: EnumMap<Field, Column>,
    pub pool: PoolColumns,
    pub prefill_pool: PoolColumns,
    pub figures: Vec<FigureColumn>,
    /// It names the other columns, if there are any.
    pub unread: Option<Doubt>,
}

/// Every measurement table's header has one of these.
pub(in crate::formats) fn telltales() -> Vec<&'static str> {
    [&["hardware"], Field::InputTokens.names()].concat()
}

/// A per-request log may name its device and its load too, so other names than `hardware` count only without arrivals.
pub(in crate::formats) fn is_one(table: &Table) -> Result<bool> {
    let has = |field: Field| table.column(field.names()).map(|position| position.is_some());
    let has_load = has(Field::Concurrency)? || has(Field::RequestRate)?;
    let has_arrivals = table.column(&["arrival_s", "arrival_ms"])?.is_some();
    Ok(table.column(&["hardware"])?.is_some() || (has(Field::Hardware)? && has_load && !has_arrivals))
}

impl Columns {
    pub(super) fn find(table: &Table) -> Result<Self> {
        let mut header = Header::new(table);
        let fields = EnumMap::try_from_fn(|field: Field| header.column(field.names()))?;
        let pool = pool_columns(&mut header, &["", "decode_"])?;
        let prefill_pool = pool_columns(&mut header, &["prefill_"])?;
        let figures = Metric::iter().map(|metric| figure_column(&mut header, metric)).collect::<Result<_>>()?;
        let columns = Self { fields, pool, prefill_pool, figures, unread: header.unread(&REMARKS) };
        for field in [Field::Model, Field::InputTokens, Field::OutputTokens] {
            if !columns.fields[field].exists() {
                bail!("there is no column `{}`", field.names()[0]);
            }
        }
        Ok(columns)
    }
}

fn pool_columns(header: &mut Header<'_>, prefixes: &[&str]) -> Result<PoolColumns> {
    EnumMap::try_from_fn(|field: PoolField| {
        let mut names = Vec::new();
        for prefix in prefixes {
            names.extend(field.names().iter().map(|name| format!("{prefix}{name}")));
        }
        header.column(&names)
    })
}

/// A latency's name needs its statistic and its unit, since neither can be told from the figures.
fn figure_column(header: &mut Header<'_>, metric: Metric) -> Result<FigureColumn> {
    const THROUGHPUT: [&str; 5] = [
        "output_tokens_per_s",
        "output_tokens_per_second",
        "output_throughput",
        "output_token_throughput",
        "output_token_throughput_tok_s",
    ];
    let (latency, statistics): (Latency, &[&str]) = match metric {
        Metric::TtftMeanMs => (Latency::Ttft, &["mean", "avg"]),
        Metric::TtftP50Ms => (Latency::Ttft, &["p50", "median"]),
        Metric::TtftP99Ms => (Latency::Ttft, &["p99"]),
        Metric::TpotMeanMs => (Latency::Tpot, &["mean", "avg"]),
        Metric::TpotP50Ms => (Latency::Tpot, &["p50", "median"]),
        Metric::TpotP99Ms => (Latency::Tpot, &["p99"]),
        Metric::E2eMeanMs => (Latency::E2e, &["mean", "avg"]),
        Metric::E2eP50Ms => (Latency::E2e, &["p50", "median"]),
        Metric::E2eP90Ms => (Latency::E2e, &["p90"]),
        Metric::E2eP99Ms => (Latency::E2e, &["p99"]),
        Metric::OutputTokensPerS => {
            return Ok(FigureColumn { metric, column: header.column(&THROUGHPUT)?, factor: 1.0 });
        }
    };
    let mut names = Vec::new();
    for name in latency.names() {
        for statistic in statistics {
            names.extend([format!("{name}_{statistic}"), format!("{statistic}_{name}")]);
        }
    }
    let (column, factor) = header.milliseconds(&names)?;
    Ok(FigureColumn { metric, column, factor })
}
