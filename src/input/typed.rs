//! From a document to a type. Failures keep their kind and their key, which `serde_json`'s own would flatten to text.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer, Unexpected, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::Value;

use super::document::plain;
use crate::error::{Error, Problem, Result};

/// Converts a tree to a type. A failure names the key.
pub(crate) fn typed<T: DeserializeOwned>(tree: &Value) -> Result<T> {
    serde_path_to_error::deserialize(Node(tree)).map_err(|failure| {
        let path = failure.path().clone();
        let error = Error::from(failure.into_inner());
        if path.iter().next().is_some() { error.at(path) } else { error }
    })
}

struct Node<'a>(&'a Value);

type Read<T> = std::result::Result<T, Problem>;

fn entries(
    section: &serde_json::Map<String, Value>,
) -> MapDeserializer<'_, impl Iterator<Item = (&str, Node<'_>)>, Problem> {
    MapDeserializer::new(section.iter().map(|(key, value)| (key.as_str(), Node(value))))
}

impl<'a> IntoDeserializer<'a, Problem> for Node<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Node<'a> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (_, Some(negative)) => visitor.visit_i64(negative),
                _ => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(items) => SeqDeserializer::new(items.iter().map(Node)).deserialize_any(visitor),
            Value::Object(section) => entries(section).deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &'static str, visitor: V) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, choices: &'static [&str], visitor: V) -> Read<V::Value> {
        match self.0 {
            Value::String(choice) => visitor.visit_enum(choice.as_str().into_deserializer()),
            Value::Object(section) if section.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(section)))
            }
            other => Err(Problem::WrongType {
                found: format!("`{}`", plain(other)),
                expected: format!("one of: {}", choices.join(", ")),
            }),
        }
    }

    /// serde would also read a list, by position.
    fn deserialize_struct<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Read<V::Value> {
        if self.0.is_array() {
            Err(Problem::invalid_type(Unexpected::Seq, &visitor))
        } else {
            self.deserialize_any(visitor)
        }
    }

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Pool {
        #[serde(rename = "replicas")]
        _replicas: u32,
    }

    #[test]
    fn a_failure_keeps_its_kind_and_its_place() {
        let failure = |tree| typed::<Vec<Pool>>(&tree).unwrap_err();
        let misspelt = Problem::UnknownKey { key: "replica".to_owned(), known: &["replicas"] };
        assert_eq!(failure(json!([{"replica": 1}])), Error::from(misspelt).at("[0].replica"));
        assert_eq!(failure(json!([{}])), Error::from(Problem::MissingKey { key: "replicas" }).at("[0]"));
    }
}
