//! The report of `plan`.

use super::chart::{Axis, Body, Chart, Panel, Series, Spacing, Style};
use super::text::sentences;
use super::words::{self, Tail, count};
use super::{Report, Table, run_charts};
use crate::study::{Candidate, Planned};
use crate::units::figure;

impl Report {
    /// The winner with its launch commands, the runners-up, and what was ruled out.
    pub fn of_plan(plan: &Planned) -> Self {
        let mut report =
            Self { title: plan.name.clone(), assumptions: sentences(&plan.assumptions), ..Self::default() };
        let ruled_out = plan.ruled_out.iter().map(|(design, reason)| vec![design.clone(), reason.to_string()]);
        let ruled_out =
            Table::new("Ruled out", &["ruled out", "reason"], ruled_out, if plan.best.is_some() { 0 } else { 8 });
        let Some(best) = &plan.best else {
            return Self { answer: sentences(&plan.infeasible), tables: vec![ruled_out], ..report };
        };
        report.answer = answer(plan, best);
        report.tables.push(candidates(plan, best));
        report.describe(&best.result);
        report.tables.iter_mut().skip(1).for_each(|table| table.printed = 0);
        report.tables.push(ruled_out);
        for (pool, command) in &plan.launch {
            report.fact("Launch", if plan.launch.len() > 1 { format!("{pool}: {command}") } else { command.clone() });
        }
        let setup = format!("{}; {}", plan.name, words::traffic(&best.result, best.max_load.is_none()));
        let leaders: Vec<_> =
            plan.candidates.iter().take(6).map(|candidate| (candidate.name.clone(), &candidate.result)).collect();
        report
            .charts
            .extend([frontier(plan, best, &setup), run_charts::breakdown(&leaders, &setup)].into_iter().flatten());
        report.attach_yaml("scenario.yaml", "The winner, ready for `tokencast run`.", &best.scenario);
        report
    }
}

fn answer(plan: &Planned, best: &Candidate) -> Vec<String> {
    let price = best.usd_per_hour.map_or_else(
        || "of no known price".to_owned(),
        |usd| format!("at {} an hour", words::price(&best.result, Some(usd))),
    );
    let size = format!("{}: {} devices {price}", best.name, count(best.devices));
    let mut answer = vec![match best.max_load {
        Some(load) => format!("The most within the budget is {load} on {size}."),
        None => format!("The cheapest design for {} is {size}.", plan.stated),
    }];
    let range = match plan.device_range {
        Some((fewest, Some(most))) if fewest == most => {
            " Its size stays the same within the model's typical error.".to_owned()
        }
        Some((fewest, Some(most))) => {
            format!(" Within the model's typical error, it takes {} to {} devices.", count(fewest), count(most))
        }
        Some((fewest, None)) => format!(
            " Within the model's typical error, it takes {} devices, or no size within reach is enough.",
            count(fewest)
        ),
        None => String::new(),
    };
    answer.push(format!("It holds in the long run, on {} fresh seeds.{range}", best.confirmed_on_seeds));
    if let Some(other) = plan.candidates.iter().find(|other| other.mode != best.mode) {
        let worth = other.max_load.map_or_else(
            || {
                format!(
                    "{} devices at {} an hour",
                    count(other.devices),
                    words::price(&other.result, other.usd_per_hour)
                )
            },
            |load| load.to_string(),
        );
        answer.push(format!("The best {} design is {}: {worth}.", other.mode, other.name));
    }
    let unpriced =
        plan.candidates.iter().filter_map(|candidate| Some((candidate, candidate.break_even_usd_per_device_hour?)));
    if let Some((candidate, price)) = unpriced.max_by(|a, b| a.1.total_cmp(&b.1)) {
        answer.push(format!(
            "{} has no known price, and breaks even at {} per device-hour.",
            candidate.name,
            words::usd(price)
        ));
    }
    answer
}

fn candidates(plan: &Planned, best: &Candidate) -> Table {
    let tail = Tail::of(Some(&best.result));
    let row = |candidate: &Candidate| {
        let [ttft, tpot, _, _, attainment] = tail.cells(&candidate.result.overall);
        let marks = [
            (candidate.confirmed_on_seeds > 0).then(|| "confirmed".to_owned()),
            candidate.on_frontier.then(|| "frontier".to_owned()),
            candidate.break_even_usd_per_device_hour.map(|price| format!("breaks even at {}", words::usd(price))),
        ];
        let mut row = vec![
            candidate.name.clone(),
            count(candidate.devices),
            words::price(&candidate.result, candidate.usd_per_hour),
        ];
        row.extend(candidate.max_load.map(|load| figure(load.amount)).into_iter().chain([
            ttft,
            tpot,
            attainment,
            marks.into_iter().flatten().collect::<Vec<_>>().join(", "),
        ]));
        row
    };
    let [ttft, tpot, _, _, attainment] = tail.header();
    let header = ["design", "devices", "$/h"]
        .into_iter()
        .map(str::to_owned)
        .chain(best.max_load.map(|load| load.unit.to_string()))
        .chain([ttft, tpot, attainment, String::new()]);
    Table {
        title: "Candidates".to_owned(),
        header: header.collect(),
        rows: plan.candidates.iter().map(row).collect(),
        printed: 8,
    }
}

fn frontier(plan: &Planned, best: &Candidate, setup: &str) -> Option<Chart> {
    let (label, cost): (_, fn(&Candidate) -> Option<f64>) = match (best.usd_per_hour, best.max_load) {
        (None, _) => ("Devices", |candidate| Some(candidate.devices.into())),
        (_, None) => ("Cost ($/h)", |candidate| candidate.usd_per_hour),
        _ => ("$ per million output tokens", |candidate| candidate.result.cost.usd_per_million_output_tokens),
    };
    let place = |candidate: &Candidate| Some((candidate.result.overall.e2e_ms?.p95 / 1e3, cost(candidate)?));
    let mut edge: Vec<(f64, f64)> =
        plan.candidates.iter().filter(|candidate| candidate.on_frontier).filter_map(place).collect();
    edge.sort_by(|a, b| a.0.total_cmp(&b.0));
    let dots =
        plan.candidates.iter().take(12).map(|candidate| Series::new(&candidate.name, Style::Dots, place(candidate)));
    let edge = (edge.len() > 1).then(|| Series::new("frontier", Style::Guide, edge));
    let series = edge.into_iter().chain(dots).chain([Series::new("the answer", Style::Ring, place(best))]).collect();
    let panel = Panel {
        x: Axis::new("End-to-end latency, p95 (s)", Spacing::Auto),
        y: Axis::new(label, Spacing::Auto),
        series,
    };
    Chart::new(
        "cost-vs-latency",
        "Cost against latency, of designs that meet the SLO",
        setup,
        Body::Panels(vec![panel]),
    )
}
