//! The scenario that a row of a measurement table describes.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;

use super::values::{choice, whole};
use crate::accuracy::measurement::Measurement;
use crate::error::{Result, bail};
use crate::formats::measurement_table::{MeasuredRow, RowLoad, RowPool, RowSpeculation, RowWorkload};
use crate::profile::{EngineSettings, Library, Quantization, Reference};
use crate::scenario::{
    Distribution, Measure, Parallel, PoolFile, Role, ScenarioFile, Shape, Source, Speculation, Workload,
};
use crate::units::Rate;

/// Benchmarks usually send this many requests per client.
const REQUESTS_PER_CLIENT: f64 = 10.0;

/// A row that makes no scenario is kept, with the reason. Paths are relative to `folder`.
pub(super) fn points(rows: Vec<MeasuredRow>, folder: &Path) -> Vec<Measurement> {
    // Many rows name one `config.json`, which is read once.
    let mut models: HashMap<Option<String>, Result<Option<Reference>>> = HashMap::new();
    let mut points = Vec::new();
    for row in rows {
        let model = models.entry(row.model.clone()).or_insert_with(|| inlined_model(&row, folder)).clone();
        let source = model.and_then(|model| Source::from_file(&ScenarioFile { model, ..scenario(&row)? }, folder));
        points.push(Measurement {
            id: row.id,
            source,
            flags_known: false,
            measured: row.measured,
            warnings: Vec::new(),
        });
    }
    points
}

fn inlined_model(row: &MeasuredRow, folder: &Path) -> Result<Option<Reference>> {
    let Some(name) = &row.model else { bail!("model: the cell is empty") };
    let alone = ScenarioFile { model: Some(Reference::named(name)), ..ScenarioFile::default() };
    Ok(Source::from_file(&alone, folder)?.file()?.model)
}

/// The row as a scenario, but for its model.
fn scenario(row: &MeasuredRow) -> Result<ScenarioFile> {
    let quantization = Quantization {
        weights: row.weight_dtype.as_ref().map(|word| choice(word, "weight_dtype")).transpose()?,
        kv: row.kv_dtype.as_ref().map(|word| choice(word, "kv_dtype")).transpose()?,
        keep_16bit: None,
    };
    let pools = match &row.prefill_pool {
        None => IndexMap::from([("main".to_owned(), pool(row, &row.pool, Role::Colocated)?)]),
        Some(prefill) => IndexMap::from([
            ("prefill".to_owned(), pool(row, prefill, Role::Prefill)?),
            ("decode".to_owned(), pool(row, &row.pool, Role::Decode)?),
        ]),
    };
    Ok(ScenarioFile {
        name: row.id.clone(),
        quantization: Some(quantization),
        pools,
        workload: workload(&row.workload)?,
        ..ScenarioFile::default()
    })
}

fn pool(row: &MeasuredRow, own: &RowPool, role: Role) -> Result<PoolFile> {
    let prefix = if role == Role::Prefill { "prefill_" } else { "" };
    let count = |count: Option<f64>, column: &str| whole::<u32>(count, &format!("{prefix}{column}"));
    // A table does not record engine flags, and published benchmarks tune them.
    let settings = EngineSettings {
        tuned: Some(true),
        max_batch_size: count(own.max_batch_size, "max_batch_size")?,
        max_batch_tokens: count(own.max_batch_tokens, "max_batch_tokens")?,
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
        hardware: row.hardware.as_ref().map(Reference::named),
        engine: engine(row).with(&settings),
        replicas: count(own.replicas, "replicas")?,
        parallel: Some(parallel),
        speculation: row.speculation.as_ref().map(speculation).transpose()?,
        ..PoolFile::default()
    })
}

/// The profile of the row's release of its engine, or else the hardware's own engine.
fn engine(row: &MeasuredRow) -> Reference {
    let Some(engine) = &row.engine else { return Reference::default() };
    Reference::named(Library::built_in().engine_release(engine, row.engine_version.as_deref().unwrap_or_default()))
}

fn speculation(stated: &RowSpeculation) -> Result<Speculation<Reference>> {
    Ok(Speculation {
        method: choice(&stated.method, "spec_method")?,
        draft_tokens: whole(stated.draft_tokens, "spec_tokens")?,
        draft_model: None,
        acceptance: None,
        accepted_length: None,
        max_batch_size: None,
    })
}

fn workload(stated: &RowWorkload) -> Result<Workload> {
    let lengths = |longest: f64| {
        let shortest = (longest * stated.shortest_share).floor().max(1.0);
        let varies = stated.shortest_share < 1.0;
        Distribution::new(if varies { Shape::Uniform(shortest, longest) } else { Shape::Fixed(longest) })
    };
    let (clients, rate) = match stated.load {
        RowLoad::Concurrency(clients) => (Some(clients), None),
        RowLoad::Rate(rate) => (None, Some(Rate(rate))),
    };
    Ok(Workload {
        rate,
        concurrency: whole(clients, "concurrency")?,
        requests: whole(stated.requests.or(clients.map(|clients| clients * REQUESTS_PER_CLIENT)), "num_requests")?,
        input_tokens: Some(lengths(stated.input_tokens)),
        output_tokens: Some(lengths(stated.output_tokens)),
        measure: Some(Measure::All),
        ..Workload::default()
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
        points(rows, Path::new("")).into_iter().map(|point| point.source).collect()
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
