//! Opening a file as text.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::error::{At, Result, bail, ensure};
use crate::units::Bytes;

/// The largest scenario, profile or `config.json`.
pub(crate) const DOCUMENT_LIMIT: Bytes = Bytes(4e6);

const BUFFER_BYTES: usize = 1 << 16;
const GZIP: &[u8] = b"\x1f\x8b";
/// How files that cannot be read begin, and what to do about each.
const UNREADABLE: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", "a spreadsheet or a zip archive; save it as CSV, or unpack it"),
    (b"\xd0\xcf\x11\xe0", "a spreadsheet; save it as CSV"),
    (b"PAR1\x15", "a Parquet file; export it as CSV"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it, or use gzip"),
    (b"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"),
    (b"BZh91AY", "compressed with bzip2; unpack it, or use gzip"),
    (b"version https://git-lfs", "only a Git LFS pointer; fetch the file with `git lfs pull`"),
];

/// An open file, as UTF-8.
pub(crate) type Text = BufReader<Box<dyn Read + Send>>;

/// Opens a file as UTF-8. It unpacks gzip, and follows a byte-order mark.
pub(crate) fn open(path: &Path) -> Result<Text> {
    ensure!(path.metadata().at(path.display())?.is_file(), "{}: this is not a regular file", path.display());
    let mut file = BufReader::new(File::open(path).at(path.display())?);
    let start = file.fill_buf().at(path.display())?;
    if let Some((_, advice)) = UNREADABLE.iter().find(|(signature, _)| start.starts_with(signature)) {
        bail!("{}: this is {advice}", path.display());
    }
    let bytes: Box<dyn Read + Send> =
        if start.starts_with(GZIP) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::with_capacity(BUFFER_BYTES, Box::new(decoded)))
}

/// Reads a whole file, unless it is larger than `limit`, as it is stored or once unpacked.
pub(crate) fn read_text(path: &Path, limit: Bytes) -> Result<String> {
    let size = Bytes(path.metadata().at(path.display())?.len() as f64);
    ensure!(size <= limit, "{}: its {size} are above the limit of {limit} for this kind of file", path.display());
    let mut bytes = Vec::new();
    let read = open(path)?.take(limit.0 as u64 + 1).read_to_end(&mut bytes).at(path.display())?;
    ensure!(read as f64 <= limit.0, "{}: it unpacks to more than the limit of {limit}", path.display());
    String::from_utf8(bytes).at(format_args!("{} (save it as UTF-8)", path.display()))
}

/// It tells whether a file has changed. Stored results hold it, so it stays FNV-1a.
pub(crate) fn checksum(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) = (BufReader::with_capacity(BUFFER_BYTES, File::open(path)?), fnv::FnvHasher::default());
    while let length @ 1.. = file.fill_buf()?.len() {
        hasher.write(file.buffer());
        file.consume(length);
    }
    Ok(format!("{:016x}", hasher.finish()))
}
