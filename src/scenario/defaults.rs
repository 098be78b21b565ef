//! The defaults that several keys share, as serde needs them.

pub(super) fn one() -> u32 {
    1
}

/// A key at its default is left out when a scenario is written.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
