//! A scenario as the user wrote it. This is the one place where a document is edited by dotted path.

mod paths;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::description::Scenario;
use super::file::ScenarioFile;
use super::grid::{Grid, Overrides, Point, axis_from_text};
use super::pool::Role;
use super::slo::Slo;
use super::workload::Workload;
use super::{look_up, write};
use crate::error::{At, Error, Problem, Result, bail, unknown};
use crate::input::document::{self, parse_yaml, plain, read_yaml, to_yaml};
use crate::input::{checksum, typed};
use crate::profile::Library;

static EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

/// The sections that make up the traffic, and what it is judged by.
const TRAFFIC: [&str; 4] = ["workload", "tenants", "seed", "slo"];

/// A scenario's document with its overrides. Profiles from files are inlined, so it reads the same anywhere.
///
/// It serialises as that document, and displays as its YAML.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Source {
    tree: Value,
    /// What paths in sweeps and variants are relative to.
    #[serde(skip)]
    folder: PathBuf,
    /// Its own file, and those that the file and the user's overrides named before they were inlined.
    #[serde(skip)]
    read: Vec<PathBuf>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.tree == other.tree
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&to_yaml(&self.tree))
    }
}

impl From<&Scenario> for Source {
    fn from(scenario: &Scenario) -> Self {
        Self { tree: json!(write::file(scenario)), ..Self::default() }
    }
}

// Reading.
impl Source {
    /// Reads a scenario file, or a built-in example by its name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_replacing(path.as_ref(), &[])
    }

    /// The same, for a caller that goes on to set these dotted paths. A missing or bad file at one of them is no error.
    pub fn open_replacing(path: &Path, replaced: &[&str]) -> Result<Self> {
        let name = path.to_string_lossy();
        let mut tree = match Self::examples().find(|(example, _)| *example == name) {
            Some((_, text)) if !path.is_file() => parse_yaml(text)?,
            None if !path.exists() && path.extension().is_none() => {
                return Err(unknown("file or built-in scenario", &name, Self::examples().map(|(name, _)| name)));
            }
            _ => read_yaml(path)?,
        };
        let folder = path.parent().unwrap_or(Path::new(""));
        let read = [paths::files("", &tree, folder), vec![path.to_owned()]].concat();
        let source = Self::from_tree(tree.clone(), folder).or_else(|_| {
            for key in replaced {
                // An empty section keeps the key's place among the others.
                if document::get(&tree, key).is_some() {
                    document::set(&mut tree, key, json!({}))?;
                }
            }
            Self::from_tree(tree, folder)
        });
        let mut source = Self { read, ..source.at(path.display())? };
        if source.tree["name"].is_null() {
            source.tree["name"] = path.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        Ok(source)
    }

    /// Reads a scenario from text. Its paths are relative to the working directory.
    pub fn parse(yaml: &str) -> Result<Self> {
        Self::from_tree(parse_yaml(yaml)?, Path::new(""))
    }

    /// The document of a file's typed keys. Its paths are relative to `folder`.
    pub fn from_file(file: &ScenarioFile, folder: &Path) -> Result<Self> {
        Self::from_tree(json!(file), folder)
    }

    fn from_tree(mut tree: Value, folder: &Path) -> Result<Self> {
        let Some(keys) = tree.as_object_mut() else {
            bail!(
                "this is not a scenario, which has keys such as `model`, `pools` and `workload`; see `tokencast init`"
            )
        };
        keys.retain(|_, section| !section.is_null());
        paths::inline(&mut tree, folder)?;
        Ok(Self { tree, folder: folder.to_owned(), read: Vec::new() })
    }

    /// The built-in examples: their names and their text.
    pub fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
        EXAMPLES.files().filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?)))
    }
}

// Users' overrides.
impl Source {
    /// A copy in which the value at a dotted path is replaced; null removes it.
    pub fn with(&self, path: &str, value: impl Into<Value>) -> Result<Self> {
        let mut copy = self.clone();
        copy.set(path, value.into())?;
        Ok(copy)
    }

    /// The same, in place.
    pub fn set(&mut self, path: &str, value: Value) -> Result<()> {
        self.set_from(path, value, &self.folder.clone())
    }

    /// Applies `PATH=VALUE`, where the value is YAML. Paths in it are relative to the working directory.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        let Some((path, value)) = assignment.split_once('=') else {
            bail!("`{assignment}` is not PATH=VALUE, as in `workload.rate=8/s`")
        };
        let (path, value) = (path.trim(), parse_yaml(value).at(path)?);
        if value.is_null() && self.get(path).is_none() {
            self.check_path(path)?;
        }
        self.read.extend(paths::files(path, &value, Path::new("")));
        self.set_from(path, value, Path::new(""))
    }

    /// Removing what is not there changes nothing, so a misspelt path would pass unseen.
    fn check_path(&self, path: &str) -> Result<()> {
        let Ok(scenario) = self.resolve() else { return Ok(()) };
        if let Some((pool, _)) = path.strip_prefix("pools.").and_then(|rest| rest.split_once('.'))
            && !scenario.pools.keys().any(|name| format!("{path}.").starts_with(&format!("pools.{name}.")))
        {
            return Err(unknown("pool", pool, scenario.pools.keys()).at(path));
        }
        // A key is unknown if whatever is put there fails alike, and not just for want of the keys beside it.
        let failure = |value: Value| self.with(path, value).and_then(|source| source.resolve()).err();
        match failure(json!(0)) {
            Some(Error::Input(first)) if matches!(first.cause, Problem::MissingKey { .. }) => Ok(()),
            Some(first) if failure(json!([0])).as_ref() == Some(&first) => Err(first),
            _ => Ok(()),
        }
    }

    /// Adds `KEY=A,B,C`, `KEY=FROM..TO:STEP` or `KEY=FROM..TO:xFACTOR` to the sweep.
    pub fn vary(&mut self, axis: &str) -> Result<()> {
        let (key, values) = axis_from_text(axis)?;
        self.set(&format!("sweep.{key}"), values)
    }

    /// Applies a `calibration.yaml`, whose path is relative to the working directory.
    pub fn calibrate_with(&mut self, path: &Path) -> Result<()> {
        self.read.push(path.to_owned());
        self.set_from("calibration", path.to_string_lossy().into(), Path::new(""))
    }

    fn set_from(&mut self, path: &str, value: Value, folder: &Path) -> Result<()> {
        // The keys of `sweep` are themselves dotted paths.
        if let Some(key) = path.strip_prefix("sweep.") {
            let mut sweep = self.tree["sweep"].as_object().cloned().unwrap_or_default();
            sweep.insert(key.to_owned(), value);
            sweep.retain(|_, values| !values.is_null());
            return document::set(&mut self.tree, "sweep", sweep.into());
        }
        document::set(&mut self.tree, path, value)?;
        paths::inline(&mut self.tree, folder)
    }

    /// The sweep and the variants.
    pub fn grid(&self) -> Result<Grid> {
        Grid::read(&self.tree["sweep"], &self.tree["variants"])
    }

    /// One point of the grid, as a scenario of its own.
    pub fn at(&self, point: &Point) -> Result<Self> {
        let mut source = self.alone();
        // A whole section is replaced first, so that a value inside it is not lost.
        let mut overrides: Vec<_> = point.set.iter().collect();
        overrides.sort_by_key(|(path, _)| path.matches('.').count());
        for (path, value) in overrides {
            source.set(path, value.clone())?;
        }
        Ok(source)
    }

    /// One variant, by its name.
    pub fn variant(&self, name: &str) -> Result<Self> {
        let variants = self.grid()?.variants();
        let names = || variants.iter().filter_map(|point| point.variant.as_deref());
        let point = variants.iter().find(|point| point.variant.as_deref() == Some(name));
        self.at(point.ok_or_else(|| unknown("variant", name, names()))?)
    }

    /// A copy without `sweep` and `variants`.
    #[must_use]
    pub fn alone(&self) -> Self {
        let sections = self.tree.as_object().into_iter().flatten();
        let kept = sections.filter(|(key, _)| !["sweep", "variants"].contains(&key.as_str()));
        let tree = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
        Self { tree, folder: self.folder.clone(), read: self.read.clone() }
    }

    /// A copy with another's traffic, and the names of the sections of its own that this replaced.
    pub(crate) fn with_traffic_of(&self, other: &Self) -> Result<(Self, Vec<&'static str>)> {
        let differs = |section: &&str| self.get(section).is_some_and(|own| Some(own) != other.get(section));
        let mut copy = self.clone();
        for section in TRAFFIC {
            copy.set(section, other.tree[section].clone())?;
        }
        Ok((copy, TRAFFIC.into_iter().filter(differs).collect()))
    }

    /// Whether it already has each of these values, as written.
    pub(crate) fn states(&self, overrides: &Overrides) -> bool {
        overrides.iter().all(|(path, value)| self.get(path) == Some(value))
    }

    fn get(&self, path: &str) -> Option<&Value> {
        document::get(&self.tree, path).filter(|value| !value.is_null())
    }
}

// The files that it depends on.
impl Source {
    /// Its own file, and the traces, profiles and calibrations that it, its sweep, its variants and `assign` name.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        self.read.iter().cloned().chain(paths::files("", &self.tree, &self.folder)).collect()
    }

    pub(crate) fn traces(&self) -> Vec<String> {
        paths::texts_under(&["trace"], "", &self.tree)
    }

    /// Of the files that it names and has not inlined, by their paths as written.
    pub(crate) fn checksums(&self) -> BTreeMap<String, String> {
        let names: BTreeSet<String> = paths::texts_under(&paths::FILE_KEYS, "", &self.tree).into_iter().collect();
        let files = names.into_iter().map(|name| (self.folder.join(&name), name)).filter(|(file, _)| file.is_file());
        files.filter_map(|(file, name)| Some((name, checksum(&file).ok()?))).collect()
    }
}

// Typed views.
impl Source {
    /// Looks up profiles and presets, and checks every value.
    pub fn resolve(&self) -> Result<Scenario> {
        self.resolve_with(Library::built_in())
    }

    /// The same, with other profiles than the built-in ones.
    pub fn resolve_with(&self, library: &Library) -> Result<Scenario> {
        look_up::scenario(self.file()?, library)
    }

    /// Its keys, typed but not checked against each other. A scenario that lacks a section can still be read this way.
    pub fn file(&self) -> Result<ScenarioFile> {
        let file = typed(&self.tree)?;
        look_up::check_rate_unit(&self.tree["workload"]).at("workload")?;
        Ok(file)
    }

    /// A copy with its typed keys edited. Paths in the edit are relative to the working directory.
    pub fn edited(&self, edit: impl FnOnce(&mut ScenarioFile)) -> Result<Self> {
        let mut file = self.file()?;
        edit(&mut file);
        Ok(Self { folder: self.folder.clone(), read: self.read.clone(), ..Self::from_file(&file, Path::new(""))? })
    }

    /// Refuses a section for a part that no point of the scenario has.
    pub fn check_sections(&self) -> Result<()> {
        let prefills = |source: &Self| {
            source.file().is_ok_and(|file| file.pools.values().any(|pool| pool.role == Some(Role::Prefill)))
        };
        if self.get("kv_transfer").is_none() || self.get("plan").is_some() || prefills(self) {
            return Ok(());
        }
        if self.grid()?.points()?.iter().any(|point| self.at(point).is_ok_and(|source| prefills(&source))) {
            return Ok(());
        }
        self.file()?;
        bail!("kv_transfer: no pool has `role: prefill`, so there is no KV to transfer; remove this section")
    }

    /// What reports and output folders call it.
    pub fn name(&self) -> String {
        self.tree.get("name").map_or_else(|| "scenario".to_owned(), plain)
    }

    // Reports read these sections one by one, so that a stored result is drawn without resolving its scenario again.

    pub(crate) fn note(&self) -> Option<String> {
        self.section("note")
    }

    pub(crate) fn slo(&self) -> Option<Slo> {
        self.section("slo")
    }

    pub(crate) fn workload(&self) -> Workload {
        self.section("workload").unwrap_or_default()
    }

    fn section<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        typed(self.tree.get(key)?).ok()
    }
}
