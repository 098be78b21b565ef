//! What a client measured of one request.

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct RequestTiming {
    pub ttft_ms: Option<f64>,
    pub e2e_ms: Option<f64>,
    pub output_tokens: f64,
}

impl RequestTiming {
    /// By our definition, which needs a second token.
    pub(crate) fn tpot_ms(self) -> Option<f64> {
        let decode_ms = self.e2e_ms? - self.ttft_ms?;
        (self.output_tokens > 1.0).then(|| decode_ms / (self.output_tokens - 1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tpot_leaves_out_the_first_token() {
        let tpot = |output_tokens| RequestTiming { ttft_ms: Some(20.0), e2e_ms: Some(220.0), output_tokens }.tpot_ms();
        assert_eq!((tpot(11.0), tpot(1.0)), (Some(20.0), None));
    }
}
