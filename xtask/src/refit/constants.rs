//! The constants that serving points are fitted to, and their priors.
//!
//! Each has one value that all architectures or engines share, and a smaller deviation for each of them.

use serde::Deserialize;
use tokencast::internals;
use tokencast::profile::{Kind, Library};

use super::amount::Amount;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Constant {
    key: String,
    /// The value before any data.
    prior: Amount,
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

/// The parameters of one constant: the shared one, then one for each profile.
pub(super) struct Block<'a> {
    /// The position of the shared one among all parameters.
    pub shared: usize,
    pub kind: Kind,
    pub profiles: &'a [String],
    constant: &'a Constant,
}

impl Constants {
    pub(super) fn built_in() -> Self {
        serde_yaml::from_str(include_str!("constants.yaml")).expect("the list of constants is valid")
    }

    fn sections(&self) -> [(Kind, &Section); 2] {
        [(Kind::Architecture, &self.architectures), (Kind::Software, &self.engines)]
    }

    /// The profiles that hold them.
    pub(super) fn profiles(&self) -> impl Iterator<Item = (Kind, &String)> {
        self.sections().into_iter().flat_map(|(kind, section)| section.profiles.iter().map(move |name| (kind, name)))
    }

    pub(super) fn cover(&self, architecture: &String, software: &String) -> bool {
        self.architectures.profiles.contains(architecture) && self.engines.profiles.contains(software)
    }

    pub(super) fn blocks(&self) -> Vec<Block<'_>> {
        let (mut blocks, mut shared) = (Vec::new(), 0);
        for (kind, section) in self.sections() {
            for constant in &section.constants {
                blocks.push(Block { shared, kind, profiles: &section.profiles, constant });
                shared += 1 + section.profiles.len();
            }
        }
        blocks
    }

    /// The standard deviation of each parameter.
    pub(super) fn priors(&self) -> Vec<f64> {
        let mut priors = Vec::new();
        for block in self.blocks() {
            priors.push(block.constant.shared);
            priors.extend(block.profiles.iter().map(|_| block.constant.own));
        }
        priors
    }

    /// A library in which the constants have the values that these parameters give them.
    pub(super) fn applied(&self, library: &Library, parameters: &[f64]) -> Library {
        let mut library = library.clone();
        for Block { shared, kind, profiles, constant } in self.blocks() {
            for (name, own) in profiles.iter().zip(&parameters[shared + 1..]) {
                let mut profile = internals::profile(&library, kind, name).expect("the listed profiles exist");
                let value = constant.prior.scaled((parameters[shared] + own).exp());
                internals::set(&mut profile, &constant.key, value).expect("the listed keys are paths");
                internals::replace_profile(&mut library, kind, name, profile);
            }
        }
        library
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_gets_the_shared_factor_times_its_own() {
        let constants: Constants = serde_yaml::from_str(
            "architectures: {profiles: [ampere], constants: [{key: routing_skew, prior: 1, shared: 1, own: 2}]}
engines: {profiles: [vllm, sglang], constants: [{key: overheads.step, prior: 100 us, shared: 3, own: 4}]}",
        )
        .unwrap();
        assert_eq!(constants.priors(), [1.0, 2.0, 3.0, 4.0, 4.0]);
        let library = constants.applied(Library::built_in(), &[1.0, 1.0, 2.0, 1.0, 3.0].map(f64::ln));
        let step = |name| internals::profile(&library, Kind::Software, name).unwrap()["overheads"]["step"].clone();
        assert_eq!([step("vllm"), step("sglang")], ["200 us", "600 us"]);
    }

    #[test]
    fn the_listed_constants_are_keys_of_their_profiles() {
        let constants = Constants::built_in();
        let library = constants.applied(Library::built_in(), &vec![0.0; constants.priors().len()]);
        tokencast::Source::open("chat").unwrap().resolve_with(&library).unwrap();
    }
}
