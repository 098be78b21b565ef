//! The measurement table: one deployment and one load per row.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{Measurement, Metric, Metrics, enter};
use crate::error::{At, Result, bail, ensure};
use crate::input::document::{merge, number};
use crate::input::table::Table;
use crate::profile::{Kind, Library};
use crate::scenario::Source;

const ROW_LIMIT: usize = 100_000;
/// Benchmarks usually send this many requests per client.
const REQUESTS_PER_CLIENT: f64 = 10.0;

struct Row<'a>(&'a Table);

impl Row<'_> {
    fn text(&self, name: &str) -> Result<Option<String>> {
        let text = self.0.column(&[name])?.map(|column| self.0.cell(column).into_owned());
        Ok(text.filter(|text| !["", "-", "na", "n/a", "nan", "null", "none"].contains(&text.to_lowercase().as_str())))
    }

    fn word(&self, name: &str) -> Result<Option<String>> {
        Ok(self.text(name)?.map(|text| text.to_lowercase()))
    }

    fn parsed(&self, name: &str, parse: impl Fn(&str) -> Result<Option<f64>>) -> Result<Option<f64>> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        let Some(value) = parse(&text).at(name)? else { bail!("{name}: `{text}` is not a number") };
        Ok(Some(value))
    }

    fn real(&self, name: &str) -> Result<Option<f64>> {
        self.parsed(name, |text| self.0.notation.real(text))
    }

    /// A count as a scenario's value; null if the cell is empty.
    fn count(&self, name: &str) -> Result<Value> {
        Ok(self.parsed(name, |text| self.0.notation.count(text))?.map_or(Value::Null, |count| number(count.round())))
    }

    fn flag(&self, name: &str) -> Result<bool> {
        match self.word(name)?.as_deref() {
            Some("true" | "yes" | "1" | "wahr" | "vrai") => Ok(true),
            None | Some("false" | "no" | "0" | "falsch" | "faux") => Ok(false),
            Some(other) => bail!("{name}: `{other}` is neither true nor false"),
        }
    }

    /// One pool, from the columns that start with `prefix`.
    fn pool(&self, prefix: &str) -> Result<Value> {
        let count = |name: &str| self.count(&format!("{prefix}{name}"));
        let dp_attention = self.flag(&format!("{prefix}dp_attention"))?;
        let speculation = self
            .word("spec_method")?
            .map(|method| -> Result<_> { Ok(json!({"method": method, "draft_tokens": self.count("spec_tokens")?})) });
        let release = self.text("engine_version")?.unwrap_or_default();
        let engine =
            self.word("engine")?.map(|engine| Library::built_in().engine_release(&engine, &release).to_owned());
        Ok(json!({
            "hardware": self.text("hardware")?,
            "replicas": count("replicas")?,
            "parallel": {"tp": count("tp")?, "pp": count("pp")?, "ep": count("ep")?, "dp_attention": dp_attention},
            "engine": {"base": engine, "tuned": true, "max_batch_size": count("max_batch_size")?, "max_batch_tokens": count("max_batch_tokens")?},
            "speculation": speculation.transpose()?,
        }))
    }

    fn workload(&self) -> Result<Value> {
        let shortest = self.real("shortest_share")?.unwrap_or(1.0);
        let lengths = |name: &str| -> Result<Value> {
            let Some(longest) = self.count(name)?.as_f64() else { bail!("{name}: the cell is empty") };
            Ok(if shortest < 1.0 {
                json!({"uniform": [number((longest * shortest).floor().max(1.0)), number(longest)]})
            } else {
                number(longest)
            })
        };
        let (concurrency, stated) = (self.count("concurrency")?, self.count("num_requests")?);
        let unlimited = self.word("request_rate")?.is_some_and(|rate| rate.starts_with("inf"));
        let rate = if unlimited || !concurrency.is_null() { None } else { self.real("request_rate")? };
        let concurrency = if unlimited && concurrency.is_null() { stated.clone() } else { concurrency };
        ensure!(rate.is_some() || !concurrency.is_null(), "the row has neither `concurrency` nor `request_rate`");
        Ok(json!({
            "requests": if stated.is_null() { json!(concurrency.as_f64().map(|clients| number(clients * REQUESTS_PER_CLIENT))) } else { stated },
            "concurrency": concurrency,
            "rate": rate.map(|rate| format!("{rate}/s")),
            "input_tokens": lengths("input_tokens")?,
            "output_tokens": lengths("output_tokens")?,
            "measure": "all",
        }))
    }

    /// The row as a scenario, but for its model.
    fn scenario(&self, id: &str) -> Result<Value> {
        let pools = match self.word("mode")?.as_deref() {
            None | Some("colocated" | "aggregated") => json!({"main": self.pool("")?}),
            Some("disaggregated") => {
                let mut pools = json!({"prefill": {"role": "prefill"}, "decode": {"role": "decode"}});
                merge(&mut pools, &json!({"prefill": self.pool("prefill_")?, "decode": self.pool("")?}));
                pools
            }
            Some(other) => bail!("mode: `{other}` is neither colocated nor disaggregated"),
        };
        let quantization = json!({"weights": self.word("weight_dtype")?, "kv": self.word("kv_dtype")?});
        let mut tree = json!({"name": id, "model": "", "quantization": quantization, "pools": pools, "workload": self.workload()?});
        drop_nulls(&mut tree);
        Ok(tree)
    }
}

fn drop_nulls(tree: &mut Value) {
    if let Some(keys) = tree.as_object_mut() {
        keys.retain(|_, value| !value.is_null());
        keys.values_mut().for_each(drop_nulls);
    }
}

/// A row that cannot be read stops the whole table. One that cannot be simulated is kept, with the reason.
pub(super) fn read(mut table: Table, path: &Path) -> Result<Vec<Measurement>> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut models: HashMap<String, Result<Value>> = HashMap::new();
    let mut points = Vec::new();
    for name in ["model", "input_tokens", "output_tokens"] {
        ensure!(table.column(&[name])?.is_some(), "there is no column `{name}`");
    }
    while table.advance()? {
        ensure!(points.len() < ROW_LIMIT, "there are more rows than the limit of {ROW_LIMIT}");
        let (row, line) = (Row(&table), format!("line {}", table.line()));
        let id = row.text("id")?.unwrap_or_else(|| format!("row {}", points.len() + 1));
        let mut measured = Metrics::new();
        for metric in Metric::iter() {
            enter(&mut measured, metric, row.real(metric.name()).at(&line)?);
        }
        let mut tree = row.scenario(&id).at(&line)?;
        let model = models.entry(row.text("model")?.unwrap_or_default()).or_insert_with_key(|name| {
            ensure!(!name.is_empty(), "model: the cell is empty");
            let mut model = json!(name);
            Library::built_in().inline(Kind::Model, &mut model, folder).map(|()| model)
        });
        let source = model.clone().and_then(|model| {
            tree["model"] = model;
            Source::from_tree(tree, folder)
        });
        points.push(Measurement { id, source, flags_known: false, measured, warnings: Vec::new() });
    }
    Ok(points)
}
