//! The built-in profiles and scenarios, for `list` and `show`.

use std::path::Path;

use serde_json::{Value, json};

use super::words::{cell, usd};
use super::{Report, Table};
use crate::error::{At, Result};
use crate::input::document::{merge, plain};
use crate::input::typed;
use crate::profile::{Engine, Estimate, Hardware, Kind, Library, Model};
use crate::scenario::Source;
use crate::units::{Bytes, Params, figure};

fn price(hardware: &Hardware) -> String {
    cell(hardware.usd_per_hour, |price| {
        usd(price) + if hardware.estimates.contains(&Estimate::Price) { " (est.)" } else { "" }
    })
}

/// A whole profile, by its name or its path.
fn whole(kind: Kind, name: &str) -> Result<Value> {
    let (library, mut reference) = (Library::built_in(), json!(name));
    library.inline(kind, &mut reference, Path::new(""))?;
    match kind {
        Kind::Model => library.model(&reference),
        Kind::Hardware => library.hardware(&reference),
        _ => library.engine(&reference, &json!("vllm")),
    }
}

/// A profile's table: its header, and its row.
fn overview(kind: Kind, tree: &Value) -> Result<(&'static [&'static str], Vec<String>)> {
    Ok(match kind {
        Kind::Model => {
            let model: Model = typed(tree)?;
            model.check()?;
            let [total, active] =
                [model.total_params(), model.active_params()].map(|params| Params(params).to_string());
            let row = vec![
                model.name.clone(),
                total,
                active,
                Bytes(model.kv_bytes_per_token() as f64).to_string(),
                figure(model.max_context.into()),
            ];
            (&["model", "parameters", "active", "KV/token", "context"], row)
        }
        Kind::Hardware => {
            let device: Hardware = typed(tree)?;
            device.check()?;
            let figures = [
                device.memory.to_string(),
                device.bandwidth.to_string(),
                device.peak_16bit().to_string(),
                cell(device.power, |power| power.to_string()),
                price(&device),
            ];
            (
                &["hardware", "family", "memory", "bandwidth", "16-bit peak", "power", "per hour"],
                [device.name, plain(&tree["family"])].into_iter().chain(figures).collect(),
            )
        }
        _ => {
            let engine: Engine = typed(tree)?;
            engine.check()?;
            (
                &["engine", "follows", "steps", "reserve"],
                vec![engine.name, engine.version, plain(&tree["batching"]), plain(&tree["reserve"])],
            )
        }
    })
}

/// Every figure of a tree under its dotted path.
fn flatten(path: &str, tree: &Value, facts: &mut Vec<(String, String)>) {
    let children: Vec<(String, &Value)> = match tree {
        Value::Object(keys) if path.is_empty() || plain(tree).len() > 75 => {
            keys.iter().map(|(key, value)| (key.clone(), value)).collect()
        }
        Value::Array(items) if plain(tree).len() > 75 => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        _ => return facts.push((path.to_owned(), plain(tree))),
    };
    children
        .into_iter()
        .for_each(|(key, child)| flatten(&if path.is_empty() { key } else { format!("{path}.{key}") }, child, facts));
}

impl Report {
    /// The built-in profiles of these kinds, and the example scenarios if asked for; and the same as JSON.
    pub fn of_list(kinds: &[Kind], scenarios: bool) -> Result<(Self, Value)> {
        let mut report = Self {
            title: "Built in. `show KIND NAME` gives a profile whole, and `init NAME` a scenario.".to_owned(),
            ..Self::default()
        };
        let mut document = json!({"format": 1});
        for &kind in kinds {
            let names: Vec<&str> = Library::built_in().names(kind).collect();
            let rows: Vec<_> = names.iter().map(|name| overview(kind, &whole(kind, name)?)).collect::<Result<_>>()?;
            report.tables.push(Table::new("", rows[0].0, rows.into_iter().map(|(_, row)| row), usize::MAX));
            document[if kind == Kind::Hardware { kind.to_string() } else { format!("{kind}s") }] = json!(names);
        }
        if scenarios {
            let question = |text: &str| text.lines().next().unwrap_or_default().trim_start_matches("# ").to_owned();
            report.tables.push(Table::new(
                "",
                &["scenario", "asks"],
                Source::examples().map(|(name, text)| vec![name.to_owned(), question(text)]),
                usize::MAX,
            ));
            document["scenarios"] = json!(Source::examples().map(|(name, _)| name).collect::<Vec<_>>());
        }
        Ok((report, document))
    }

    /// One profile with all that it inherits, by its name or its path; and the same as JSON.
    pub fn of_profile(kind: Kind, name: &str) -> Result<(Self, Value)> {
        let tree = whole(kind, name)?;
        let (header, row) = overview(kind, &tree).at(name)?;
        let mut document = json!({"format": 1});
        if let Ok(model) = typed::<Model>(&tree) {
            let [total, active] = [model.total_params(), model.active_params()].map(|params| params.round() as u64);
            merge(
                &mut document,
                &json!({"total_params": total, "active_params": active, "kv_bytes_per_token": model.kv_bytes_per_token()}),
            );
        }
        merge(&mut document, &tree);
        let mut keys = Vec::new();
        flatten("", &tree, &mut keys);
        let keys = Table::new(
            "",
            &["key", "value"],
            keys.into_iter().filter(|(key, _)| !key.starts_with("launch")).map(|(key, value)| vec![key, value]),
            usize::MAX,
        );
        Ok((
            Self {
                title: plain(&tree["name"]),
                tables: vec![Table::new("", header, [row], 1), keys],
                ..Self::default()
            },
            document,
        ))
    }
}
