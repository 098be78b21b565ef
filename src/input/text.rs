//! Opening a file as text.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{At, Result, ensure};
use crate::units::Bytes;

/// The largest scenario, profile or `config.json`.
pub(crate) const DOCUMENT_LIMIT: Bytes = Bytes(4e6);

/// Opens a file as UTF-8, following its byte-order mark if it has one.
pub(crate) fn open(path: &Path) -> Result<impl BufRead + Send + use<>> {
    ensure!(path.metadata().at(path.display())?.is_file(), "{}: this is not a regular file", path.display());
    let file = File::open(path).at(path.display())?;
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    Ok(BufReader::with_capacity(1 << 16, decoded))
}

/// Reads a whole file, unless it is larger than `limit`.
pub(crate) fn read_text(path: &Path, limit: Bytes) -> Result<String> {
    let size = Bytes(path.metadata().at(path.display())?.len() as f64);
    ensure!(size <= limit, "{}: its {size} are above the limit of {limit} for this kind of file", path.display());
    let mut text = String::new();
    open(path)?.read_to_string(&mut text).at(format_args!("{} (save it as UTF-8)", path.display()))?;
    Ok(text)
}
