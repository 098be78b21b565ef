//! Reading users' files: text, YAML and JSON documents, and tables.

pub(crate) mod cell;
pub(crate) mod document;
mod invisible;
pub(crate) mod table;
mod text;
mod typed;

pub(crate) use text::{Text, checksum, open, read_text};
pub(crate) use typed::typed;
