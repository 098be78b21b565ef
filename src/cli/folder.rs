//! Saving results. Files are written aside and then moved into place, so a failed run leaves the last one whole.
//!
//! Only a file that the manifest lists is ever replaced or removed, and never one that the command has read.

mod manifest;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use self::manifest::{Entry, Manifest};
use crate::error::{At, Result, ensure};
use crate::formats::results::{EXTENSIONS, extension};
use crate::input::checksum;

const STAGING: &str = ".tokencast-staging";
/// It is written to be an input, so it is kept as one from the start.
const CALIBRATION: &str = "calibration.yaml";
const LONGEST_SLUG: usize = 60;

/// A name as one harmless path component.
pub(super) fn slug(name: &str) -> String {
    let words: Vec<String> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect();
    if words.is_empty() { "scenario".to_owned() } else { words.join("-").chars().take(LONGEST_SLUG).collect() }
}

/// What a file is to hold.
pub(super) enum Contents {
    Text(String),
    /// From [`Folder::scratch_file`].
    Scratch(File),
}

impl Contents {
    fn write_to(&self, path: &Path) -> io::Result<()> {
        match self {
            Self::Text(text) => fs::write(path, text),
            Self::Scratch(scratch) => {
                let mut scratch: &File = scratch;
                scratch.rewind()?;
                io::copy(&mut scratch, &mut File::create(path)?).map(drop)
            }
        }
    }
}

/// A file that has been saved. It has another name than it asked for if an input has that one.
pub(super) struct Saved {
    pub asked: String,
    pub name: String,
}

/// An output folder.
pub(super) struct Folder {
    path: PathBuf,
    /// Without symbolic links, so that each file has one path.
    inputs: BTreeSet<PathBuf>,
}

impl Folder {
    /// Creates the folder if need be. `inputs` are the files, and the folders of measurements, that the command reads.
    pub(super) fn open(path: &Path, inputs: &BTreeSet<PathBuf>) -> Result<Self> {
        fs::create_dir_all(path).at(format_args!("cannot write to {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            inputs: inputs.iter().filter_map(|input| input.canonicalize().ok()).collect(),
        })
    }

    /// A file for output that grows during a run. It has no name, so nothing is left of it however the program ends.
    pub(super) fn scratch_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.path).at(self.cannot_write())
    }

    /// Saves one file beside whatever else is there. Shards that share a folder do this.
    pub(super) fn add(&self, name: &str, text: &str) -> Result<()> {
        let (target, staged) = (self.path.join(name), self.path.join(format!(".tokencast-{name}")));
        ensure!(!self.is_input(name), "{} is an input; choose another folder with `--out`", target.display());
        let _lock = Manifest::lock(&self.path).at(self.cannot_write())?;
        let _ = fs::remove_file(&staged);
        let outcome = fs::write(&staged, text).and_then(|()| fs::rename(&staged, &target));
        let _ = fs::remove_file(&staged);
        outcome.at(target.display())
    }

    /// Saves a run's files, and removes those of the last run that this one does not write. Runs take turns at this.
    pub(super) fn replace(&self, files: &[(String, Contents)]) -> Result<Vec<Saved>> {
        let mut manifest = Manifest::lock(&self.path).at(self.cannot_write())?;
        self.clear_staging();
        let outcome = self.stage_and_move(files, &mut manifest);
        self.clear_staging();
        outcome
    }

    fn stage_and_move(&self, files: &[(String, Contents)], manifest: &mut Manifest) -> Result<Vec<Saved>> {
        let staging = self.path.join(STAGING);
        fs::create_dir(&staging).at(self.cannot_write())?;
        let own = manifest.unedited_files(&self.path).at(self.cannot_write())?;
        let (mut saved, mut new) = (Vec::new(), Vec::new());
        for (asked, contents) in files {
            let staged = staging.join(asked);
            let sum =
                contents.write_to(&staged).and_then(|()| checksum(&staged)).at(self.path.join(asked).display())?;
            let name = self.name_for(asked, &sum, &own)?;
            // An input that is in the way already has these very bytes.
            if !self.is_input(&name) {
                let has_been_input = own.iter().any(|old| old.name == name && old.has_been_input);
                new.push((staged, Entry { name: name.clone(), checksum: sum, has_been_input }));
            }
            saved.push(Saved { asked: asked.clone(), name });
        }
        let mut listed: Vec<Entry> = new.iter().map(|(_, entry)| entry.clone()).collect();
        // Until the move is over, the manifest owns both the old files and the new.
        manifest.append(&listed).at(self.cannot_write())?;
        for (staged, entry) in &new {
            fs::rename(staged, self.path.join(&entry.name)).at(self.cannot_write())?;
        }
        for old in own {
            let is_replaced = new.iter().any(|(_, entry)| entry.name == old.name);
            if is_replaced {
                continue;
            }
            if old.has_been_input || old.name == CALIBRATION || self.is_input(&old.name) {
                listed.push(Entry { has_been_input: true, ..old });
            } else {
                fs::remove_file(self.path.join(&old.name)).at(self.cannot_write())?;
            }
        }
        manifest.rewrite(&listed).at(self.cannot_write())?;
        Ok(saved)
    }

    /// The name that was asked for, or one with a number if an earlier run's file of that name is now an input.
    fn name_for(&self, asked: &str, new_checksum: &str, own: &[Entry]) -> Result<String> {
        let is_own = |name: &str| own.iter().any(|entry| entry.name == name);
        let is_free =
            |name: &str| self.path.join(name).symlink_metadata().is_err() || is_own(name) && !self.is_input(name);
        if is_free(asked) || checksum(&self.path.join(asked)).is_ok_and(|sum| sum == new_checksum) {
            return Ok(asked.to_owned());
        }
        ensure!(
            is_own(asked),
            "{} was not written by tokencast, or has been edited; move it, or choose another folder with `--out`",
            self.path.join(asked).display()
        );
        let (stem, extension) = asked.rsplit_once('.').unwrap_or((asked, ""));
        let mut numbered = (2_u32..).map(|number| format!("{stem}-{number}.{extension}"));
        Ok(numbered.find(|name| is_free(name)).expect("a folder has only so many files"))
    }

    fn is_input(&self, name: &str) -> bool {
        let Ok(path) = self.path.join(name).canonicalize() else { return false };
        let is_read_with_folder = || EXTENSIONS.contains(&extension(&path).as_str());
        self.inputs.contains(&path)
            || path.parent().is_some_and(|folder| self.inputs.contains(folder)) && is_read_with_folder()
    }

    /// Only the holder of the lock stages files, so any that it finds are left from a run that was killed.
    fn clear_staging(&self) {
        let _ = fs::remove_dir_all(self.path.join(STAGING));
        // Release 0.1.0 gave each staging folder six random characters, and grew the per-request log in it.
        for entry in self.path.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_staging = name.strip_prefix(".tokencast-").is_some_and(|random| random.len() == 6)
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && entry.path().read_dir().is_ok_and(|files| files.count() <= 1);
            if is_staging && !self.is_input(&format!("{name}/requests.csv")) {
                let _ = fs::remove_file(entry.path().join("requests.csv"));
                let _ = fs::remove_dir(entry.path());
            }
        }
    }

    fn cannot_write(&self) -> String {
        format!("cannot write to {}", self.path.display())
    }
}
