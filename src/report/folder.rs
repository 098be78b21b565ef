//! Saving results. Files are written aside and then moved into place, so a failed run leaves the last one whole.
//!
//! A manifest lists what was written, with checksums. No other file is ever replaced or removed.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{At, Result, ensure};
use crate::input::checksum;

const MANIFEST: &str = ".tokencast-files";
const LONGEST_SLUG: usize = 60;

/// A name as one harmless path component.
pub(crate) fn slug(name: &str) -> String {
    let words: Vec<String> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect();
    if words.is_empty() { "scenario".to_owned() } else { words.join("-").chars().take(LONGEST_SLUG).collect() }
}

/// An output folder, with the files that are about to go into it.
pub(crate) struct Folder {
    path: PathBuf,
    staging: TempDir,
}

impl Folder {
    /// Creates the folder if need be.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let staging = fs::create_dir_all(path).and_then(|()| TempDir::with_prefix_in(".tokencast-", path));
        Ok(Self { staging: staging.at(format_args!("cannot write to {}", path.display()))?, path: path.to_owned() })
    }

    /// Where to write a file that is to appear under this name.
    pub(crate) fn stage(&self, name: &str) -> PathBuf {
        self.staging.path().join(name)
    }

    /// Stages a whole file.
    pub(crate) fn write(&self, name: &str, contents: &str) -> Result<()> {
        fs::write(self.stage(name), contents).at(self.path.join(name).display())
    }

    /// Moves one staged file into place, beside whatever else is there. Shards that share a folder do this.
    pub(crate) fn commit_one(self, name: &str) -> Result<()> {
        fs::rename(self.stage(name), self.path.join(name)).at(self.path.join(name).display())
    }

    /// Moves the staged files into place, and removes those of the last run that this one did not write.
    pub(crate) fn commit(self) -> Result<()> {
        let place = self.path.display();
        let entry = |folder: &Path, name: &str| checksum(&folder.join(name)).map(|sum| format!("{sum} {name}"));
        let list = |folder: &Path| -> io::Result<Vec<String>> {
            folder.read_dir()?.map(|file| Ok(file?.file_name().to_string_lossy().into_owned())).collect()
        };
        let staged = list(self.staging.path()).at(&place)?;
        let new: BTreeSet<String> =
            staged.iter().map(|name| entry(self.staging.path(), name)).collect::<io::Result<_>>().at(&place)?;
        let old: BTreeSet<String> =
            fs::read_to_string(self.path.join(MANIFEST)).unwrap_or_default().lines().map(str::to_owned).collect();
        let is_ours =
            |name: &str| entry(&self.path, name).is_ok_and(|entry| old.contains(&entry) || new.contains(&entry));
        for name in &staged {
            let target = self.path.join(name);
            let free = target.symlink_metadata().is_err() || is_ours(name);
            ensure!(
                free,
                "{} was not written by tokencast, or has been edited; move it, or choose another folder with `--out`",
                target.display()
            );
        }
        let listed = |name: &String| old.iter().any(|entry| entry.split_once(' ').is_some_and(|(_, own)| own == name));
        let stale: Vec<String> = list(&self.path)
            .at(&place)?
            .into_iter()
            .filter(|name| !staged.contains(name) && listed(name) && is_ours(name))
            .collect();
        // Until the move is over, the manifest owns both the old files and the new.
        let publish = |entries: Vec<&String>| {
            fs::write(
                self.stage(MANIFEST),
                entries.into_iter().fold(String::new(), |text, entry| text + entry + "\n"),
            )?;
            fs::rename(self.stage(MANIFEST), self.path.join(MANIFEST))
        };
        publish(old.union(&new).collect()).at(&place)?;
        staged.iter().try_for_each(|name| fs::rename(self.stage(name), self.path.join(name))).at(&place)?;
        stale.iter().try_for_each(|name| fs::remove_file(self.path.join(name))).at(&place)?;
        publish(new.iter().collect()).at(&place)
    }
}
