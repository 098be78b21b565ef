//! The measurement table: one deployment and one load per row.

mod columns;
mod reader;
mod row;

pub(super) use columns::{is_one, telltales};
pub(super) use reader::read;
pub(crate) use row::{MeasuredRow, RowLengths, RowLoad, RowPool, RowSpeculation, RowWorkload};
