//! Clients change their files between releases, so a value of an unexpected type counts as absent.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Reads a document as a struct whose fields all use [`or_default`].
pub(super) fn typed<'a, T: Deserialize<'a> + Default>(document: &'a Value) -> T {
    T::deserialize(document).unwrap_or_default()
}

/// For `deserialize_with`, under [`typed`] only: a parser of text could not go on after the failure.
pub(super) fn or_default<'a, T: Deserialize<'a> + Default, D: Deserializer<'a>>(value: D) -> Result<T, D::Error> {
    Ok(T::deserialize(value).unwrap_or_default())
}

/// The same for a list, where an unexpected entry keeps its place and does not cost the others.
pub(super) fn list<'a, T: Deserialize<'a> + Default, D: Deserializer<'a>>(value: D) -> Result<Vec<T>, D::Error> {
    let entries: Vec<Entry<T>> = or_default(value)?;
    Ok(entries.into_iter().map(|Entry(entry)| entry).collect())
}

/// An entry of a list, which is the default if it is of an unexpected type.
pub(super) struct Entry<T>(pub T);

impl<'a, T: Deserialize<'a> + Default> Deserialize<'a> for Entry<T> {
    fn deserialize<D: Deserializer<'a>>(value: D) -> Result<Self, D::Error> {
        or_default(value).map(Self)
    }
}

/// Whether a setting is there and turned on: anything but null, false, 0, or a section of only those.
pub(super) fn is_set(setting: &Value) -> bool {
    match setting {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(entries) => entries.iter().any(is_set),
        Value::Object(keys) => keys.values().any(is_set),
    }
}

/// Whether a file's first document has this key.
pub(super) fn has_key(documents: &[Value], key: &str) -> bool {
    documents.first().is_some_and(|first| first.get(key).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
    #[derive(Debug, Default, PartialEq, Deserialize)]
    struct Load {
        rate: Option<f64>,
        clients: Option<f64>,
    }

    #[test]
    fn an_unexpected_value_does_not_cost_the_others() {
        let load: Load = typed(&serde_json::json!({"rate": [1, 2], "clients": 3}));
        assert_eq!(load, Load { rate: None, clients: Some(3.0) });
        let entries: Vec<Option<f64>> = list(&serde_json::json!([1, "x", 3])).unwrap();
        assert_eq!(entries, [Some(1.0), None, Some(3.0)]);
    }
}
