//! Arrival times: the names that they go by, and their units. A unit that neither name nor value gives is asked for.

use crate::error::{Result, bail};
use crate::input::cell::Notation;
use crate::input::table::normalise;

/// Units of time, in nanoseconds.
pub(super) const SECOND: i64 = 1_000_000_000;
pub(super) const MILLISECOND: i64 = 1_000_000;

/// Normalised names that mean the arrival, the likeliest first.
const NAMES: [&str; 6] = ["arrival", "arrivedat", "arrivaltime", "timestamp", "datetime", "time"];
/// Names that may mean something else. They count only if they hold a date or a time with a known unit.
const LOOSE_NAMES: [&str; 17] = [
    "arrivaltimestamp",
    "requesttimestamp",
    "createdat",
    "created",
    "receivedat",
    "sentat",
    "submittedat",
    "submittime",
    "startedat",
    "starttime",
    "starttimestamp",
    "start",
    "eventtime",
    "unixtime",
    "epoch",
    "ts",
    "date",
];
/// What may follow a name.
const SUFFIXES: [(&[&str], Option<i64>); 7] = [
    (&["s", "sec", "secs", "seconds"], Some(SECOND)),
    (&["ms", "msec", "millis", "milliseconds"], Some(MILLISECOND)),
    (&["us", "µs", "μs", "usec", "micros", "microseconds"], Some(1_000)),
    (&["ns", "nanos", "nanoseconds", "unixnano"], Some(1)),
    (&["min", "minutes"], Some(60 * SECOND)),
    (&["h", "hours"], Some(3_600 * SECOND)),
    (&["", "utc", "iso", "unix", "epoch"], None),
];
/// Unix time from 2014 to 2039, in seconds. The ranges of its four units lie far apart.
const UNIX_SECONDS: std::ops::Range<f64> = 1.4e9..2.2e9;

/// A column or key whose name says that it may hold the arrival.
#[derive(Debug, Clone)]
pub(super) struct TimeField {
    pub name: String,
    /// Its place in [`NAMES`] and then [`LOOSE_NAMES`].
    rank: usize,
    /// Of its numbers. If the name has none, the first number settles it.
    unit: Option<i64>,
    /// The unit that the format documents.
    usual_unit: Option<i64>,
    is_unit_assumed: bool,
}

impl TimeField {
    pub(super) fn named(name: &str) -> Option<Self> {
        let normal = normalise(name);
        NAMES.iter().chain(&LOOSE_NAMES).enumerate().find_map(|(rank, stem)| {
            let suffix = normal.strip_prefix(stem)?;
            let (_, unit) = SUFFIXES.iter().find(|(spellings, _)| spellings.contains(&suffix))?;
            // Vidur's name.
            let usual_unit = (normal == "arrivedat").then_some(SECOND);
            Some(Self { name: name.to_owned(), rank, unit: *unit, usual_unit, is_unit_assumed: false })
        })
    }

    /// The likeliest of these fields that gives a time. Each comes with its text in the first row.
    ///
    /// If none does, one with a sure name is still chosen, so that its rows are refused with their cause.
    pub(super) fn choose<'a>(
        fields: impl IntoIterator<Item = (&'a str, &'a str)>,
        timestamp_unit: Option<i64>,
        notation: &Notation,
    ) -> Option<Self> {
        let mut candidates = Vec::new();
        for (name, text) in fields {
            let Some(mut field) = Self::named(name) else { continue };
            if normalise(name) == "timestamp" {
                field.usual_unit = timestamp_unit;
            }
            let is_sure = field.has_sure_name();
            let gives_time = match notation.real(text) {
                Ok(Some(number)) => field.clone().number(number).is_ok(),
                _ => notation.instant(text) != Ok(None) || is_date_alone(text, notation),
            };
            if gives_time || is_sure {
                candidates.push((!(gives_time || is_sure && text.is_empty()), field));
            }
        }
        let best = candidates.into_iter().min_by_key(|(fails, field)| (*fails, field.rank, field.unit.is_none()));
        best.map(|(_, field)| field)
    }

    pub(super) fn has_sure_name(&self) -> bool {
        self.rank < NAMES.len()
    }

    /// Its numbers were taken as milliseconds only because its format has them.
    pub(super) fn assumes_milliseconds(&self) -> bool {
        self.is_unit_assumed && self.unit == Some(MILLISECOND)
    }

    /// In nanoseconds, or `None` if the text is neither a number nor a date.
    pub(super) fn read(&mut self, text: &str, notation: &Notation) -> Result<Option<i64>> {
        // No number has a fifth character like this, so the usual dates skip the attempt.
        let is_iso_date = text.len() >= 10 && text.as_bytes()[4] == b'-';
        if !is_iso_date && let Some(number) = notation.real(text)? {
            return self.number(number).map(Some);
        }
        Ok(notation.instant(text)?.and_then(|instant| instant.try_into().ok()))
    }

    /// In nanoseconds.
    pub(super) fn number(&mut self, time: f64) -> Result<i64> {
        if self.unit.is_none() {
            self.is_unit_assumed = unix_unit(time).is_none();
            self.unit = unix_unit(time).or(self.usual_unit);
        }
        let Some(unit) = self.unit else {
            bail!("the time `{time}` has no unit; rename `{}` to `arrival_s` or `arrival_ms`", self.name)
        };
        // The whole part is scaled as an integer, since Unix time in nanoseconds has more digits than a float.
        let whole = time as i64;
        let fraction = time - whole as f64;
        let fraction = if fraction == 0.0 { 0 } else { (fraction * unit as f64).round() as i64 };
        match whole.checked_mul(unit).and_then(|whole| whole.checked_add(fraction)) {
            Some(nanoseconds) => Ok(nanoseconds),
            None => bail!(
                "the time `{time}` is centuries away in the unit of `{}`; give the name its real unit, as in \
                 `arrival_ms` or `arrival_us`",
                self.name
            ),
        }
    }
}

fn unix_unit(time: f64) -> Option<i64> {
    [SECOND, MILLISECOND, 1_000, 1].into_iter().find(|&unit| UNIX_SECONDS.contains(&(time * unit as f64 / 1e9)))
}

pub(super) fn is_date_alone(text: &str, notation: &Notation) -> bool {
    !text.contains(':') && notation.instant(&format!("{text} 00:00:00")) != Ok(None)
}

pub(super) fn is_time_of_day(text: &str, notation: &Notation) -> bool {
    text.contains(':') && notation.instant(&format!("2000-01-01 {text}")) != Ok(None)
}

/// Notices dates that were saved without their fractions or their seconds, which turns steady traffic into bursts.
pub(super) struct Rounding {
    /// The largest of [`Self::STEPS`] that has divided every date so far.
    step: Option<i64>,
    previous: i64,
    ties: u64,
}

impl Default for Rounding {
    fn default() -> Self {
        Self { step: Some(Self::STEPS[0]), previous: 0, ties: 0 }
    }
}

impl Rounding {
    const STEPS: [i64; 3] = [3_600 * SECOND, 60 * SECOND, SECOND];

    pub(super) fn add(&mut self, at: i64) {
        let Some(step) = self.step else { return };
        let is_date = UNIX_SECONDS.contains(&(at as f64 / 1e9));
        self.step = Self::STEPS.into_iter().find(|&finer| is_date && finer <= step && at % finer == 0);
        self.ties += u64::from(at == self.previous);
        self.previous = at;
    }

    /// `None` unless most of the rows share their time with the one before.
    pub(super) fn resolution_s(&self, rows: u64) -> Option<f64> {
        self.step.filter(|_| 2 * self.ties > rows).map(|step| (step / SECOND) as f64)
    }
}
