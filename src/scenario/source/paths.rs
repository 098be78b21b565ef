//! Replaces the paths in a document by what they name, so that it reads the same from any folder.

use std::path::Path;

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
