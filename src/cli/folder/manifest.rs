//! The list of the files that runs have written to a folder, with their checksums. It is also the folder's lock.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::input::checksum;

const NAME: &str = ".tokencast-files";
const INPUT_MARK: &str = "input ";

#[derive(Clone)]
pub(super) struct Entry {
    pub name: String,
    pub checksum: String,
    /// A command has read it, so a scenario may depend on it. A newer file may replace it, but it is never removed.
    pub has_been_input: bool,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let unmarked = line.strip_prefix(INPUT_MARK);
        let (checksum, name) = unmarked.unwrap_or(line).split_once(' ')?;
        Some(Self { name: name.to_owned(), checksum: checksum.to_owned(), has_been_input: unmarked.is_some() })
    }

    fn line(&self) -> String {
        format!("{}{} {}\n", if self.has_been_input { INPUT_MARK } else { "" }, self.checksum, self.name)
    }
}

/// The lock lasts until this is dropped, or the program ends.
pub(super) struct Manifest(File);

impl Manifest {
    /// Waits for any other run that is saving to this folder.
    pub(super) fn lock(folder: &Path) -> io::Result<Self> {
        let path = folder.join(NAME);
        if path.is_symlink() {
            return Err(io::Error::other(format!("{NAME} is a link; remove it")));
        }
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        // Some network file systems have no locks, and results still have to be saved there.
        let _ = file.lock();
        Ok(Self(file))
    }

    /// The folder's files that are as a run wrote them.
    pub(super) fn unedited_files(&mut self, folder: &Path) -> io::Result<Vec<Entry>> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes)?;
        let entries: Vec<Entry> = String::from_utf8_lossy(&bytes).lines().filter_map(Entry::parse).collect();
        let mut unedited = Vec::new();
        // The names come from the folder, so that an edited manifest cannot reach outside it.
        for file in folder.read_dir()? {
            let file = file?;
            let mut listed = entries.iter().filter(|entry| file.file_name() == entry.name.as_str()).peekable();
            if listed.peek().is_some()
                && let Ok(sum) = checksum(&file.path())
            {
                unedited.extend(listed.find(|entry| entry.checksum == sum).cloned());
            }
        }
        Ok(unedited)
    }

    pub(super) fn append(&mut self, entries: &[Entry]) -> io::Result<()> {
        self.0.seek(SeekFrom::End(0))?;
        self.write(entries)
    }

    /// In place, since a new file would not hold the lock.
    pub(super) fn rewrite(&mut self, entries: &[Entry]) -> io::Result<()> {
        self.0.rewind()?;
        self.write(entries)?;
        let length = self.0.stream_position()?;
        self.0.set_len(length)
    }

    fn write(&mut self, entries: &[Entry]) -> io::Result<()> {
        self.0.write_all(entries.iter().map(Entry::line).collect::<String>().as_bytes())
    }
}
