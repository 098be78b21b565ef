//! The built-in profiles, and how a name, a path or `{base: ..., overrides}` becomes a whole profile.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use include_dir::{Dir, include_dir};
use serde_json::{Value, json};
use strum::{Display, EnumIter, IntoEnumIterator};

use super::synthesis::synthesise;
use super::{Model, huggingface};
use crate::error::{At, Result, bail, ensure, unknown};
use crate::input::document::{merge, parse_yaml, plain, read_yaml};
use crate::input::typed;
use crate::units::Params;

static HARDWARE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/hardware-profiles");
static MODELS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/model-profiles");
static ENGINES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/engine-profiles");

/// The longest chain of profiles that build on each other.
const BASE_LIMIT: u32 = 8;

/// A kind of profile.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// A model's layers and storage types.
    Model,
    /// A device's datasheet and links.
    Hardware,
    /// An engine release's rules and limits.
    Engine,
    /// Defaults for a kind of device.
    Family,
    /// Kernel constants for a generation of chips.
    Architecture,
    /// An engine's fitted constants.
    Software,
}

impl Kind {
    /// Where the repository keeps these profiles.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Model => "model-profiles",
            Self::Hardware => "hardware-profiles",
            Self::Engine => "engine-profiles",
            Self::Family => "hardware-profiles/families",
            Self::Architecture => "hardware-profiles/architectures",
            Self::Software => "engine-profiles/software",
        }
    }

    fn embedded(self) -> &'static Dir<'static> {
        let root = match self {
            Self::Model => &MODELS,
            Self::Hardware | Self::Family | Self::Architecture => &HARDWARE,
            Self::Engine | Self::Software => &ENGINES,
        };
        self.folder().split_once('/').and_then(|(_, inner)| root.get_dir(inner)).unwrap_or(root)
    }
}

#[derive(Clone, Debug)]
struct Entry {
    text: &'static str,
    tree: OnceLock<Arc<Value>>,
}

/// A set of named profiles.
#[derive(Clone, Debug)]
pub struct Library {
    entries: BTreeMap<(Kind, String), Entry>,
}

impl Library {
    /// The profiles embedded in the binary. Each is parsed when it is first used.
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Library> = LazyLock::new(|| {
            let entries = Kind::iter().flat_map(|kind| {
                kind.embedded().files().filter_map(move |file| {
                    let name = file.path().file_name()?.to_str()?.strip_suffix(".yaml")?.to_owned();
                    Some(((kind, name), Entry { text: file.contents_utf8()?, tree: OnceLock::new() }))
                })
            });
            Library { entries: entries.collect() }
        });
        &BUILT_IN
    }

    /// The names of one kind, in alphabetical order.
    pub fn names(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.entries.keys().filter(move |(other, _)| *other == kind).map(|(_, name)| name.as_str())
    }

    /// One profile's own file, without what it inherits.
    pub(crate) fn file(&self, kind: Kind, name: &str) -> Result<&Value> {
        let Some(entry) = self.entries.get(&(kind, name.to_lowercase())) else {
            return Err(unknown(format_args!("built-in {kind}"), name, self.names(kind)));
        };
        Ok(entry.tree.get_or_init(|| Arc::new(parse_yaml(entry.text).expect("built-in profiles are valid YAML"))))
    }

    /// Replaces one profile's own file.
    #[cfg(feature = "internals")]
    pub(crate) fn replace(&mut self, kind: Kind, name: &str, tree: Value) {
        self.entries.insert((kind, name.to_owned()), Entry { text: "", tree: Arc::new(tree).into() });
    }

    /// Replaces every path in a reference by the file's contents, so that it reads the same anywhere.
    pub(crate) fn inline(&self, kind: Kind, reference: &mut Value, folder: &Path) -> Result<()> {
        self.inline_nested(kind, reference, folder, 0)
    }

    fn inline_nested(&self, kind: Kind, reference: &mut Value, folder: &Path, depth: u32) -> Result<()> {
        ensure!(depth <= 2 * BASE_LIMIT, "profiles name each other in a circle, or more than {BASE_LIMIT} deep");
        match reference {
            Value::String(name) if !self.entries.contains_key(&(kind, name.to_lowercase())) => {
                let path = folder.join(name.replace('\\', "/"));
                let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
                if !(path.exists()
                    || name.contains('/')
                    || ["yaml", "yml", "json"].iter().any(|known| extension == *known))
                {
                    return Ok(());
                }
                let mut tree = if kind == Kind::Model && (extension == "json" || path.is_dir()) {
                    huggingface::read_profile(&path)?
                } else {
                    read_yaml(&path)?
                };
                let Some(keys) = tree.as_object_mut() else {
                    bail!("{}: this is not a {kind} profile", path.display())
                };
                keys.entry("name").or_insert_with(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
                self.inline_nested(kind, &mut tree, path.parent().unwrap_or(folder), depth + 1)?;
                *reference = tree;
            }
            Value::Object(keys) => {
                for (_, parent) in keys.iter_mut().filter(|(key, _)| ["base", "like"].contains(&key.as_str())) {
                    self.inline_nested(kind, parent, folder, depth + 1)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Follows `base` to the end, and lays each profile over the one that it builds on.
    pub(crate) fn inherit(&self, kind: Kind, reference: &Value) -> Result<Value> {
        match reference {
            Value::String(name) => {
                let mut tree = self.inherit(kind, self.file(kind, name)?)?;
                if matches!(kind, Kind::Model | Kind::Hardware | Kind::Engine) {
                    tree["name"] = name.to_lowercase().into();
                }
                Ok(tree)
            }
            Value::Object(keys) => {
                let Some(base) = keys.get("base") else { return Ok(reference.clone()) };
                let mut tree = self.inherit(kind, base)?;
                merge(&mut tree, reference);
                merge(&mut tree, &json!({"base": null}));
                Ok(tree)
            }
            other => bail!("found `{}`, expected the name of a {kind}, a path, or a section of keys", plain(other)),
        }
    }

    /// A whole hardware profile: its family's defaults, its architecture's kernels, then its own figures.
    pub(crate) fn hardware(&self, reference: &Value) -> Result<Value> {
        let own = self.inherit(Kind::Hardware, reference)?;
        let mut tree = self.inherit(Kind::Family, own.get("family").unwrap_or(&json!("gpu"))).at("family")?;
        let architecture = own.get("architecture").unwrap_or(&tree["architecture"]);
        tree["kernels"] = self.inherit(Kind::Architecture, architecture).at("architecture")?;
        merge(&mut tree, &own);
        Ok(tree)
    }

    /// A whole engine profile. One that names no base builds on the hardware's own engine.
    pub(crate) fn engine(&self, reference: &Value, default: &Value) -> Result<Value> {
        let mut own = if reference.is_null() { json!({}) } else { self.inherit(Kind::Engine, reference)? };
        if own.get("software").is_none() {
            own["base"] = default.clone();
            own = self.inherit(Kind::Engine, &own)?;
        }
        let mut tree = self.inherit(Kind::Software, &own["software"]).at("software")?;
        merge(&mut tree, &own);
        Ok(tree)
    }

    /// The profile that follows one release of an engine, given text such as `vllm-openai:v0.10.2`.
    pub(crate) fn engine_release<'a>(&'a self, engine: &'a str, release: &str) -> &'a str {
        let number = |text: &str| {
            let words = text.split(|c: char| !c.is_ascii_digit() && c != '.');
            words
                .map(|word| word.split('.').map_while(|part| part.parse().ok()).collect::<Vec<u32>>())
                .find(|parts| parts.len() > 1)
        };
        let Some(release) = number(release) else { return engine };
        let until = |name: &'a str| {
            let profile = self.file(Kind::Engine, name).ok().filter(|profile| profile["base"] == engine)?;
            Some((number(profile["until_version"].as_str()?).filter(|until| release < *until)?, name))
        };
        self.names(Kind::Engine).filter_map(until).min().map_or(engine, |(_, name)| name)
    }

    /// A whole model profile. One given by its parameter counts has its layers made up.
    pub(crate) fn model(&self, reference: &Value) -> Result<Value> {
        let mut own = self.inherit(Kind::Model, reference)?;
        if own.get("total_params").is_none() {
            ensure!(own.get("like").or(own.get("active_params")).is_none(), "missing key `total_params`");
            return Ok(own);
        }
        ensure!(
            own.get("layers").is_none(),
            "total_params: the layers already give the size; to scale a model, name it with `like`"
        );
        let total: Params = typed(&own["total_params"]).at("total_params")?;
        let active = typed::<Option<Params>>(&own["active_params"]).at("active_params")?.unwrap_or(total);
        let usual = json!(if active < total { "qwen3-235b-a22b" } else { "llama-3.3-70b" });
        let like: Model = typed(&self.model(own.get("like").unwrap_or(&usual)).at("like")?).at("like")?;
        like.check().at("like")?;
        let mut tree = json!(synthesise(&like, total, active)?);
        merge(&mut own, &json!({"like": null, "total_params": null, "active_params": null}));
        merge(&mut tree, &own);
        Ok(tree)
    }
}
