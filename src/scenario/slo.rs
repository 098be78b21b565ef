//! Service-level objectives and their presets.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Result, unknown, within};
use crate::input::document::{merge, plain};
use crate::units::Time;

/// Limits on each request. The SLO is met when `percentile` percent of offered requests meet all of them.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Slo {
    /// Time to first token.
    pub ttft: Option<Time>,
    /// Time to first answer token, after any reasoning.
    pub ttfat: Option<Time>,
    /// The request's mean time per output token.
    pub tpot: Option<Time>,
    /// The request's longest gap between tokens.
    pub itl: Option<Time>,
    /// End-to-end latency.
    pub e2e: Option<Time>,
    /// The time of a whole session or task. It is judged over sessions, at the same percentile.
    pub session: Option<Time>,
    /// Default: 95.
    #[serde(default = "default_percentile")]
    pub percentile: f64,
}

fn default_percentile() -> f64 {
    95.0
}

/// A preset's name, or limits with an optional `base`.
#[derive(JsonSchema)]
#[schemars(untagged, rename = "SloOrPreset")]
#[expect(dead_code, reason = "it only describes the file, for the schema")]
pub(super) enum Written {
    Preset(String),
    Limits {
        base: Option<String>,
        #[schemars(flatten)]
        limits: Slo,
    },
}

/// Each preset's limit on the first answer token in milliseconds, and on tokens per second per user.
const PRESETS: [(&str, Option<(u32, f64)>); 5] = [
    ("voice", Some((200, 100.0))),
    ("chat", Some((500, 30.0))),
    ("coding", Some((400, 80.0))),
    ("agentic", Some((300, 100.0))),
    ("batch", None),
];

/// Replaces a preset's name by its limits.
pub(super) fn expand(written: &mut Value) -> Result<()> {
    let Some(name) = (if written.is_string() { Some(&*written) } else { written.get("base") }).map(plain) else {
        return Ok(());
    };
    let Some((_, limits)) = PRESETS.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(&name)) else {
        return Err(unknown("preset", &name, PRESETS.map(|(preset, _)| preset)));
    };
    let mut tree = limits.map_or(
        json!({}),
        |(ttfat, speed)| json!({"ttfat": format!("{ttfat} ms"), "tpot": format!("{} ms", 1000.0 / speed)}),
    );
    if written.is_object() {
        merge(&mut tree, written);
        merge(&mut tree, &json!({"base": null}));
    }
    *written = tree;
    Ok(())
}

impl Slo {
    /// The names of the limits on one request, in the order of [`Slo::limits`].
    pub const METRICS: [&str; 5] = ["ttft", "ttfat", "tpot", "itl", "e2e"];

    /// The limits on one request.
    pub fn limits(&self) -> [Option<Time>; 5] {
        [self.ttft, self.ttfat, self.tpot, self.itl, self.e2e]
    }

    /// Whether it limits any latency. The `batch` preset does not.
    pub fn has_limits(&self) -> bool {
        self.session.is_some() || self.limits().iter().any(Option::is_some)
    }

    pub(super) fn check(&self) -> Result<()> {
        within("percentile", self.percentile, 1.0..=100.0)
    }
}
