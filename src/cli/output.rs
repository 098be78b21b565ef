//! Where a command's result goes: standard output, standard error, and its folder.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::arguments::Saving;
use super::progress::Bar;
use crate::error::{At, Result};
use crate::report::{Folder, Report, printable, slug};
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

fn to_json(result: &impl Serialize) -> String {
    serde_json::to_string_pretty(result).expect("results have only text keys") + "\n"
}

pub(super) struct Output<'a> {
    saving: &'a Saving,
    path: PathBuf,
    folder: Option<Folder>,
    bar: &'a Bar,
}

impl<'a> Output<'a> {
    pub(super) fn open(saving: &'a Saving, name: &str, command: &str, bar: &'a Bar) -> Self {
        let path = saving.out.clone().unwrap_or_else(|| Path::new("outputs").join(slug(name)).join(command));
        Self { saving, path, folder: None, bar }
    }

    /// The folder, which is created only once there is something to put in it.
    pub(super) fn folder(&mut self) -> Result<&Folder> {
        let folder = self.folder.take().map_or_else(|| Folder::open(&self.path), Ok)?;
        Ok(self.folder.insert(folder))
    }

    /// Prints the result first, so that a folder that cannot be written does not lose it.
    pub(super) fn finish(mut self, result: &impl Serialize, report: impl FnOnce() -> Report) -> Result<()> {
        self.bar.clear();
        let report = report();
        let json = if self.saving.json || !self.saving.no_files { to_json(result) } else { Default::default() };
        if self.saving.json { print(&json) } else { print(&report) }?;
        report.warnings.iter().take(MOST_WARNINGS).for_each(|warning| eprintln!("warning: {}", printable(warning)));
        if self.saving.no_files {
            return Ok(());
        }
        let arguments: Vec<String> =
            std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
        let command =
            format!("tokencast {}", shlex::try_join(arguments.iter().map(String::as_str)).unwrap_or_default());
        let (folder, files) = (self.folder()?, report.files(&command));
        folder.write("result.json", &json)?;
        files.iter().try_for_each(|(name, text)| folder.write(name, text))?;
        self.folder.take().map_or(Ok(()), Folder::commit)?;
        let yaml: String =
            files.iter().filter(|(name, _)| name.ends_with(".yaml")).map(|(name, _)| format!(", {name}")).collect();
        eprintln!("Wrote {}, with result.json{yaml} and the charts beside it", self.path.join("report.html").display());
        Ok(())
    }

    pub(super) fn finish_shard(mut self, sweep: &Sweep, shard: Shard) -> Result<()> {
        self.bar.clear();
        let (json, name) = (to_json(sweep), format!("shard-{}-of-{}.json", shard.index, shard.of));
        if self.saving.json {
            print(&json)?;
        }
        if !self.saving.no_files {
            self.folder()?.write(&name, &json)?;
            self.folder.take().map_or(Ok(()), |folder| folder.commit_one(&name))?;
            eprintln!(
                "Wrote {} of {} points to {}; `tokencast merge` joins the shards",
                sweep.points.len(),
                sweep.size,
                self.path.join(name).display()
            );
        }
        Ok(())
    }
}
