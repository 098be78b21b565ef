//! One line of a JSON trace, read without building its tree.

use std::fmt;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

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

#[derive(Default)]
pub(super) struct Object {
    pub time: Value,
    pub input: Value,
    pub output: Value,
    pub hash_ids: Option<Vec<HashId>>,
    pub block_size: Option<std::num::NonZeroU32>,
}

/// The keys that a file has shown so far, and what each means.
#[derive(Default)]
pub(super) struct Keys(IndexMap<String, Role, FxBuildHasher>);

impl Keys {
    pub(super) fn with_time(name: &str) -> Self {
        Self([(name.to_owned(), Role::Time)].into_iter().collect())
    }

    pub(super) fn parse(&mut self, line: &[u8]) -> serde_json::Result<Object> {
        let mut parser = serde_json::Deserializer::from_slice(line);
        let object = parser.deserialize_map(ObjectVisitor(self))?;
        parser.end().map(|()| object)
    }

    pub(super) fn unused(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|(_, role)| **role == Role::Unused).map(|(name, _)| name)
    }

    fn role(&mut self, key: &str) -> Role {
        if let Some(&role) = self.0.get(key) {
            return role;
        }
        let role = match normalise(key).as_str() {
            "hashids" => Role::HashIds,
            "blocksize" => Role::BlockSize,
            normal if INPUT.iter().any(|(name, _)| normalise(name) == normal) => Role::Input,
            normal if OUTPUT.iter().any(|name| normalise(name) == normal) => Role::Output,
            _ => Role::Unused,
        };
        if self.0.len() < KEY_LIMIT {
            self.0.insert(key.to_owned(), role);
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

fn set_length<E: Error>(length: &mut Value, value: Value) -> Result<(), E> {
    if length.is_null() {
        *length = value;
    } else if !value.is_null() && value != *length {
        return Err(E::custom("two names for one length disagree"));
    }
    Ok(())
}

struct KeyVisitor<'a>(&'a mut Keys);

impl<'de> DeserializeSeed<'de> for KeyVisitor<'_> {
    type Value = Role;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Role, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyVisitor<'_> {
    type Value = Role;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<Role, E> {
        Ok(self.0.role(key))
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
