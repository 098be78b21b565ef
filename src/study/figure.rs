//! Single figures of a summary, for tables and confidence intervals.

use strum::{Display, EnumIter};

use crate::metrics::{Interval, Summary};

/// A figure of a summary. It displays as its path in the JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumIter)]
pub(crate) enum Figure {
    #[strum(to_string = "ttft_ms.mean")]
    TtftMean,
    #[strum(to_string = "ttft_ms.p50")]
    TtftP50,
    #[strum(to_string = "ttft_ms.p95")]
    TtftP95,
    #[strum(to_string = "ttft_ms.p99")]
    TtftP99,
    #[strum(to_string = "tpot_ms.mean")]
    TpotMean,
    #[strum(to_string = "tpot_ms.p50")]
    TpotP50,
    #[strum(to_string = "tpot_ms.p95")]
    TpotP95,
    #[strum(to_string = "tpot_ms.p99")]
    TpotP99,
    #[strum(to_string = "e2e_ms.mean")]
    E2eMean,
    #[strum(to_string = "e2e_ms.p50")]
    E2eP50,
    #[strum(to_string = "e2e_ms.p95")]
    E2eP95,
    #[strum(to_string = "e2e_ms.p99")]
    E2eP99,
    #[strum(to_string = "throughput.requests_per_s")]
    RequestRate,
    #[strum(to_string = "throughput.output_tokens_per_s")]
    OutputTokenRate,
    #[strum(to_string = "slo.attainment")]
    Attainment,
    #[strum(to_string = "slo.goodput_per_s")]
    Goodput,
    #[strum(to_string = "cost.usd_per_hour")]
    UsdPerHour,
    #[strum(to_string = "cost.usd_per_million_output_tokens")]
    UsdPerMillionOutputTokens,
}

impl Figure {
    /// Its value, unless the run has no samples of it, no SLO or no price.
    pub(crate) fn of(self, summary: &Summary) -> Option<f64> {
        let all = &summary.overall;
        Some(match self {
            Self::TtftMean => all.ttft_ms?.mean,
            Self::TtftP50 => all.ttft_ms?.p50,
            Self::TtftP95 => all.ttft_ms?.p95,
            Self::TtftP99 => all.ttft_ms?.p99,
            Self::TpotMean => all.tpot_ms?.mean,
            Self::TpotP50 => all.tpot_ms?.p50,
            Self::TpotP95 => all.tpot_ms?.p95,
            Self::TpotP99 => all.tpot_ms?.p99,
            Self::E2eMean => all.e2e_ms?.mean,
            Self::E2eP50 => all.e2e_ms?.p50,
            Self::E2eP95 => all.e2e_ms?.p95,
            Self::E2eP99 => all.e2e_ms?.p99,
            Self::RequestRate => all.throughput.requests_per_s,
            Self::OutputTokenRate => all.throughput.output_tokens_per_s,
            Self::Attainment => all.slo.as_ref()?.attainment,
            Self::Goodput => all.slo.as_ref()?.goodput_per_s,
            Self::UsdPerHour => summary.cost.usd_per_hour?,
            Self::UsdPerMillionOutputTokens => summary.cost.usd_per_million_output_tokens?,
        })
    }

    /// Its confidence interval, if the summary is of several seeds.
    pub(crate) fn interval(self, summary: &Summary) -> Option<Interval> {
        summary.noise.as_ref()?.intervals.get(&self.to_string()).copied()
    }
}
