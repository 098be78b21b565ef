//! The errors of the shipped constants on the published points, beside those of the best peer.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use tokencast::study::{Measurement, Metric, Metrics, Study, validate};

use super::row::{self, median_size};

struct Column {
    title: &'static str,
    metric: Metric,
    /// It covers only the points that the peer can run.
    peers_rows: bool,
    /// A little above the figure in docs/accuracy.md.
    limit: f64,
}

const COLUMNS: [Column; 5] = [
    Column { title: "TPOT, peer's rows", metric: Metric::TpotMeanMs, peers_rows: true, limit: 0.074 },
    Column { title: "TTFT, peer's rows", metric: Metric::TtftMeanMs, peers_rows: true, limit: 0.235 },
    Column { title: "TPOT, all", metric: Metric::TpotMeanMs, peers_rows: false, limit: 0.078 },
    Column { title: "p99 TPOT, all", metric: Metric::TpotP99Ms, peers_rows: false, limit: 0.165 },
    Column { title: "TTFT, all", metric: Metric::TtftMeanMs, peers_rows: false, limit: 0.245 },
];

#[derive(Deserialize)]
struct PointError {
    id: String,
    error: Metrics,
}

#[derive(Deserialize)]
struct Validated {
    points: Vec<PointError>,
}

#[derive(Deserialize)]
struct Refitted {
    other_deployments: Validated,
    other_models: Validated,
}

/// The peer's predictions, by the point's `id`.
struct Peer(HashMap<String, Metrics>);

impl Peer {
    fn read(path: &Path) -> Result<Self> {
        let mut predictions = HashMap::new();
        for record in csv::Reader::from_path(path)?.deserialize() {
            let (id, _peer, ttft, tpot): (String, String, f64, f64) = record?;
            predictions.insert(id, Metrics::from([(Metric::TtftMeanMs, ttft), (Metric::TpotMeanMs, tpot)]));
        }
        Ok(Self(predictions))
    }

    fn own_error(&self, points: &[Measurement], metric: Metric) -> f64 {
        let error = |point: &Measurement| Some(self.0.get(&point.id)?[&metric] / point.measured.get(&metric)? - 1.0);
        median_size(points.iter().filter_map(error))
    }

    /// Our error in each column.
    fn our_errors(&self, points: &[PointError]) -> [f64; 5] {
        COLUMNS.map(|column| {
            let counted = points.iter().filter(|point| !column.peers_rows || self.0.contains_key(&point.id));
            median_size(counted.filter_map(|point| point.error.get(&column.metric).copied()))
        })
    }
}

/// Prints the table. True if every point runs, and every column is within its limit.
pub(super) fn check(points: &[Measurement], peer: &Path, refit: Option<&Path>) -> Result<bool> {
    let peer = Peer::read(peer).with_context(|| peer.display().to_string())?;
    println!("| | {} |\n|---|{}", COLUMNS.map(|column| column.title).join(" | "), "---|".repeat(COLUMNS.len()));
    let shared = COLUMNS.iter().filter(|column| column.peers_rows);
    row::print("AIConfigurator 0.12", &shared.map(|column| peer.own_error(points, column.metric)).collect::<Vec<_>>());

    let validation = validate(points, Study::default());
    let skipped = validation.summary.all.skipped;
    let errors = validation.points.into_iter().map(|point| PointError { id: point.id, error: point.error });
    let fitted = peer.our_errors(&errors.collect::<Vec<_>>());
    row::print("tokencast, fitted", &fitted);
    if let Some(path) = refit {
        let place = || path.display().to_string();
        let refitted: Refitted =
            serde_json::from_slice(&std::fs::read(path).with_context(place)?).with_context(place)?;
        row::print("tokencast, deployment left out", &peer.our_errors(&refitted.other_deployments.points));
        row::print("tokencast, model left out", &peer.our_errors(&refitted.other_models.points));
    }
    println!("{skipped} of {} points were skipped", points.len());
    Ok(skipped == 0 && fitted.into_iter().zip(COLUMNS).all(|(error, column)| error <= column.limit))
}
