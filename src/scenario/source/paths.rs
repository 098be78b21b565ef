//! Replaces the paths in a document by what they name, so that it reads the same from any folder.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{At, Result};
use crate::input::document::read_yaml;
use crate::input::typed;
use crate::profile::{Calibration, Kind, Library};

const PROFILE_KEYS: [(&str, Kind); 4] = [
    ("/model", Kind::Model),
    ("/hardware", Kind::Hardware),
    ("/engine", Kind::Engine),
    ("/speculation/draft_model", Kind::Model),
];

/// The keys whose text may be a path.
pub(super) const FILE_KEYS: [&str; 8] =
    ["trace", "calibration", "model", "draft_model", "hardware", "engine", "base", "like"];

/// Every text under one of these `keys` in a value, which itself lies at the dotted `path`.
pub(super) fn texts_under(keys: &[&str], path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if path.rsplit('.').next().is_some_and(|key| keys.contains(&key)) => {
            vec![text.replace('\\', "/")]
        }
        Value::Array(items) => items.iter().flat_map(|item| texts_under(keys, path, item)).collect(),
        Value::Object(entries) => entries.iter().flat_map(|(key, value)| texts_under(keys, key, value)).collect(),
        _ => Vec::new(),
    }
}

/// The files that a value names, as far as they exist.
pub(super) fn files(path: &str, value: &Value, folder: &Path) -> Vec<PathBuf> {
    texts_under(&FILE_KEYS, path, value).iter().map(|name| folder.join(name)).filter(|file| file.is_file()).collect()
}

/// Inlines the profiles and calibrations that are given by path, and makes trace paths absolute.
pub(super) fn inline(tree: &mut Value, folder: &Path) -> Result<()> {
    inline_section(tree, "", folder)?;
    for section in ["pools", "tenants"] {
        for (name, entry) in tree.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten() {
            inline_section(entry, &format!("{section}.{name}."), folder)?;
        }
    }
    for choice in tree.pointer_mut("/plan/hardware").and_then(Value::as_array_mut).into_iter().flatten() {
        Library::built_in().inline(Kind::Hardware, choice, folder).at("plan.hardware")?;
    }
    Ok(())
}

fn inline_section(section: &mut Value, place: &str, folder: &Path) -> Result<()> {
    for (pointer, kind) in PROFILE_KEYS {
        if let Some(reference) = section.pointer_mut(pointer) {
            let key = pointer[1..].replace('/', ".");
            Library::built_in().inline(kind, reference, folder).at(format_args!("{place}{key}"))?;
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
