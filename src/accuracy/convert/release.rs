//! The engine profile that a row's `engine` and `engine_version` select.

use std::path::Path;

use super::names;
use crate::error::{Result, ensure};
use crate::formats::Doubt;
use crate::formats::measurement_table::MeasuredRow;
use crate::profile::{Kind, Library, Reference};

/// The profile of the row's release of its engine, or else the hardware's own engine.
pub(super) fn engine(row: &MeasuredRow, folder: &Path, doubts: &mut Vec<Doubt>) -> Result<Reference> {
    let stated_version = row.engine_version.as_deref();
    let Some(written) = row.engine.as_deref().or(stated_version.filter(|text| names::engine(text).is_some())) else {
        if stated_version.is_some_and(has_number) {
            doubts.push(Doubt::UnusedCell { column: "engine_version".to_owned(), needs: "engine" });
        }
        return Ok(Reference::default());
    };
    let lower_case = written.to_lowercase();
    let engine = names::built_in(Kind::Engine, written, folder)?.unwrap_or(&lower_case);
    let library = Library::built_in();
    if library.file(Kind::Engine, engine).is_err() {
        return Ok(Reference::named(written));
    }
    // The engine's cell may hold the version too, and a spreadsheet may have given it a decimal comma.
    let version = stated_version.unwrap_or(written).replace(',', ".");
    check_trailing_zero(engine, &version)?;
    if !has_number(&version) && !version.eq_ignore_ascii_case(engine) && releases(engine).next().is_some() {
        doubts.push(Doubt::VersionUnknown { version: version.clone(), engine: engine.to_owned() });
    }
    Ok(Reference::named(library.engine_release(engine, &version)))
}

fn has_number(version: &str) -> bool {
    version.as_bytes().windows(3).any(|part| part[0].is_ascii_digit() && part[1] == b'.' && part[2].is_ascii_digit())
}

/// The versions that the profiles of an engine's other releases follow.
fn releases(engine: &str) -> impl Iterator<Item = &'static str> {
    let library = Library::built_in();
    let profiles = library.names(Kind::Engine).filter_map(|name| library.file(Kind::Engine, name).ok());
    profiles.filter(move |profile| profile["base"] == engine).filter_map(|profile| profile["version"].as_str())
}

/// A spreadsheet saves 0.10 as 0.1. That is refused if both releases exist, and their profiles differ.
fn check_trailing_zero(engine: &str, version: &str) -> Result<()> {
    let minor = |version: &str| version.strip_prefix("0.")?.split('.').next()?.parse::<u32>().ok();
    let Some(digit) = minor(version).filter(|_| version.len() == "0.1".len()) else { return Ok(()) };
    let (library, longer) = (Library::built_in(), format!("{version}0"));
    let exists = releases(engine).filter_map(minor).any(|known| known >= digit * 10);
    ensure!(
        !exists || library.engine_release(engine, version) == library.engine_release(engine, &longer),
        "engine_version: `{version}` may be {longer} that a spreadsheet saved as a number; write `{longer}.0` or `{version}.0`"
    );
    Ok(())
}
