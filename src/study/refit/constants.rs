//! The constants that serving points are fitted to, and their priors.
//!
//! Each has one value that all architectures or engines share, and a smaller deviation for each of them.

use serde::Deserialize;
use serde_json::Value;

use crate::input::document::{self, parse_yaml, plain};
use crate::input::typed;
use crate::profile::{Kind, Library};
use crate::units::{significant, split_quantity};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Constant {
    key: String,
    /// The value before any data.
    prior: Value,
    /// Standard deviations of the logarithm: of the shared value, and of each profile's own deviation.
    shared: f64,
    own: f64,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    profiles: Vec<String>,
    constants: Vec<Constant>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Constants {
    architectures: Section,
    engines: Section,
}

/// A value times a factor, in the same unit.
pub(super) fn scaled(value: &Value, factor: f64) -> Value {
    let text = plain(value);
    let (amount, unit) = split_quantity(&text).expect("a fitted constant is a number");
    let amount = significant(amount * factor, 3);
    if unit.is_empty() { amount.into() } else { format!("{amount} {unit}").into() }
}

impl Constants {
    pub(super) fn built_in() -> Self {
        parse_yaml(include_str!("constants.yaml"))
            .and_then(|tree| typed(&tree))
            .expect("the list of constants is valid")
    }

    fn sections(&self) -> [(Kind, &Section); 2] {
        [(Kind::Architecture, &self.architectures), (Kind::Software, &self.engines)]
    }

    fn each(&self) -> impl Iterator<Item = (Kind, &Section, &Constant)> {
        self.sections()
            .into_iter()
            .flat_map(|(kind, section)| section.constants.iter().map(move |constant| (kind, section, constant)))
    }

    /// The profiles that hold them.
    pub(super) fn profiles(&self) -> impl Iterator<Item = (Kind, &String)> {
        self.sections().into_iter().flat_map(|(kind, section)| section.profiles.iter().map(move |name| (kind, name)))
    }

    pub(super) fn covers(&self, [architecture, engine]: &[String; 2]) -> bool {
        self.architectures.profiles.contains(architecture) && self.engines.profiles.contains(engine)
    }

    /// For each constant, the position of its shared parameter, and the profiles whose parameters follow it.
    pub(super) fn blocks(&self) -> impl Iterator<Item = (usize, &[String])> {
        self.each().scan(0, |next, (_, section, _)| {
            Some((std::mem::replace(next, *next + 1 + section.profiles.len()), &section.profiles[..]))
        })
    }

    pub(super) fn priors(&self) -> Vec<f64> {
        self.each()
            .flat_map(|(_, section, constant)| {
                std::iter::once(constant.shared).chain(section.profiles.iter().map(|_| constant.own))
            })
            .collect()
    }

    /// A library in which the constants have the values that these parameters give them.
    pub(super) fn applied(&self, library: &Library, parameters: &[f64]) -> Library {
        let mut library = library.clone();
        for ((kind, _, constant), (first, profiles)) in self.each().zip(self.blocks()) {
            for (name, own) in profiles.iter().zip(&parameters[first + 1..]) {
                let mut tree = library.file(kind, name).expect("the listed profiles exist").clone();
                document::set(&mut tree, &constant.key, scaled(&constant.prior, (parameters[first] + own).exp()))
                    .expect("the listed keys are paths");
                library.replace(kind, name, tree);
            }
        }
        library
    }
}
