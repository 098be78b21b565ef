//! The files that `init` prints.

use crate::error::{Result, bail, unknown};
use crate::scenario::Source;

const TEMPLATES: [(&str, &str); 4] = [
    ("scenario", include_str!("templates/scenario.yaml")),
    ("hardware", include_str!("templates/hardware.yaml")),
    ("model", include_str!("templates/model.yaml")),
    ("engine", include_str!("templates/engine.yaml")),
];

pub(super) fn find(name: &str) -> Result<&'static str> {
    let all = || TEMPLATES.into_iter().chain(Source::examples());
    match all().find(|(known, _)| *known == name) {
        Some((_, text)) => Ok(text),
        None if name.contains('.') => bail!("`init` prints a file; to save one, run `tokencast init > {name}`"),
        None => Err(unknown("starting point", name, all().map(|(name, _)| name))),
    }
}
