//! One CSV row per request, written as the run goes. It can be replayed as a trace.

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;

use strum::IntoEnumIterator;

use super::text::inert;
use crate::cluster::Observer;
use crate::error::{At, Result};
use crate::metrics::{Ending, Outcome, Phase};
use crate::scenario::Scenario;
use crate::units::Time;

const COLUMNS: [&str; 11] = [
    "arrival_s",
    "input_tokens",
    "output_tokens",
    "status",
    "detail",
    "tenant",
    "retries",
    "ttft_ms",
    "ttfat_ms",
    "tpot_ms",
    "e2e_ms",
];

enum Destination {
    Path(PathBuf),
    File(File),
}

impl Destination {
    /// A run may begin more than once, and only its last pass counts.
    fn emptied(&self) -> io::Result<File> {
        match self {
            Self::Path(path) => File::create(path),
            Self::File(file) => {
                let mut file = file.try_clone()?;
                file.set_len(0)?;
                file.rewind()?;
                Ok(file)
            }
        }
    }
}

/// Writes requests in the order in which they end.
pub struct RequestLog {
    destination: Destination,
    pools: Vec<String>,
    tenants: Vec<String>,
    /// The first failure stays here until [`RequestLog::finish`].
    writer: Option<csv::Result<csv::Writer<File>>>,
}

impl RequestLog {
    /// A log that is created when the run begins.
    pub fn new(path: PathBuf, scenario: &Scenario) -> Self {
        Self::to(Destination::Path(path), scenario)
    }

    /// A log in a file that is already open. What the file held is replaced.
    pub fn in_file(file: File, scenario: &Scenario) -> Self {
        Self::to(Destination::File(file), scenario)
    }

    fn to(destination: Destination, scenario: &Scenario) -> Self {
        let tenants = scenario.all_tenants().iter().map(|(name, _)| inert(name)).collect();
        Self { destination, pools: scenario.pools.keys().map(|name| inert(name)).collect(), tenants, writer: None }
    }

    /// Flushes the file, and reports any failure to write it.
    pub fn finish(self) -> Result<()> {
        self.writer
            .transpose()
            .and_then(|writer| Ok(writer.map_or(Ok(()), |mut writer| writer.flush())?))
            .at("the per-request CSV")
    }
}

impl Observer for RequestLog {
    fn begin(&mut self, _expected: u64) {
        drop(self.writer.take());
        let header = COLUMNS.map(str::to_owned).into_iter().chain(Phase::iter().map(|phase| format!("{phase}_ms")));
        let writer = self.destination.emptied().map(csv::Writer::from_writer).map_err(csv::Error::from);
        self.writer = Some(writer.and_then(|mut writer| writer.write_record(header).map(|()| writer)));
    }

    fn ended(&mut self, outcome: &Outcome) {
        let Some(Ok(writer)) = &mut self.writer else { return };
        let reason = outcome.refusal().map(|reason| reason.to_string());
        let (status, detail) = match outcome.ending {
            Ending::Served(pool) => ("completed", self.pools[pool].as_str()),
            Ending::Cached { wrong } => ("completed", if wrong { "wrong cache hit" } else { "cache hit" }),
            Ending::Refused(refusal) => {
                (if refusal.is_rejection() { "rejected" } else { "failed" }, reason.as_deref().unwrap_or_default())
            }
        };
        // To the nanosecond, and empty for a request that was not served.
        let ms = |time: Time| reason.is_none().then_some((time.0 / 1000) as f64 / 1e6);
        let request = (
            (outcome.sent.0 / 1000) as f64 / 1e9,
            outcome.input_tokens,
            outcome.output_tokens,
            status,
            detail,
            &self.tenants[outcome.tenant],
            outcome.retries,
        );
        let latencies =
            [ms(outcome.ttft()), outcome.ttfat().and_then(ms), outcome.tpot().and_then(ms), ms(outcome.e2e())];
        if let Err(error) = writer.serialize((request, latencies, outcome.phases.into_array().map(ms))) {
            self.writer = Some(Err(error));
        }
    }
}
