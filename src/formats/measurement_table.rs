//! The measurement table: one deployment and one load per row. Counts are whole, but their range is not checked here.

use std::borrow::Cow;

use strum::IntoEnumIterator;

use super::column::Column;
use super::metric::{Metric, Metrics, comparable};
use crate::error::{At, Result, bail, ensure};
use crate::input::table::Table;

/// The column that tells a measurement table from other tables.
pub(super) const TELLTALE: &str = "hardware";
const ROW_LIMIT: usize = 100_000;

/// Words that name a choice, such as the engine or a storage type, are in lower case.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct MeasuredRow {
    /// Its `id`, or else `row N`.
    pub id: String,
    pub measured: Metrics,
    /// A name, or a path relative to the table. So is `hardware`.
    pub model: Option<String>,
    pub hardware: Option<String>,
    pub weight_dtype: Option<String>,
    pub kv_dtype: Option<String>,
    pub engine: Option<String>,
    pub engine_version: Option<String>,
    pub speculation: Option<RowSpeculation>,
    /// The columns that start with `prefill_`, if the row is disaggregated.
    pub prefill_pool: Option<RowPool>,
    /// The only pool, or the decode pool.
    pub pool: RowPool,
    pub workload: RowWorkload,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RowSpeculation {
    pub method: String,
    pub draft_tokens: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct RowPool {
    pub dp_attention: bool,
    pub replicas: Option<f64>,
    pub tp: Option<f64>,
    pub pp: Option<f64>,
    pub ep: Option<f64>,
    pub max_batch_size: Option<f64>,
    pub max_batch_tokens: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RowLoad {
    Concurrency(f64),
    /// Requests per second.
    Rate(f64),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct RowWorkload {
    pub load: RowLoad,
    pub requests: Option<f64>,
    /// The longest lengths.
    pub input_tokens: f64,
    pub output_tokens: f64,
    /// Lengths are uniform from this share of the longest up to it.
    pub shortest_share: f64,
}

/// A row that cannot be read stops the whole table.
pub(super) fn read(mut table: Table) -> Result<Vec<MeasuredRow>> {
    for name in ["model", "input_tokens", "output_tokens"] {
        ensure!(Column::find(&table, name)?.exists(), "there is no column `{name}`");
    }
    let mut rows = Vec::new();
    while table.advance()? {
        ensure!(rows.len() < ROW_LIMIT, "there are more rows than the limit of {ROW_LIMIT}");
        rows.push(Cells(&table).row(rows.len() + 1).at(format_args!("line {}", table.line()))?);
    }
    Ok(rows)
}

/// The current row's cells, by the names of their columns.
struct Cells<'a>(&'a Table);

impl Cells<'_> {
    fn row(&self, number: usize) -> Result<MeasuredRow> {
        let figures = Metric::iter().map(|metric| Ok((metric, self.real(metric.name())?)));
        Ok(MeasuredRow {
            id: self.text("id")?.unwrap_or_else(|| format!("row {number}")),
            measured: comparable(figures.collect::<Result<Vec<_>>>()?),
            model: self.text("model")?,
            hardware: self.text(TELLTALE)?,
            weight_dtype: self.word("weight_dtype")?,
            kv_dtype: self.word("kv_dtype")?,
            engine: self.word("engine")?,
            engine_version: self.text("engine_version")?,
            speculation: match self.word("spec_method")? {
                Some(method) => Some(RowSpeculation { method, draft_tokens: self.count("spec_tokens")? }),
                None => None,
            },
            prefill_pool: match self.word("mode")?.as_deref() {
                None | Some("colocated" | "aggregated") => None,
                Some("disaggregated") => Some(self.pool("prefill_")?),
                Some(other) => bail!("mode: `{other}` is neither colocated nor disaggregated"),
            },
            pool: self.pool("")?,
            workload: self.workload()?,
        })
    }

    fn pool(&self, prefix: &str) -> Result<RowPool> {
        let count = |name: &str| self.count(&format!("{prefix}{name}"));
        Ok(RowPool {
            dp_attention: self.flag(&format!("{prefix}dp_attention"))?,
            replicas: count("replicas")?,
            tp: count("tp")?,
            pp: count("pp")?,
            ep: count("ep")?,
            max_batch_size: count("max_batch_size")?,
            max_batch_tokens: count("max_batch_tokens")?,
        })
    }

    fn workload(&self) -> Result<RowWorkload> {
        let shortest_share = self.real("shortest_share")?.unwrap_or(1.0);
        let (concurrency, requests) = (self.count("concurrency")?, self.count("num_requests")?);
        let unlimited = self.word("request_rate")?.is_some_and(|rate| rate.starts_with("inf"));
        let load = match concurrency {
            Some(clients) => Some(RowLoad::Concurrency(clients)),
            // Every request is sent at once.
            None if unlimited => requests.map(RowLoad::Concurrency),
            None => self.real("request_rate")?.map(RowLoad::Rate),
        };
        let Some(load) = load else { bail!("the row has neither `concurrency` nor `request_rate`") };
        let (input_tokens, output_tokens) = (self.length("input_tokens")?, self.length("output_tokens")?);
        Ok(RowWorkload { load, requests, input_tokens, output_tokens, shortest_share })
    }

    fn length(&self, name: &str) -> Result<f64> {
        let Some(tokens) = self.count(name)? else { bail!("{name}: the cell is empty") };
        Ok(tokens)
    }

    fn flag(&self, name: &str) -> Result<bool> {
        match self.word(name)?.as_deref() {
            Some("true" | "yes" | "1" | "wahr" | "vrai") => Ok(true),
            None | Some("false" | "no" | "0" | "falsch" | "faux") => Ok(false),
            Some(other) => bail!("{name}: `{other}` is neither true nor false"),
        }
    }

    fn text(&self, name: &str) -> Result<Option<String>> {
        Ok(Column::find(self.0, name)?.text(self.0).map(Cow::into_owned))
    }

    fn word(&self, name: &str) -> Result<Option<String>> {
        Ok(self.text(name)?.map(|text| text.to_lowercase()))
    }

    fn real(&self, name: &str) -> Result<Option<f64>> {
        Column::find(self.0, name)?.real(self.0)
    }

    fn count(&self, name: &str) -> Result<Option<f64>> {
        Column::find(self.0, name)?.count(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::super::column::table_of;
    use super::*;

    fn row(columns: &str, cells: &str) -> Result<MeasuredRow> {
        let text = format!("hardware,model,input_tokens,output_tokens,{columns}\nchip,net,100,10,{cells}\n");
        Ok(read(table_of(&text, TELLTALE))?.remove(0))
    }

    #[test]
    fn concurrency_wins_over_a_rate_and_an_unlimited_rate_sends_all_at_once() {
        let load = |cells| row("concurrency,request_rate,num_requests", cells).map(|row| row.workload.load);
        assert_eq!(load("8,2,50"), Ok(RowLoad::Concurrency(8.0)));
        assert_eq!(load(",2,50"), Ok(RowLoad::Rate(2.0)));
        assert_eq!(load(",inf,50"), Ok(RowLoad::Concurrency(50.0)));
        assert!(load(",inf,").is_err());
    }

    #[test]
    fn the_prefill_columns_count_only_in_a_disaggregated_row() {
        let read = |mode: &str| row("concurrency,tp,prefill_tp,mode", &format!("1,8,2,{mode}")).unwrap();
        assert_eq!(read("Disaggregated").prefill_pool, Some(RowPool { tp: Some(2.0), ..RowPool::default() }));
        assert_eq!((read("").prefill_pool, read("").pool.tp), (None, Some(8.0)));
    }

    #[test]
    fn an_unreadable_cell_is_named_with_its_line() {
        let error = row("concurrency,tp", "1,two").unwrap_err();
        assert_eq!(error.to_string(), "line 2: tp: `two` is not a plain number");
    }
}
