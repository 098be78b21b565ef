//! Other people's files, one module each, as plain typed data. Nothing here knows of scenarios.

pub(crate) mod trace;
