//! Quantities as types. In files they are written with their unit: `500 ms`, `400 Gb/s`, `20%`.

mod figures;
mod quantities;
mod seconds;
mod text;
mod time;

pub(crate) use figures::significant;
pub use figures::{figure, percent};
pub use quantities::{Bandwidth, Bytes, Flops, Params, Rate, Share, Watts};
pub use seconds::Seconds;
pub(crate) use text::split_quantity;
pub use text::{Quantity, QuantityError};
pub use time::Time;
