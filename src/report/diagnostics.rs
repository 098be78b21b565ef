//! Warnings, assumptions and the reasons for refusals, in words.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::metrics::{LinkKind, Refusal};

/// Its name in JSON.
impl Display for Refusal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Its name in JSON.
impl Display for LinkKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
