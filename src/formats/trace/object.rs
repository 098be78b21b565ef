//! One line of a JSON trace, read without building its tree.

use std::fmt;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::fields::{INPUT, OUTPUT};
use crate::input::table::normalise;
use crate::random::combine_text;

/// No more keys are remembered, in case each line has its own.
const KEY_LIMIT: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    Time,
    Input,
    Output,
    HashIds,
    BlockSize,
    Unused,
}

#[derive(Default, PartialEq)]
pub(super) enum Scalar {
    #[default]
    Missing,
    Number(f64),
    Text(Box<str>),
}

#[derive(Default)]
pub(super) struct Object {
    pub time: Scalar,
    pub input: Scalar,
    pub output: Scalar,
    pub hash_ids: Option<Vec<HashId>>,
    pub block_size: Option<std::num::NonZeroU32>,
}

/// The keys that a file has shown so far, and what each means.
#[derive(Default)]
pub(super) struct Keys(Vec<(String, Role)>);

impl Keys {
    pub(super) fn with_time(name: &str) -> Self {
        Self(vec![(name.to_owned(), Role::Time)])
    }

    pub(super) fn parse(&mut self, line: &[u8]) -> serde_json::Result<Object> {
        let mut parser = serde_json::Deserializer::from_slice(line);
        let object = parser.deserialize_map(ObjectVisitor(self))?;
        parser.end().map(|()| object)
    }

    pub(super) fn unused(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|(_, role)| *role == Role::Unused).map(|(name, _)| name)
    }

    /// A line has few keys, so a scan beats a hash.
    fn role(&mut self, key: &[u8]) -> Role {
        match self.0.iter().find(|(name, _)| name.as_bytes() == key) {
            Some((_, role)) => *role,
            None => self.learn(&String::from_utf8_lossy(key)),
        }
    }

    #[cold]
    fn learn(&mut self, key: &str) -> Role {
        let role = match normalise(key).as_str() {
            "hashids" => Role::HashIds,
            "blocksize" => Role::BlockSize,
            normal if INPUT.iter().any(|(name, _)| normalise(name) == normal) => Role::Input,
            normal if OUTPUT.iter().any(|name| normalise(name) == normal) => Role::Output,
            _ => Role::Unused,
        };
        if self.0.len() < KEY_LIMIT && self.0.iter().all(|(name, _)| name != key) {
            self.0.push((key.to_owned(), role));
        }
        role
    }
}

struct ObjectVisitor<'a>(&'a mut Keys);

impl<'de> Visitor<'de> for ObjectVisitor<'_> {
    type Value = Object;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut entries: Map) -> Result<Object, Map::Error> {
        let mut object = Object::default();
        while let Some(role) = entries.next_key_seed(KeyVisitor(self.0))? {
            match role {
                Role::Time => object.time = entries.next_value()?,
                Role::Input => set_length(&mut object.input, entries.next_value()?)?,
                Role::Output => set_length(&mut object.output, entries.next_value()?)?,
                Role::HashIds => object.hash_ids = entries.next_value()?,
                Role::BlockSize => object.block_size = entries.next_value()?,
                Role::Unused => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        Ok(object)
    }
}

fn set_length<E: Error>(length: &mut Scalar, value: Scalar) -> Result<(), E> {
    if matches!(length, Scalar::Missing) {
        *length = value;
    } else if value != Scalar::Missing && value != *length {
        return Err(E::custom("two names for one length disagree"));
    }
    Ok(())
}

struct KeyVisitor<'a>(&'a mut Keys);

impl<'de> DeserializeSeed<'de> for KeyVisitor<'_> {
    type Value = Role;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Role, D::Error> {
        deserializer.deserialize_bytes(self)
    }
}

impl Visitor<'_> for KeyVisitor<'_> {
    type Value = Role;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_bytes<E: Error>(self, key: &[u8]) -> Result<Role, E> {
        Ok(self.0.role(key))
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor)
    }
}

struct ScalarVisitor;

impl Visitor<'_> for ScalarVisitor {
    type Value = Scalar;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a text or null")
    }

    fn visit_unit<E: Error>(self) -> Result<Scalar, E> {
        Ok(Scalar::Missing)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Scalar, E> {
        Ok(Scalar::Number(number as f64))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Scalar, E> {
        Ok(Scalar::Number(number as f64))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Scalar, E> {
        Ok(Scalar::Number(number))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar::Text(text.into()))
    }
}

/// Equal ids stay equal, whether they are written as integers, floats or text.
pub(super) struct HashId(pub u64);

impl<'de> Deserialize<'de> for HashId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IdVisitor).map(Self)
    }
}

struct IdVisitor;

impl Visitor<'_> for IdVisitor {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number or a text")
    }

    fn visit_u64<E: Error>(self, id: u64) -> Result<u64, E> {
        Ok(id)
    }

    fn visit_i64<E: Error>(self, id: i64) -> Result<u64, E> {
        Ok(id as u64)
    }

    /// An id of more than 64 bits arrives as a float, whose low bits as an integer are all zero.
    fn visit_f64<E: Error>(self, id: f64) -> Result<u64, E> {
        Ok(if id.abs() < u64::MAX as f64 { id as i128 as u64 } else { id.to_bits() })
    }

    fn visit_str<E: Error>(self, id: &str) -> Result<u64, E> {
        Ok(id.parse().unwrap_or_else(|_| combine_text(0, id)))
    }
}
