//! The report of one run.

use super::words::{self, Tail, cell, count, time};
use super::{Report, Table, run_charts};
use crate::cluster::Run;
use crate::metrics::{Distribution, Group, LongRuns, PhaseSummary, PoolSummary, Stability, Summary};
use crate::scenario::{Measure, Source};
use crate::units::{Bandwidth, Time, Watts, figure, percent};

impl Report {
    /// One run's verdict, latencies, pools and charts.
    pub fn of_run(run: &Run) -> Self {
        let result = &run.summary;
        let mut report = Self {
            title: result.name.clone(),
            answer: answer(result),
            charts: run_charts::all(run),
            ..Self::default()
        };
        report.describe(result);
        report.attach_yaml(
            "scenario.yaml",
            "The scenario as it was run. It gives the same numbers anywhere.",
            &result.scenario,
        );
        report
    }

    /// Adds all that is to be said of one result.
    pub(super) fn describe(&mut self, result: &Summary) {
        self.note(&result.scenario);
        self.tables.push(latencies(result));
        self.tables.extend(groups(result));
        let (all, measured) = (&result.overall, result.measured);
        let part = match measured.mode {
            Measure::Steady => format!("the steady {} of", Time::from_secs(measured.to_s - measured.from_s)),
            Measure::All => "all of".to_owned(),
        };
        let [offered, completed, rejected, failed] =
            [all.requests.offered, all.requests.completed, all.requests.rejected, all.requests.failed].map(count);
        let retries =
            if all.requests.retries > 0 { format!(", {} retries", count(all.requests.retries)) } else { String::new() };
        self.fact(
            "Traffic",
            format!("{}; measured over {part} {}", words::traffic(result, true), Time::from_secs(measured.duration_s)),
        );
        self.fact(
            "Requests",
            format!("{offered} offered: {completed} completed, {rejected} rejected, {failed} failed{retries}"),
        );
        let total: f64 = result.breakdown_ms.values().sum();
        let phases = result.breakdown_ms.iter().filter(|(_, spent)| **spent > 0.0 && **spent >= total * 0.0005);
        let phases: Vec<String> =
            phases.map(|(phase, spent)| format!("{} {}", phase.to_string().replace('_', " "), time(*spent))).collect();
        if !phases.is_empty() {
            self.fact("Time", phases.join(", "));
        }
        self.fact("Cost", cost(result));
        for (name, pool) in &result.pools {
            self.describe_pool(name, pool, result);
        }
        if let Some(link) = &result.kv_transfer {
            let (speed, how) =
                (Bandwidth(link.bandwidth_gb_per_s * 1e9), if link.layerwise { "layer by layer" } else { "whole" });
            let text = format!(
                "{speed} per replica ({}), {}, sent {how}, {} busy",
                link.link,
                time(link.latency_ms),
                percent(link.utilization)
            );
            self.fact("KV link", format!("{text}; the bottleneck is {}", link.bottleneck));
        }
        if let Some(cache) = &result.semantic_cache {
            let saved = cache
                .usd_saved_per_hour
                .map(|usd| format!(", worth {} an hour of inference", words::price(result, Some(usd))));
            self.fact(
                "Cache",
                format!(
                    "{} hits, {} of them wrong{}",
                    count(cache.hits),
                    count(cache.wrong_hits),
                    saved.unwrap_or_default()
                ),
            );
        }
        if let Some(noise) = &result.noise {
            let row = |(path, interval): (&String, &crate::metrics::Interval)| {
                vec![path.clone(), figure(interval.mean), figure(interval.low), figure(interval.high)]
            };
            let title = format!("Over {} seeds", noise.runs);
            self.tables.push(Table::new(
                &title,
                &[&title, "mean", "95% from", "to"],
                noise.intervals.iter().map(row),
                usize::MAX,
            ));
            noise
                .slo_met
                .into_iter()
                .for_each(|met| self.fact("Seeds", format!("the SLO is met on {met} of {}", noise.runs)));
        }
        self.fact("Trust", words::trust(&result.trust));
        self.assumptions.extend(result.assumptions.iter().map(ToString::to_string));
        self.warnings.extend(result.warnings.iter().map(ToString::to_string));
    }

    /// Repeats a scenario's own note.
    pub(super) fn note(&mut self, scenario: &Source) {
        if let Some(note) = scenario.note() {
            self.fact("Note", note.trim());
        }
    }

    fn describe_pool(&mut self, name: &str, pool: &PoolSummary, result: &Summary) {
        let Some(engine) = &pool.engine else {
            return self.fact(
                name,
                format!(
                    "a hosted API, {} an hour, up to {} calls at once",
                    words::price(result, pool.usd_per_hour),
                    count(pool.peak_running)
                ),
            );
        };
        self.fact(name, format!("{}, {engine}", words::pool(pool)));
        let mut memory = format!(
            "KV pool {} tokens, {} used, peak {}; batch up to {}",
            count(pool.kv_tokens),
            percent(pool.kv_use),
            percent(pool.peak_kv_use),
            count(pool.peak_running)
        );
        let extras = [
            (pool.preemptions > 0).then(|| format!("; {} preemptions", count(pool.preemptions))),
            (pool.prefix_hit_rate > 0.0).then(|| format!("; {} prefix hits", percent(pool.prefix_hit_rate))),
            (pool.waiting_for_kv > 0.01)
                .then(|| format!("; bound by KV room {} of the time", percent(pool.waiting_for_kv))),
            (pool.waiting_for_batch > 0.01)
                .then(|| format!("; bound by the batch limit {} of the time", percent(pool.waiting_for_batch))),
        ];
        memory.extend(extras.into_iter().flatten());
        self.fact("", memory);
        let bound = |(name, phase): (&str, &Option<PhaseSummary>)| {
            phase
                .as_ref()
                .map(|phase| format!("{name} bound by {} ({}); ", phase.bound, percent(phase.causes[phase.bound])))
        };
        let bounds: String =
            [("prefill", &pool.prefill), ("decode", &pool.decode)].into_iter().filter_map(bound).collect();
        self.fact(
            "",
            format!("{bounds}MFU {}, MBU {}", percent(pool.compute_utilization), percent(pool.bandwidth_utilization)),
        );
    }
}

/// Where long runs overturn a run's own verdict, theirs comes first.
fn answer(result: &Summary) -> Vec<String> {
    let own = verdict(result);
    let Some(LongRuns { holds, seeds, requests, failure }) = &result.long_runs else { return vec![own] };
    let requests = count(*requests);
    let long = match failure {
        Some(failure) => format!("It does not hold in the long run: over {requests} requests, {failure}."),
        None => format!("It holds in the long run, on {seeds} fresh seeds of {requests} requests each."),
    };
    let agrees = result.overall.slo.as_ref().is_some_and(|slo| slo.met == *holds);
    if agrees { vec![own, long] } else { vec![long, format!("This shorter run alone says otherwise. {own}")] }
}

fn verdict(result: &Summary) -> String {
    let all = &result.overall;
    if all.requests.completed == 0 {
        return "No request was served.".to_owned();
    }
    let load = match result.load {
        Stability::Stable => "Stable".to_owned(),
        Stability::Overloaded if result.overloaded_pools.is_empty() => "OVERLOADED".to_owned(),
        Stability::Overloaded => format!("OVERLOADED in pool {}", result.overloaded_pools.join(" and ")),
        Stability::Down => {
            let [completed, offered] = [all.requests.completed, all.requests.offered].map(count);
            let reason = all.requests.commonest_refusal().map(|reason| format!(" ({reason})")).unwrap_or_default();
            return format!("DOWN: the service answers only {completed} of {offered} requests{reason}.");
        }
    };
    let estimate = if result.trust.estimates.is_empty() { "" } else { " (an estimate)" };
    let slo = all.slo.as_ref().map(|slo| match slo.worst().filter(|_| !slo.met) {
        Some(limit) => format!(
            " The SLO is missed, mostly on {}: {} of requests meet it, and {}% have to.",
            limit.to_string().replace('_', " "),
            percent(slo.attainment),
            slo.percentile
        ),
        None => format!(
            " The SLO is met by {} of requests: a goodput of {}/s.",
            percent(slo.attainment),
            figure(slo.goodput_per_s)
        ),
    });
    let [requests, tokens] = [all.throughput.requests_per_s, all.throughput.output_tokens_per_s].map(figure);
    format!("{load}: {requests} requests/s and {tokens} output tokens/s{estimate}.{}", slo.unwrap_or_default())
}

fn cost(result: &Summary) -> String {
    let cost = result.cost;
    let money = cost.usd_per_hour.map_or_else(
        || "no known price; set `usd_per_hour` on the hardware".to_owned(),
        |hourly| {
            format!(
                "{} an hour, {} per million output tokens",
                words::price(result, Some(hourly)),
                words::price(result, cost.usd_per_million_output_tokens)
            )
        },
    );
    let energy = cost.kilowatts.map(|power| {
        format!("; {}, {} kWh per million", Watts(power * 1e3), cell(cost.kwh_per_million_output_tokens, figure))
    });
    money + &energy.unwrap_or_default()
}

fn latencies(result: &Summary) -> Table {
    let all = &result.overall;
    let row = |name: &str, distribution: Option<Distribution>, write: fn(f64) -> String| {
        distribution.map(|of| {
            std::iter::once(name.to_owned())
                .chain([of.mean, of.p50, of.p90, of.p95, of.p99, of.max].map(write))
                .collect()
        })
    };
    let rows = [
        row("TTFT", all.ttft_ms, time),
        row("First answer token", all.ttfat_ms.filter(|_| all.ttfat_ms != all.ttft_ms), time),
        row("TPOT", all.tpot_ms, time),
        row("ITL", result.itl_ms, time),
        row("End to end", all.e2e_ms, time),
        row("Whole task", all.session_ms, time),
        row("Tokens/s per user", all.tokens_per_s_per_user, figure),
    ];
    Table::new("Latency", &["", "mean", "p50", "p90", "p95", "p99", "max"], rows.into_iter().flatten(), usize::MAX)
}

/// The tables of requests that are reported apart.
fn groups(result: &Summary) -> Vec<Table> {
    let tail = Tail::of(Some(result));
    let table = |title: &str, groups: Vec<(String, &Group)>, printed: usize| Table {
        title: format!("By {title}"),
        header: [title, "requests", "not served"].map(str::to_owned).into_iter().chain(tail.header()).collect(),
        rows: groups
            .into_iter()
            .map(|(name, group)| {
                [name, count(group.requests.offered), count(group.requests.offered - group.requests.completed)]
                    .into_iter()
                    .chain(tail.cells(group))
                    .collect()
            })
            .collect(),
        printed,
    };
    let cache = result
        .semantic_cache
        .iter()
        .flat_map(|cache| [("hits".to_owned(), &cache.hit), ("misses".to_owned(), &cache.miss)]);
    let class = |class: &crate::metrics::PromptClass| {
        vec![
            format!("{} to {}", count(class.from_tokens), count(class.to_tokens)),
            count(class.requests),
            time(class.ttft_ms.p50),
            time(tail.value(class.ttft_ms)),
        ]
    };
    vec![
        table("tenant", result.tenants.iter().map(|(name, group)| (name.clone(), group)).collect(), 12),
        table(
            "pool",
            result.pools.iter().filter_map(|(name, pool)| Some((name.clone(), pool.served.as_deref()?))).collect(),
            12,
        ),
        table("cache", cache.collect(), 2),
        table(
            "window",
            result
                .windows
                .iter()
                .map(|window| (format!("from {}", time(window.from_s * 1e3)), &window.results))
                .collect(),
            0,
        ),
        Table::new(
            "TTFT by prompt length",
            &["prompt tokens", "requests", "p50", &tail.to_string()],
            result.ttft_by_prompt.iter().map(class),
            0,
        ),
    ]
}
