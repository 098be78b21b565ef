//! The cells of each row. One that is filled in has its effect, or raises a doubt.

use std::borrow::Cow;

use super::columns::{Columns, Field, PoolColumns, PoolField};
use super::row::{MeasuredRow, RowLengths, RowLoad, RowPool, RowSpeculation, RowWorkload};
use crate::error::{At, Result, bail, ensure, within};
use crate::formats::benchmark::{ArrivalPattern, Prefixes};
use crate::formats::column::Column;
use crate::formats::doubt::Doubt;
use crate::formats::metric::Metrics;
use crate::input::table::Table;

const ROW_LIMIT: usize = 100_000;
const YES: [&str; 7] = ["true", "yes", "y", "on", "1", "wahr", "vrai"];
const NO: [&str; 7] = ["false", "no", "n", "off", "0", "falsch", "faux"];

/// A row that cannot be read stops the whole table.
pub(in crate::formats) fn read(mut table: Table) -> Result<Vec<MeasuredRow>> {
    let columns = Columns::find(&table)?;
    let mut rows = Vec::new();
    while table.advance()? {
        ensure!(rows.len() < ROW_LIMIT, "there are more rows than the limit of {ROW_LIMIT}");
        let cells = Cells { table: &table, columns: &columns, doubts: columns.unread.iter().cloned().collect() };
        rows.push(cells.row(rows.len() + 1).at(format_args!("line {}", table.line()))?);
    }
    Ok(rows)
}

/// The current row.
struct Cells<'a> {
    table: &'a Table,
    columns: &'a Columns,
    doubts: Vec<Doubt>,
}

impl Cells<'_> {
    fn row(mut self, number: usize) -> Result<MeasuredRow> {
        let prefill_pool = self.prefill_pool()?;
        let mut pool = self.pool(&self.columns.pool)?;
        self.use_data_parallel(&mut pool)?;
        self.use_devices(&mut pool, prefill_pool.as_ref())?;
        Ok(MeasuredRow {
            id: self.text(Field::Id).unwrap_or_else(|| format!("row {number}")),
            line: self.table.line(),
            measured: self.figures()?,
            model: self.text(Field::Model),
            hardware: self.text(Field::Hardware),
            weight_dtype: self.weight_dtype(),
            kv_dtype: self.storage_type(Field::KvDtype),
            engine: self.text(Field::Engine),
            engine_version: self.text(Field::EngineVersion),
            speculation: self.speculation()?,
            prefill_pool,
            pool,
            workload: self.workload()?,
            doubts: self.doubts,
        })
    }

    fn figures(&mut self) -> Result<Metrics> {
        let mut figures = Metrics::new();
        for figure in &self.columns.figures {
            match figure.column.real(self.table)? {
                Some(value) if value > 0.0 => figures.extend([(figure.metric, value * figure.factor)]),
                Some(_) => self.doubts.push(Doubt::FigureLeftOut { metric: figure.metric }),
                None => {}
            }
        }
        Ok(figures)
    }

    fn weight_dtype(&mut self) -> Option<String> {
        if let Some(stated) = self.storage_type(Field::WeightDtype) {
            return Some(stated);
        }
        let dtype = self.storage_type(Field::Dtype)?;
        self.doubts.push(Doubt::ReadAs { written: "dtype".to_owned(), meaning: "weight_dtype".to_owned() });
        Some(dtype)
    }

    /// Engines write `auto` for the checkpoint's own.
    fn storage_type(&self, field: Field) -> Option<String> {
        self.word(field).filter(|word| word != "auto")
    }

    fn speculation(&mut self) -> Result<Option<RowSpeculation>> {
        let draft_tokens = self.whole(Field::SpecTokens)?;
        let accepted_length = self.real(Field::AcceptedLength)?;
        let Some(method) = self.word(Field::SpecMethod).filter(|word| !NO.contains(&word.as_str())) else {
            if draft_tokens.is_some_and(|tokens| tokens > 0.0) {
                self.unused(Field::SpecTokens, "spec_method");
            }
            if accepted_length.is_some_and(|tokens| tokens > 1.0) {
                self.unused(Field::AcceptedLength, "spec_method");
            }
            return Ok(None);
        };
        Ok(Some(RowSpeculation { method, draft_tokens, accepted_length }))
    }

    fn prefill_pool(&mut self) -> Result<Option<RowPool>> {
        let columns = &self.columns.prefill_pool;
        match self.word(Field::Mode).as_deref() {
            Some("disaggregated" | "disagg") => return self.pool(columns).map(Some),
            None | Some("colocated" | "co-located" | "aggregated" | "agg") => {}
            Some(other) => bail!("mode: `{other}` is neither colocated nor disaggregated"),
        }
        for column in columns.values().filter(|column| column.text(self.table).is_some()) {
            self.doubts.push(Doubt::UnusedCell { column: column.name().to_owned(), needs: "mode: disaggregated" });
        }
        Ok(None)
    }

    fn pool(&self, columns: &PoolColumns) -> Result<RowPool> {
        let whole = |field: PoolField| columns[field].whole(self.table);
        Ok(RowPool {
            dp_attention: self.flag(&columns[PoolField::DpAttention])?,
            replicas: whole(PoolField::Replicas)?,
            tp: whole(PoolField::Tp)?,
            pp: whole(PoolField::Pp)?,
            ep: whole(PoolField::Ep)?,
            max_batch_size: whole(PoolField::MaxBatchSize)?,
            max_batch_tokens: whole(PoolField::MaxBatchTokens)?,
            max_context: whole(PoolField::MaxContext)?,
            memory_utilization: columns[PoolField::MemoryUtilization].share(self.table)?,
        })
    }

    /// Data parallelism makes replicas, unless it is that of attention, whose ranks are the `tp` devices.
    fn use_data_parallel(&mut self, pool: &mut RowPool) -> Result<()> {
        let Some(size) = self.whole(Field::DataParallel)?.filter(|&size| size > 1.0) else { return Ok(()) };
        if !pool.dp_attention && pool.replicas.is_none() && pool.ep.is_none_or(|groups| groups == 1.0) {
            pool.replicas = Some(size);
        } else if Some(size) != if pool.dp_attention { pool.tp } else { pool.replicas } {
            let name = self.columns.fields[Field::DataParallel].name();
            self.doubts.push(Doubt::UnreadColumns { names: vec![name.to_owned()] });
        }
        Ok(())
    }

    /// The count of devices gives the `tp` of a row that has none, or else its replicas.
    fn use_devices(&mut self, pool: &mut RowPool, prefill_pool: Option<&RowPool>) -> Result<()> {
        let Some(devices) = self.whole(Field::Devices)? else { return Ok(()) };
        let simulated = pool.devices() + prefill_pool.map_or(0.0, RowPool::devices);
        if devices == simulated {
            return Ok(());
        }
        let factor = devices / simulated;
        let unstated = if pool.tp.is_none() { &mut pool.tp } else { &mut pool.replicas };
        if unstated.is_none() && prefill_pool.is_none() && factor > 1.0 && factor.fract() == 0.0 {
            *unstated = Some(factor);
            let (replicas, tp) = (pool.replicas.unwrap_or(1.0), pool.tp.unwrap_or(1.0));
            self.doubts.push(Doubt::LayoutAssumed { devices, replicas, tp });
        } else {
            self.doubts.push(Doubt::DevicesDiffer { stated: devices, simulated });
        }
        Ok(())
    }

    fn workload(&mut self) -> Result<RowWorkload> {
        let requests = self.count(Field::Requests)?;
        let prefixes = match self.count(Field::PrefixTokens)?.filter(|&tokens| tokens > 0.0) {
            Some(tokens) => Some(Prefixes { tokens, groups: self.whole(Field::PrefixGroups)?.unwrap_or(1.0) }),
            None => None,
        };
        Ok(RowWorkload {
            load: self.load(requests)?,
            arrivals: self.arrivals()?,
            requests,
            input_tokens: self.lengths(Field::InputTokens, Field::InputCv)?,
            output_tokens: self.lengths(Field::OutputTokens, Field::OutputCv)?,
            prefixes,
        })
    }

    fn load(&self, requests: Option<f64>) -> Result<RowLoad> {
        let is_unlimited = |field| self.word(field).is_some_and(|word| word.starts_with("inf") || word == "∞");
        let cap = if is_unlimited(Field::Concurrency) { None } else { self.count(Field::Concurrency)? };
        if is_unlimited(Field::RequestRate) {
            // With no cap either, every request is sent at once.
            let Some(clients) = cap.or(requests) else {
                bail!("an unlimited `request_rate` needs `concurrency` or `num_requests`")
            };
            return Ok(RowLoad::Concurrency(clients));
        }
        // Some clients write 0 or -1 for a rate without a limit.
        let rate = self.real(Field::RequestRate)?.filter(|&rate| rate > 0.0 || cap.is_none());
        Ok(match (rate, cap) {
            (Some(rate), Some(cap)) => RowLoad::CappedRate { rate, cap },
            (Some(rate), None) => RowLoad::Rate(rate),
            (None, Some(clients)) => RowLoad::Concurrency(clients),
            (None, None) => bail!("the row has neither `concurrency` nor `request_rate`"),
        })
    }

    fn arrivals(&self) -> Result<Option<ArrivalPattern>> {
        match (self.word(Field::Arrivals).as_deref(), self.real(Field::Burstiness)?) {
            (None | Some("poisson"), None | Some(1.0)) => Ok(None),
            (Some("even" | "constant"), None) => Ok(Some(ArrivalPattern::Even)),
            (None | Some("gamma"), Some(burstiness)) => Ok(Some(ArrivalPattern::Gamma { burstiness })),
            (Some(_), _) => bail!("arrivals: give `poisson` or `even`, or else `gamma` with a column `burstiness`"),
        }
    }

    fn lengths(&self, length: Field, spread: Field) -> Result<RowLengths> {
        let Some(tokens) = self.count(length)? else {
            bail!("{}: the cell is empty", self.columns.fields[length].name())
        };
        let shortest_share = self.columns.fields[Field::ShortestShare].share(self.table)?.unwrap_or(1.0);
        within("shortest_share", shortest_share, 0.0..=1.0)?;
        match self.real(spread)? {
            None | Some(0.0) => Ok(RowLengths::UpTo { longest: tokens, shortest_share }),
            Some(cv) => {
                ensure!(shortest_share == 1.0, "give `shortest_share` or `{}`, not both", spread.names()[0]);
                Ok(RowLengths::Spread { mean: tokens, cv })
            }
        }
    }

    fn unused(&mut self, field: Field, needs: &'static str) {
        self.doubts.push(Doubt::UnusedCell { column: self.columns.fields[field].name().to_owned(), needs });
    }

    fn flag(&self, column: &Column) -> Result<bool> {
        let Some(word) = column.text(self.table).map(|text| text.to_lowercase()) else { return Ok(false) };
        let is_set = YES.contains(&word.as_str());
        ensure!(is_set || NO.contains(&word.as_str()), "{}: `{word}` is neither true nor false", column.name());
        Ok(is_set)
    }

    fn text(&self, field: Field) -> Option<String> {
        self.columns.fields[field].text(self.table).map(Cow::into_owned)
    }

    fn word(&self, field: Field) -> Option<String> {
        self.text(field).map(|text| text.to_lowercase())
    }

    fn real(&self, field: Field) -> Result<Option<f64>> {
        self.columns.fields[field].real(self.table)
    }

    fn whole(&self, field: Field) -> Result<Option<f64>> {
        self.columns.fields[field].whole(self.table)
    }

    /// Rounded, since it may be a mean.
    fn count(&self, field: Field) -> Result<Option<f64>> {
        Ok(self.whole(field)?.map(f64::round))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::column::table_of;

    fn row(columns: &str, cells: &str) -> Result<MeasuredRow> {
        let text = format!("hardware,model,input_tokens,output_tokens,{columns}\nchip,net,100,10,{cells}\n");
        Ok(read(table_of(&text, "hardware"))?.remove(0))
    }

    #[test]
    fn concurrency_caps_a_rate_and_an_unlimited_rate_sends_all_at_once() {
        let load = |cells| row("concurrency,request_rate,num_requests", cells).map(|row| row.workload.load);
        assert_eq!(load("8,2,50"), Ok(RowLoad::CappedRate { rate: 2.0, cap: 8.0 }));
        assert_eq!(load("8,inf,50"), Ok(RowLoad::Concurrency(8.0)));
        assert_eq!(load(",2,50"), Ok(RowLoad::Rate(2.0)));
        assert_eq!(load(",inf,50"), Ok(RowLoad::Concurrency(50.0)));
        assert!(load(",inf,").is_err());
    }

    #[test]
    fn the_prefill_columns_count_only_in_a_disaggregated_row() {
        let read = |mode: &str| row("concurrency,tp,prefill_tp,mode", &format!("1,8,2,{mode}")).unwrap();
        assert_eq!(read("Disaggregated").prefill_pool, Some(RowPool { tp: Some(2.0), ..RowPool::default() }));
        assert_eq!((read("").prefill_pool, read("").pool.tp), (None, Some(8.0)));
        assert_eq!(read("").doubts, [Doubt::UnusedCell { column: "prefill_tp".into(), needs: "mode: disaggregated" }]);
    }

    #[test]
    fn a_count_of_devices_completes_a_layout_and_never_overrides_one() {
        let read = |cells: &str| row("concurrency,num_gpus,tp,replicas", &format!("1,{cells}")).unwrap();
        assert_eq!((read("8,,").pool.tp, read("8,2,").pool.replicas), (Some(8.0), Some(4.0)));
        assert_eq!(read("8,2,").doubts, [Doubt::LayoutAssumed { devices: 8.0, replicas: 4.0, tp: 2.0 }]);
        assert_eq!(read("8,2,1").doubts, [Doubt::DevicesDiffer { stated: 8.0, simulated: 2.0 }]);
        assert_eq!(read("8,2,4").doubts, []);
    }

    #[test]
    fn an_unreadable_cell_is_named_with_its_line() {
        let error = row("concurrency,tp", "1,two").unwrap_err();
        assert_eq!(error.to_string(), "line 2: tp: `two` is not a plain number");
    }
}
