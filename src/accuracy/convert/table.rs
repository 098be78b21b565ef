//! The scenario that a row of a measurement table describes.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;

use super::server::speculation_by;
use super::values::{choice, shared_prefix, whole};
use super::{names, release};
use crate::accuracy::measurement::{Measurement, OpenLoop};
use crate::error::{At, Result, bail};
use crate::formats::Doubt;
use crate::formats::measurement_table::{MeasuredRow, RowLengths, RowLoad, RowPool, RowSpeculation, RowWorkload};
use crate::profile::{Dtype, EngineSettings, Kind, Quantization, Reference};
use crate::scenario::{
    Distribution, Measure, Parallel, PoolFile, Role, ScenarioFile, Shape, Source, Speculation, Workload,
};
use crate::units::Share;

/// Benchmarks usually send this many requests per client.
const REQUESTS_PER_CLIENT: f64 = 10.0;

/// A row that makes no scenario is kept, with the reason. Paths are relative to `folder`.
pub(super) fn points(rows: Vec<MeasuredRow>, folder: &Path) -> Result<Vec<Measurement>> {
    let mut converter = Converter { folder, models: HashMap::new() };
    let mut points = Vec::new();
    for mut row in rows {
        let mut warnings = std::mem::take(&mut row.doubts);
        let engine = release::engine(&row, folder, &mut warnings).at(format_args!("line {}", row.line))?;
        let source = converter.source(&row, engine, &mut warnings);
        let rate_under_cap = match row.workload.load {
            RowLoad::CappedRate { rate, .. } => Some(OpenLoop::steady(rate, row.workload.arrivals)),
            RowLoad::Concurrency(_) | RowLoad::Rate(_) => None,
        };
        let point = Measurement::new(row.id, source, row.measured);
        points.push(Measurement { flags_known: false, warnings, rate_under_cap, ..point });
    }
    Ok(points)
}

struct Converter<'a> {
    folder: &'a Path,
    /// Many rows name one `config.json`, which is read once.
    models: HashMap<String, Result<Option<Reference>>>,
}

impl Converter<'_> {
    fn source(&mut self, row: &MeasuredRow, engine: Reference, doubts: &mut Vec<Doubt>) -> Result<Source> {
        let model = self.name(Kind::Model, row.model.as_deref(), doubts)?;
        let model = self.models.entry(model).or_insert_with_key(|name| inlined_model(name, self.folder)).clone()?;
        let shared = PoolFile {
            hardware: Some(Reference::named(self.name(Kind::Hardware, row.hardware.as_deref(), doubts)?)),
            engine,
            speculation: row.speculation.as_ref().map(speculation).transpose()?,
            ..PoolFile::default()
        };
        let quantization = Quantization {
            weights: storage_type(row.weight_dtype.as_deref(), "weight_dtype", doubts)?,
            kv: storage_type(row.kv_dtype.as_deref(), "kv_dtype", doubts)?,
            keep_16bit: None,
        };
        let file = ScenarioFile { model, quantization: Some(quantization), ..scenario(row, &shared)? };
        Source::from_file(&file, self.folder)
    }

    /// A profile's name or path.
    fn name(&self, kind: Kind, written: Option<&str>, doubts: &mut Vec<Doubt>) -> Result<String> {
        let Some(written) = written else { bail!("{kind}: the cell is empty") };
        let meaning = names::built_in(kind, written, self.folder)?.unwrap_or(written);
        doubts.extend(read_as(written, meaning));
        Ok(meaning.to_owned())
    }
}

fn read_as(written: &str, meaning: &str) -> Option<Doubt> {
    (written != meaning).then(|| Doubt::ReadAs { written: written.to_owned(), meaning: meaning.to_owned() })
}

fn storage_type(written: Option<&str>, column: &str, doubts: &mut Vec<Doubt>) -> Result<Option<Dtype>> {
    let Some(written) = written else { return Ok(None) };
    let meaning = names::storage_type(written);
    let dtype = choice(meaning, column)?;
    // The other spellings say their width, but a method of quantization only has a usual one.
    doubts.extend(read_as(written, meaning).filter(|_| dtype == Dtype::Int4));
    Ok(Some(dtype))
}

fn inlined_model(name: &str, folder: &Path) -> Result<Option<Reference>> {
    let alone = ScenarioFile { model: Some(Reference::named(name)), ..ScenarioFile::default() };
    Ok(Source::from_file(&alone, folder)?.file()?.model)
}

/// The row's pools and workload. `shared` is what its pools have in common.
fn scenario(row: &MeasuredRow, shared: &PoolFile) -> Result<ScenarioFile> {
    let pools = match &row.prefill_pool {
        None => IndexMap::from([("main".to_owned(), pool(shared, &row.pool, Role::Colocated)?)]),
        Some(prefill) => IndexMap::from([
            ("prefill".to_owned(), pool(shared, prefill, Role::Prefill)?),
            ("decode".to_owned(), pool(shared, &row.pool, Role::Decode)?),
        ]),
    };
    Ok(ScenarioFile { name: row.id.clone(), pools, workload: workload(&row.workload)?, ..ScenarioFile::default() })
}

fn pool(shared: &PoolFile, own: &RowPool, role: Role) -> Result<PoolFile> {
    let prefix = if role == Role::Prefill { "prefill_" } else { "" };
    let count = |count: Option<f64>, column: &str| whole::<u32>(count, &format!("{prefix}{column}"));
    // A table does not record engine flags, and published benchmarks tune them.
    let settings = EngineSettings {
        tuned: Some(true),
        max_batch_size: count(own.max_batch_size, "max_batch_size")?,
        max_batch_tokens: count(own.max_batch_tokens, "max_batch_tokens")?,
        max_context: count(own.max_context, "max_context")?,
        memory_utilization: own.memory_utilization.map(Share),
        ..EngineSettings::default()
    };
    let parallel = Parallel {
        tp: count(own.tp, "tp")?.unwrap_or(1),
        pp: count(own.pp, "pp")?.unwrap_or(1),
        ep: count(own.ep, "ep")?.unwrap_or(1),
        dp_attention: own.dp_attention,
        ..Parallel::default()
    };
    Ok(PoolFile {
        role: Some(role),
        engine: shared.engine.with(&settings),
        replicas: count(own.replicas, "replicas")?,
        parallel: Some(parallel),
        ..shared.clone()
    })
}

fn speculation(stated: &RowSpeculation) -> Result<Speculation<Reference>> {
    Ok(Speculation {
        draft_tokens: whole(stated.draft_tokens, "spec_tokens")?,
        accepted_length: stated.accepted_length,
        ..speculation_by(choice(names::speculation_method(&stated.method), "spec_method")?)
    })
}

/// A rate under a cap starts as the closed loop of that cap.
fn workload(stated: &RowWorkload) -> Result<Workload> {
    let mut workload = Workload {
        requests: whole(stated.requests, "num_requests")?,
        input_tokens: Some(distribution(stated.input_tokens)),
        output_tokens: Some(distribution(stated.output_tokens)),
        shared_prefix: stated.prefixes.map(shared_prefix).transpose()?,
        measure: Some(Measure::All),
        ..Workload::default()
    };
    match stated.load {
        RowLoad::Rate(rate) => OpenLoop::steady(rate, stated.arrivals).apply(&mut workload),
        RowLoad::Concurrency(clients) | RowLoad::CappedRate { cap: clients, .. } => {
            workload.concurrency = whole(Some(clients), "concurrency")?;
            workload.requests = workload.requests.or(Some((clients * REQUESTS_PER_CLIENT) as u64));
        }
    }
    Ok(workload)
}

fn distribution(lengths: RowLengths) -> Distribution<u32> {
    Distribution::new(match lengths {
        RowLengths::UpTo { longest, shortest_share: 1.0.. } => Shape::Fixed(longest),
        RowLengths::UpTo { longest, shortest_share } => {
            Shape::Uniform((longest * shortest_share).floor().max(1.0), longest)
        }
        RowLengths::Spread { mean, cv } => Shape::Lognormal { mean, cv, min: 0.0, max: f64::MAX },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::results::{self, Results};

    fn sources(text: &str) -> Vec<Result<Source>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("hardware,model,input_tokens,output_tokens,concurrency,{text}")).unwrap();
        let Ok(Results::Table(rows)) = results::read(file.path()) else { panic!("it is a measurement table") };
        points(rows, Path::new("")).unwrap().into_iter().map(|point| point.source).collect()
    }

    #[test]
    fn a_disaggregated_row_has_two_tuned_pools_and_ten_requests_per_client() {
        let source = sources("mode,tp,prefill_tp,shortest_share\nh100-sxm,llama-3.1-8b,105,10,4,disaggregated,2,1,0.5");
        let scenario = source[0].as_ref().unwrap().resolve().unwrap();
        let pools = scenario.served().map(|(_, pool)| (pool.role, pool.parallel.unwrap().tp, pool.engine.tuned));
        assert_eq!(pools.collect::<Vec<_>>(), [(Role::Prefill, 1, true), (Role::Decode, 2, true)]);
        assert_eq!(scenario.workload.requests, Some(40));
        assert_eq!(scenario.workload.input_tokens.unwrap().shape, Shape::Uniform(52.0, 105.0));
    }

    #[test]
    fn a_row_with_an_unknown_choice_names_its_column_and_spares_the_others() {
        let sources = sources("kv_dtype\nh100-sxm,llama-3.1-8b,8,8,1,fp7\nh100-sxm,llama-3.1-8b,8,8,1,FP8");
        assert!(sources[0].as_ref().unwrap_err().to_string().starts_with("kv_dtype: unknown choice `fp7`"));
        assert!(sources[1].is_ok());
    }
}
