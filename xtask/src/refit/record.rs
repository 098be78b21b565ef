//! The cross-validated errors that summaries quote.

use tokencast::internals::{ClassError, LEAST_POINTS, Record, significant};
use tokencast::study::{Errors, Label, Latency, Validation};

pub(super) fn of(validation: &Validation) -> Record {
    let mut record = Record::default();
    for (hardware, errors) in &validation.summary.by[&Label::Hardware] {
        if points_with_tpot(errors) >= LEAST_POINTS {
            record.hardware.push(hardware.clone());
        }
    }
    for (class, errors) in &validation.summary.by[&Label::Class] {
        let points = points_with_tpot(errors);
        if points >= LEAST_POINTS {
            let error = |latency: Latency| errors.typical(&latency.metrics()).map(|error| significant(error, 2));
            let class_error = ClassError { points, tpot: error(Latency::Tpot), ttft: error(Latency::Ttft) };
            record.classes.insert(class.clone(), class_error);
        }
    }
    record
}

fn points_with_tpot(errors: &Errors) -> usize {
    let spreads = Latency::Tpot.metrics().into_iter().filter_map(|metric| errors.errors.get(&metric));
    spreads.map(|spread| spread.points).max().unwrap_or(0)
}
