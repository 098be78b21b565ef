//! A profile that was looked up, and remembers how the user named it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::engine::{Engine, EngineSettings};
use super::hardware::Hardware;
use super::library::Library;
use super::model::Model;
use super::reference::Reference;
use crate::error::Result;
use crate::input::document::difference;
use crate::input::typed;

/// A checked profile. It derefs to its figures, and is cheap to clone.
///
/// A scenario is written with the user's own short reference, not with every figure. An engine may be edited in place,
/// and its changed keys are then written on top of that reference.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile<T> {
    reference: Arc<Reference>,
    /// What `reference` gives.
    original: Arc<T>,
    current: Arc<T>,
}

impl<T> Profile<T> {
    fn new(reference: &Reference, figures: T) -> Self {
        let original = Arc::new(figures);
        Self { reference: Arc::new(reference.clone()), current: Arc::clone(&original), original }
    }
}

impl<T> Deref for Profile<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.current
    }
}

impl DerefMut for Profile<Engine> {
    fn deref_mut(&mut self) -> &mut Engine {
        Arc::make_mut(&mut self.current)
    }
}

impl Profile<Model> {
    pub(crate) fn model(reference: &Reference, library: &Library) -> Result<Self> {
        let model: Model = typed(&library.model(&reference.0)?)?;
        model.check()?;
        Ok(Self::new(reference, model))
    }

    pub(crate) fn reference(&self) -> Reference {
        Reference::clone(&self.reference)
    }
}

impl Profile<Hardware> {
    pub(crate) fn hardware(reference: &Reference, library: &Library) -> Result<Self> {
        let hardware: Hardware = typed(&library.hardware(&reference.0)?)?;
        hardware.check()?;
        Ok(Self::new(reference, hardware))
    }

    pub(crate) fn reference(&self) -> Reference {
        Reference::clone(&self.reference)
    }
}

impl Profile<Engine> {
    /// A reference that names no base builds on `default`, the hardware's own engine.
    pub(crate) fn engine(reference: &Reference, default: &str, library: &Library) -> Result<Self> {
        let engine: Engine = typed(&library.engine(&reference.0, &json!(default))?)?;
        engine.check()?;
        Ok(Self::new(reference, engine))
    }

    /// A reference that gives the engine as it is now.
    pub(crate) fn reference(&self) -> Reference {
        if Arc::ptr_eq(&self.original, &self.current) {
            return Reference::clone(&self.reference);
        }
        self.reference.overridden(changes(&*self.original, &*self.current))
    }

    /// The settings that the pool's own `engine` section states, whatever has been edited since.
    pub fn stated(&self) -> EngineSettings {
        self.reference.stated()
    }
}

fn changes<T: Serialize>(before: &T, after: &T) -> serde_json::Map<String, serde_json::Value> {
    difference(&json!(before), &json!(after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_engine_is_written_as_its_reference_and_the_changed_keys() {
        let look_up = |reference: &Reference| Profile::engine(reference, "vllm", Library::built_in()).unwrap();
        let mut engine = look_up(&Reference(json!({"base": "sglang", "kv_tokens": 4096})));
        (engine.max_batch_size, engine.kv_tokens) = (Some(7), None);
        assert_eq!(engine.reference().0, json!({"base": "sglang", "kv_tokens": null, "max_batch_size": 7}));
        assert_eq!(*look_up(&engine.reference()), *engine);
        assert_eq!((engine.stated().kv_tokens, engine.stated().max_batch_size), (Some(4096), None));
    }
}
