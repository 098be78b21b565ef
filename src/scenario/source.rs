//! A scenario as written: a tree that takes overrides, and resolves to a checked [`Scenario`].

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde_json::{Value, json};

use super::{Scenario, slo};
use crate::error::{At, Result, bail, ensure, unknown};
use crate::input::document::{self, merge, parse_yaml, plain, read_yaml};
use crate::input::typed;
use crate::profile::{Calibration, Kind, Library, Model, Quantization};
use crate::units::{Rate, Share};

static EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

/// A scenario file with its overrides. Profiles from files are inlined, so it reads the same anywhere.
#[derive(Debug, Clone)]
pub struct Source {
    tree: Value,
    /// What paths in sweeps and variants are relative to.
    folder: PathBuf,
}

/// The maps in a section of named entries.
fn entries<'a>(tree: &'a mut Value, section: &str) -> impl Iterator<Item = (&'a String, &'a mut Value)> {
    tree.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten().filter(|(_, entry)| entry.is_object())
}

impl Source {
    /// Reads a scenario file, or a built-in example by its name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.to_string_lossy();
        let tree = match Self::examples().find(|(example, _)| *example == name) {
            Some((_, text)) if !path.is_file() => parse_yaml(text)?,
            None if !path.exists() && path.extension().is_none() => {
                return Err(unknown("file or built-in scenario", &name, Self::examples().map(|(name, _)| name)));
            }
            _ => read_yaml(path)?,
        };
        let mut source = Self::from_tree(tree, path.parent().unwrap_or(Path::new(""))).at(path.display())?;
        if source.tree["name"].is_null() {
            source.tree["name"] = path.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        Ok(source)
    }

    /// Reads a scenario from text. Its paths are relative to the working directory.
    pub fn parse(yaml: &str) -> Result<Self> {
        Self::from_tree(parse_yaml(yaml)?, Path::new(""))
    }

    /// The built-in examples: their names and their text.
    pub fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
        EXAMPLES.files().filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?)))
    }

    pub(crate) fn from_tree(mut tree: Value, folder: &Path) -> Result<Self> {
        let Some(keys) = tree.as_object_mut() else {
            bail!(
                "this is not a scenario, which has keys such as `model`, `pools` and `workload`; see `tokencast init`"
            )
        };
        keys.retain(|_, section| !section.is_null());
        inline(&mut tree, folder)?;
        Ok(Self { tree, folder: folder.to_owned() })
    }

    /// The scenario as a tree.
    pub fn tree(&self) -> &Value {
        &self.tree
    }

    pub(crate) fn into_tree(self) -> Value {
        self.tree
    }

    /// Its name.
    pub fn name(&self) -> String {
        self.tree.get("name").map_or_else(|| "scenario".to_owned(), plain)
    }

    /// The value at a dotted path.
    pub fn get(&self, path: &str) -> Option<&Value> {
        document::get(&self.tree, path).filter(|value| !value.is_null())
    }

    /// Applies `PATH=VALUE`, where the value is YAML. Paths in it are relative to the working directory.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        let Some((path, value)) = assignment.split_once('=') else {
            bail!("`{assignment}` is not PATH=VALUE, as in `workload.rate=8/s`")
        };
        let (path, value) = (path.trim(), parse_yaml(value).at(path)?);
        // Removing what is not there changes nothing, so a misspelling would pass unseen.
        if value.is_null() && self.get(path).is_none() {
            let misspelt = |error: &crate::Error| {
                ["unknown key", "missing key `hardware`"].iter().any(|sign| error.to_string().contains(sign))
            };
            self.with(path, 0)?
                .resolve()
                .err()
                .filter(misspelt)
                .filter(|_| self.resolve().is_ok())
                .map_or(Ok(()), Err)?;
        }
        self.set_from(path, value, Path::new(""))
    }

    /// Replaces the value at a dotted path; null removes it.
    pub fn set(&mut self, path: &str, value: Value) -> Result<()> {
        self.set_from(path, value, &self.folder.clone())
    }

    /// A copy with one more override.
    pub fn with(&self, path: &str, value: impl Into<Value>) -> Result<Self> {
        let mut copy = self.clone();
        copy.set(path, value.into())?;
        Ok(copy)
    }

    pub(crate) fn set_from(&mut self, path: &str, value: Value, folder: &Path) -> Result<()> {
        // The keys of `sweep` are themselves dotted paths.
        if let Some(key) = path.strip_prefix("sweep.") {
            let mut sweep = self.tree.get("sweep").filter(|sweep| sweep.is_object()).cloned().unwrap_or(json!({}));
            sweep[key] = value;
            sweep.as_object_mut().into_iter().for_each(|axes| axes.retain(|_, values| !values.is_null()));
            return document::set(&mut self.tree, "sweep", sweep);
        }
        document::set(&mut self.tree, path, value)?;
        inline(&mut self.tree, folder)
    }

    /// One point of the sweep, as a scenario of its own.
    pub fn at(&self, point: &super::Point) -> Result<Self> {
        let mut source = self.alone();
        // A whole section is replaced first, so that a value inside it is not lost.
        let mut overrides: Vec<_> = point.set.iter().collect();
        overrides.sort_by_key(|(path, _)| path.matches('.').count());
        for (path, value) in overrides {
            source.set(path, value.clone())?;
        }
        Ok(source)
    }

    /// A copy without `sweep` and `variants`.
    #[must_use]
    pub fn alone(&self) -> Self {
        let sections = self.tree.as_object().into_iter().flatten();
        let kept = sections.filter(|(key, _)| !["sweep", "variants"].contains(&key.as_str()));
        Self { tree: kept.map(|(key, value)| (key.clone(), value.clone())).collect(), folder: self.folder.clone() }
    }

    /// Refuses a section for a part that no point of the scenario has.
    pub fn check_sections(&self) -> Result<()> {
        let has = |wanted: fn(&Value) -> bool| -> Result<bool> {
            let any_pool =
                |source: &Self| source.tree["pools"].as_object().is_some_and(|pools| pools.values().any(wanted));
            Ok(any_pool(self)
                || self.points()?.iter().any(|point| self.at(point).is_ok_and(|source| any_pool(&source))))
        };
        ensure!(
            self.get("kv_transfer").is_none() || self.get("plan").is_some() || has(|pool| pool["role"] == "prefill")?,
            "kv_transfer: no pool has `role: prefill`, so there is no KV to transfer; remove this section"
        );
        Ok(())
    }

    /// The SLO of a scenario's tree, if it has a valid one.
    pub(crate) fn slo_of(tree: &Value) -> Option<super::Slo> {
        let mut written = tree.get("slo")?.clone();
        slo::expand(&mut written).and_then(|()| typed(&written)).ok()
    }

    /// Resolves profiles and presets, and checks every value.
    pub fn resolve(&self) -> Result<Scenario> {
        self.resolve_with(Library::built_in())
    }

    pub(crate) fn resolve_with(&self, library: &Library) -> Result<Scenario> {
        let mut tree = self.tree.clone();
        // A misspelt top-level key is named first, or it would show as a missing one.
        let unknown = |key: &String| {
            typed::<Scenario>(&json!({key: null})).err().filter(|error| error.to_string().contains("unknown key"))
        };
        if let Some(error) = self.tree.as_object().into_iter().flatten().find_map(|(key, _)| unknown(key)) {
            return Err(error);
        }
        for (name, pool) in entries(&mut tree, "pools").filter(|(_, pool)| pool.get("hosted").is_none()) {
            self.expand_pool(name, pool, library)?;
        }
        for (name, tenant) in entries(&mut tree, "tenants") {
            self.expand_tenant(tenant).at(format_args!("tenants.{name}"))?;
        }
        tree.get_mut("slo").map_or(Ok(()), slo::expand).at("slo")?;
        check_rate_unit(&tree["workload"]).at("workload")?;
        let scenario: Scenario = typed(&tree)?;
        scenario.check()?;
        Ok(scenario)
    }

    fn expand_pool(&self, name: &str, pool: &mut Value, library: &Library) -> Result<()> {
        let place = |key: &str| format!("pools.{name}.{key}");
        let (model, model_place) = match (pool.get("model"), self.get("model")) {
            (Some(own), _) => (own, place("model")),
            (None, Some(shared)) => (shared, "model".to_owned()),
            (None, None) => bail!("missing key `model`, as in `model: llama-3.3-70b`; see `tokencast list`"),
        };
        let model = library.model(model).at(&model_place)?;
        typed::<Model>(&model).and_then(|model| model.check()).at(&model_place)?;
        pool["model"] = model;
        let Some(hardware) = pool.get("hardware") else {
            let mut keys = pool.as_object().into_iter().flatten().map(|(key, _)| key);
            let near = keys.find(|key| strsim::jaro_winkler(key, "hardware") > 0.82);
            let hint = near
                .map_or(", as in `hardware: h100-sxm`".to_owned(), |key| format!("; is `{key}` a misspelling of it?"));
            bail!("pools.{name}: missing key `hardware`{hint}")
        };
        pool["hardware"] = library.hardware(hardware).at(place("hardware"))?;
        pool["engine"] = library.engine(&pool["engine"], &pool["hardware"]["engine"]).at(place("engine"))?;
        if let Some(draft) = pool.pointer_mut("/speculation/draft_model") {
            *draft = library.model(draft).at(place("speculation.draft_model"))?;
        }
        let quantization =
            |tree: &Value| typed::<Option<Quantization>>(&tree["quantization"]).map(Option::unwrap_or_default);
        let shared = quantization(&self.tree).at("quantization")?;
        pool["quantization"] = json!(quantization(pool).at(place("quantization"))?.or(&shared));
        if pool["calibration"].is_null() {
            typed::<Option<Calibration>>(&self.tree["calibration"]).at("calibration")?;
            pool["calibration"] = self.tree["calibration"].clone();
        }
        Ok(())
    }

    /// Lays a tenant's workload over the scenario's, of whose load it takes its share.
    fn expand_tenant(&self, tenant: &mut Value) -> Result<()> {
        tenant.get_mut("slo").map_or(Ok(()), slo::expand).at("slo")?;
        let own = tenant.get("workload").cloned().unwrap_or(json!({}));
        let mut workload = self.get("workload").filter(|shared| shared.is_object()).cloned().unwrap_or(json!({}));
        ensure!(own.is_object(), "workload: expected a section of keys and values");
        let has = |keys: &[&str]| keys.iter().any(|key| !own[key].is_null());
        let share = typed::<Option<Share>>(&tenant["share"]).at("share")?;
        if has(&["rate", "concurrency", "trace"]) {
            ensure!(share.is_none(), "share: this tenant's workload states its own load; remove one of the two");
            merge(&mut workload, &json!({"rate": null, "concurrency": null, "trace": null}));
        } else {
            let Some(Share(share)) = share else { bail!("give `share`, or a load in its `workload`") };
            if let Some(rate) = typed::<Option<Rate>>(&workload["rate"]).at("workload.rate")? {
                workload["rate"] = json!(Rate(rate.0 * share));
            }
            for key in ["concurrency", "requests", "sessions"] {
                if let Some(count) = workload[key].as_f64() {
                    workload[key] = document::number((count * share).round().max(1.0));
                }
            }
        }
        if has(&["requests", "sessions", "duration"]) {
            merge(&mut workload, &json!({"requests": null, "sessions": null, "duration": null}));
        }
        if has(&["trace"]) {
            merge(&mut workload, &json!({"input_tokens": null, "output_tokens": null}));
        }
        for (key, value) in own.as_object().into_iter().flatten() {
            document::set(&mut workload, key, value.clone())?;
        }
        check_rate_unit(&workload).at("workload")?;
        tenant["workload"] = workload;
        Ok(())
    }
}

/// A rate that says what it counts has to count what the workload starts.
fn check_rate_unit(workload: &Value) -> Result<()> {
    let (rate, sessions) = (workload["rate"].as_str().unwrap_or_default(), !workload["session"].is_null());
    ensure!(
        !(sessions && (rate.contains("req") || rate.contains("rp"))),
        "rate: with `session`, the load is in sessions/s"
    );
    ensure!(sessions || !rate.contains("session"), "rate: `{rate}` counts sessions, and there is no `session`");
    Ok(())
}

/// Inlines the profiles and calibrations that are given by path, and makes trace paths absolute.
fn inline(tree: &mut Value, folder: &Path) -> Result<()> {
    inline_section(tree, "", folder)?;
    for section in ["pools", "tenants"] {
        for (name, entry) in entries(tree, section) {
            inline_section(entry, &format!("{section}.{name}."), folder)?;
        }
    }
    let mut choices = tree.pointer_mut("/plan/hardware").and_then(Value::as_array_mut).into_iter().flatten();
    choices.try_for_each(|choice| Library::built_in().inline(Kind::Hardware, choice, folder)).at("plan.hardware")
}

fn inline_section(section: &mut Value, place: &str, folder: &Path) -> Result<()> {
    let references = [
        ("/model", Kind::Model),
        ("/hardware", Kind::Hardware),
        ("/engine", Kind::Engine),
        ("/speculation/draft_model", Kind::Model),
    ];
    for (pointer, kind) in references {
        if let Some(reference) = section.pointer_mut(pointer) {
            Library::built_in()
                .inline(kind, reference, folder)
                .at(format_args!("{place}{}", pointer[1..].replace('/', ".")))?;
        }
    }
    if let Some(Value::String(path)) = section.get("calibration") {
        let path = folder.join(path);
        let file = read_yaml(&path).at(format_args!("{place}calibration"))?;
        typed::<Calibration>(&file).and_then(|calibration| calibration.check()).at(path.display())?;
        section["calibration"] = file;
    }
    if let Some(Value::String(path)) = section.pointer_mut("/workload/trace") {
        let absolute =
            std::path::absolute(folder.join(path.replace('\\', "/"))).at(format_args!("{place}workload.trace"))?;
        *path = absolute.to_string_lossy().into_owned();
    }
    Ok(())
}
