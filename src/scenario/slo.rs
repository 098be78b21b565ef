//! Service-level objectives and their presets.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::json;
use serde_with::skip_serializing_none;
use strum::{EnumString, IntoStaticStr, VariantArray, VariantNames};

use crate::error::{Result, unknown, within};
use crate::units::Time;

const DEFAULT_PERCENTILE: f64 = 95.0;

/// Limits on each request. The SLO is met when `percentile` percent of offered requests meet all of them.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Slo {
    /// Time to first token.
    pub ttft: Option<Time>,
    /// Time to first answer token, after any reasoning.
    pub ttfat: Option<Time>,
    /// The request's mean time per output token.
    pub tpot: Option<Time>,
    /// The request's longest gap between tokens.
    pub itl: Option<Time>,
    /// From sending to the last token.
    pub e2e: Option<Time>,
    /// The time of a whole session or task. It is judged over sessions, at the same percentile.
    pub session: Option<Time>,
    /// From 1 to 100.
    pub percentile: f64,
}

impl Slo {
    /// The limits on one request.
    pub fn limits(&self) -> [Option<Time>; 5] {
        [self.ttft, self.ttfat, self.tpot, self.itl, self.e2e]
    }

    /// Whether it limits any latency. The `batch` preset does not.
    pub fn has_limits(&self) -> bool {
        self.session.is_some() || self.limits().iter().any(Option::is_some)
    }

    /// Whether time in a queue counts against one of its limits.
    pub fn limits_waiting(&self) -> bool {
        [self.ttft, self.ttfat, self.e2e, self.session].iter().any(Option::is_some)
    }

    pub(super) fn check(&self) -> Result<()> {
        within("percentile", self.percentile, 1.0..=100.0)
    }
}

#[derive(Debug, Clone, Copy, EnumString, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Preset {
    Voice,
    Chat,
    Coding,
    Agentic,
    Batch,
}

impl Preset {
    fn slo(self) -> Slo {
        let limits = |first_answer_ms: f64, tokens_per_second: f64| {
            (Some(Time::from_ms(first_answer_ms)), Some(Time::from_secs(1.0 / tokens_per_second)))
        };
        let (ttfat, tpot) = match self {
            Self::Voice => limits(200.0, 100.0),
            Self::Chat => limits(500.0, 30.0),
            Self::Coding => limits(400.0, 80.0),
            Self::Agentic => limits(300.0, 100.0),
            Self::Batch => (None, None),
        };
        Slo { ttft: None, ttfat, tpot, itl: None, e2e: None, session: None, percentile: DEFAULT_PERCENTILE }
    }
}

/// Limits on each request. The SLO is met when `percentile` percent of offered requests meet all of them.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "SloLimits")]
struct Written {
    /// A preset that gives the limits that are not stated here.
    base: Option<String>,
    /// Time to first token.
    ttft: Option<Time>,
    /// Time to first answer token, after any reasoning. Null removes the preset's.
    #[serde(deserialize_with = "serde_with::rust::double_option::deserialize")]
    ttfat: Option<Option<Time>>,
    /// The request's mean time per output token. Null removes the preset's.
    #[serde(deserialize_with = "serde_with::rust::double_option::deserialize")]
    tpot: Option<Option<Time>>,
    /// The request's longest gap between tokens.
    itl: Option<Time>,
    /// From sending to the last token.
    e2e: Option<Time>,
    /// The time of a whole session or task. It is judged over sessions, at the same percentile.
    session: Option<Time>,
    /// Default: 95.
    percentile: Option<f64>,
}

impl Written {
    fn into_slo(self) -> Result<Slo> {
        let preset = match &self.base {
            Some(name) => name.parse().map_err(|_| unknown("preset", name, <Preset as VariantNames>::VARIANTS))?,
            None => Preset::Batch,
        };
        Ok(Slo {
            ttft: self.ttft,
            ttfat: self.ttfat.unwrap_or(preset.slo().ttfat),
            tpot: self.tpot.unwrap_or(preset.slo().tpot),
            itl: self.itl,
            e2e: self.e2e,
            session: self.session,
            percentile: self.percentile.unwrap_or(DEFAULT_PERCENTILE),
        })
    }
}

struct PresetOrLimits;

impl<'de> Visitor<'de> for PresetOrLimits {
    type Value = Written;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a preset, or a section of limits")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Written, E> {
        Ok(Written { base: Some(name.to_owned()), ..Written::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, limits: A) -> Result<Written, A::Error> {
        Written::deserialize(MapAccessDeserializer::new(limits))
    }
}

impl<'de> Deserialize<'de> for Slo {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PresetOrLimits)?.into_slo().map_err(de::Error::custom)
    }
}

impl Serialize for Slo {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        if let Some(&preset) = <Preset as VariantArray>::VARIANTS.iter().find(|preset| preset.slo() == *self) {
            return serializer.serialize_str(preset.into());
        }
        let written = Written {
            base: None,
            ttft: self.ttft,
            ttfat: self.ttfat.map(Some),
            tpot: self.tpot.map(Some),
            itl: self.itl,
            e2e: self.e2e,
            session: self.session,
            percentile: Some(self.percentile).filter(|&percentile| percentile != DEFAULT_PERCENTILE),
        };
        written.serialize(serializer)
    }
}

impl JsonSchema for Slo {
    fn schema_name() -> Cow<'static, str> {
        "Slo".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let preset = json!({"type": "string", "examples": <Preset as VariantNames>::VARIANTS});
        json_schema!({"anyOf": [preset, generator.subschema_for::<Written>()]})
    }
}
