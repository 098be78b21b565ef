//! Where a command's result goes: standard output, standard error, and its folder.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::arguments::Saving;
use super::folder::{Contents, Folder, Saved, slug};
use super::progress::Bar;
use crate::error::{At, Result};
use crate::report::{Report, printable};
use crate::scenario::Source;
use crate::study::{Shard, Sweep};

/// The terminal gets no more warnings than this; the report has all.
const MOST_WARNINGS: usize = 12;

/// Writes to standard output. A reader that has gone away is no error.
pub(super) fn print(text: impl Display) -> Result<()> {
    match std::io::stdout().lock().write_all(text.to_string().as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).at("standard output"),
        _ => Ok(()),
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if nobody reads that.
pub(super) fn tell(line: impl Display) {
    let _ = writeln!(std::io::stderr().lock(), "{}", printable(&line.to_string()));
}

fn to_json(result: &impl Serialize) -> String {
    serde_json::to_string_pretty(result).expect("results have only text keys") + "\n"
}

fn command_line() -> String {
    let arguments: Vec<String> =
        std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    format!("tokencast {}", shlex::try_join(arguments.iter().map(String::as_str)).unwrap_or_default())
}

/// What a command works on.
pub(super) struct Inputs {
    /// It names the default folder.
    pub name: String,
    /// Saving leaves these as they are.
    pub files: BTreeSet<PathBuf>,
}

impl From<&Source> for Inputs {
    fn from(source: &Source) -> Self {
        Self { name: source.name(), files: source.files() }
    }
}

pub(super) struct Output<'a> {
    saving: &'a Saving,
    path: PathBuf,
    inputs: BTreeSet<PathBuf>,
    files: Vec<(String, Contents)>,
    bar: &'a Bar,
}

impl<'a> Output<'a> {
    /// The folder is created only once there is something to put in it.
    pub(super) fn open(saving: &'a Saving, inputs: impl Into<Inputs>, command: &str, bar: &'a Bar) -> Self {
        let Inputs { name, files: inputs } = inputs.into();
        let path = saving.out.clone().unwrap_or_else(|| Path::new("outputs").join(slug(&name)).join(command));
        Self { saving, path, inputs, files: Vec::new(), bar }
    }

    /// A file to fill during the run. It gets this name when the result is saved.
    pub(super) fn growing_file(&mut self, name: &str) -> Result<File> {
        let file = self.folder()?.scratch_file()?;
        self.files.push((name.to_owned(), Contents::Scratch(file.try_clone().at(name)?)));
        Ok(file)
    }

    fn folder(&self) -> Result<Folder> {
        Folder::open(&self.path, &self.inputs)
    }

    /// Saves and prints, and does each even if the other fails. Saving comes first, since a pager may hold up printing.
    pub(super) fn finish(mut self, result: &impl Serialize, report: impl FnOnce() -> Report) -> Result<()> {
        self.bar.clear();
        let report = report();
        let json = if self.saving.json || !self.saving.no_files { to_json(result) } else { Default::default() };
        let saved = (!self.saving.no_files).then(|| self.save(&json, &report));
        let printed = if self.saving.json { print(&json) } else { print(&report) };
        for warning in report.warnings.iter().take(MOST_WARNINGS) {
            tell(format_args!("warning: {warning}"));
        }
        if let Some(saved) = saved {
            self.announce(&saved?);
        }
        printed
    }

    fn save(&mut self, json: &str, report: &Report) -> Result<Vec<Saved>> {
        let texts = std::iter::once(("result.json".to_owned(), json.to_owned())).chain(report.files(&command_line()));
        self.files.extend(texts.map(|(name, text)| (name, Contents::Text(text))));
        self.folder()?.replace(&self.files)
    }

    fn announce(&self, saved: &[Saved]) {
        for Saved { asked, name } in saved.iter().filter(|file| file.asked != file.name) {
            tell(format_args!("warning: {} is an input, so the new one is {name}", self.path.join(asked).display()));
        }
        let documents = saved.iter().filter(|file| file.asked == "result.json" || file.asked.ends_with(".yaml"));
        let documents: Vec<&str> = documents.map(|file| file.name.as_str()).collect();
        let page = self.path.join("report.html");
        tell(format_args!("Wrote {}, with {} and the charts beside it", page.display(), documents.join(", ")));
    }

    pub(super) fn finish_shard(self, sweep: &Sweep, shard: Shard) -> Result<()> {
        self.bar.clear();
        let (json, name) = (to_json(sweep), format!("shard-{}-of-{}.json", shard.index, shard.of));
        let saved = (!self.saving.no_files).then(|| self.folder()?.add(&name, &json));
        let printed = if self.saving.json { print(&json) } else { Ok(()) };
        if saved.transpose()?.is_some() {
            tell(format_args!(
                "Wrote {} of {} points to {}; `tokencast merge` joins the shards",
                sweep.points.len(),
                sweep.size,
                self.path.join(name).display()
            ));
        }
        printed
    }
}
