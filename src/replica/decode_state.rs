//! One request's time in the decode batch. Its course is settled when it joins, so steps do not touch it.

use super::context::{AttentionContext, LinearContext, SUBTOKENS};
use super::speculation::Acceptance;
use crate::random::combine;
use crate::workload::Request;

/// The step count of a milestone that does not lie ahead.
const NEVER: u64 = u64::MAX;

/// Decode steps that a request has had since it joined, and the tokens that they made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Progress {
    pub num_steps: u64,
    pub num_tokens: u32,
}

/// All steps here are values of the batch's step counter.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct DecodeState {
    joined_at: u64,
    /// When its context reaches the model's window or top-k.
    capped_at: u64,
    /// When its first token after the reasoning has been made.
    answers_at: u64,
    ends_at: u64,
    /// Output that it still had to make when it joined.
    num_tokens_left: u32,
    context: LinearContext,
    is_capped: bool,
}

impl DecodeState {
    /// The course of a request that joins at `step`. With `acceptance`, its number of steps is drawn.
    #[inline]
    pub(super) fn new(
        request: &Request,
        num_output_tokens: u32,
        step: u64,
        context_cap: Option<u32>,
        acceptance: Option<&Acceptance>,
    ) -> Self {
        let left = request.output - num_output_tokens;
        let (num_steps, rate) = match acceptance {
            Some(acceptance) => {
                // A first token has no drafts in front of it.
                let undrafted = u32::from(num_output_tokens == 0);
                let drafted = acceptance.steps(left - undrafted, combine(request.key, num_output_tokens.into()));
                let num_steps = undrafted + drafted;
                (u64::from(num_steps), i64::from(left) * SUBTOKENS / i64::from(num_steps))
            }
            None => (left.into(), SUBTOKENS),
        };
        let num_tokens = request.input + num_output_tokens;
        let capped_at = match context_cap {
            Some(cap) if cap > num_tokens => {
                step + (u64::from(cap - num_tokens) * SUBTOKENS as u64).div_ceil(rate as u64)
            }
            _ => NEVER,
        };
        let answers_at = match (request.reasoning + 1).saturating_sub(num_output_tokens) {
            0 => NEVER,
            until_answer => step + (num_steps * u64::from(until_answer)).div_ceil(left.into()),
        };
        Self {
            joined_at: step,
            capped_at,
            answers_at,
            ends_at: step + num_steps,
            num_tokens_left: left,
            context: LinearContext::starting(num_tokens, step, rate),
            is_capped: context_cap.is_some_and(|cap| cap <= num_tokens),
        }
    }

    pub(super) fn joined_at(&self) -> u64 {
        self.joined_at
    }

    pub(super) fn context(&self) -> LinearContext {
        self.context
    }

    pub(super) fn is_capped(&self) -> bool {
        self.is_capped
    }

    #[inline]
    pub(super) fn attention_context(&self, context_cap: Option<u32>) -> AttentionContext {
        let capped = match context_cap {
            None => LinearContext::default(),
            Some(cap) if self.is_capped => LinearContext::starting(cap, 0, 0),
            Some(_) => self.context,
        };
        AttentionContext { full: self.context, capped }
    }

    #[inline]
    pub(super) fn next_milestone(&self) -> u64 {
        self.ends_at.min(self.answers_at).min(self.capped_at)
    }

    pub(super) fn has_ended(&self, step: u64) -> bool {
        self.ends_at <= step
    }

    /// True once: when it is first asked after the answer has begun.
    pub(super) fn pass_answer(&mut self, step: u64) -> bool {
        let reached = self.answers_at <= step;
        if reached {
            self.answers_at = NEVER;
        }
        reached
    }

    /// True once: when it is first asked after the context has reached the cap.
    pub(super) fn pass_cap(&mut self, step: u64) -> bool {
        let reached = self.capped_at <= step;
        if reached {
            self.capped_at = NEVER;
            self.is_capped = true;
        }
        reached
    }

    /// Under speculation, the tokens are taken to be spread evenly over the steps.
    #[inline]
    pub(super) fn progress(&self, step: u64) -> Progress {
        let num_steps = step - self.joined_at;
        let num_tokens = if step == self.ends_at {
            self.num_tokens_left
        } else {
            (u64::from(self.num_tokens_left) * num_steps / (self.ends_at - self.joined_at)) as u32
        };
        Progress { num_steps, num_tokens }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replica::fixtures::request;

    #[test]
    fn milestones_come_at_the_answer_the_cap_and_the_end() {
        let request = Request { reasoning: 4, ..request(100, 31) };
        let mut state = DecodeState::new(&request, 1, 50, Some(111), None);
        // Token 5 is four steps away, a context of 111 ten, and token 31 thirty.
        assert_eq!(state.next_milestone(), 54);
        assert_eq!([53, 54, 54].map(|step| state.pass_answer(step)), [false, true, false]);
        assert_eq!(state.next_milestone(), 60);
        assert_eq!([59, 60, 60].map(|step| state.pass_cap(step)), [false, true, false]);
        assert_eq!(state.next_milestone(), 80);
        let context = state.attention_context(Some(111));
        assert_eq!([context.full.tokens_at(70), context.capped.tokens_at(70)], [121, 111]);
    }

    #[test]
    fn accepted_drafts_shorten_the_course_but_not_the_first_token() {
        let three_per_step = Acceptance::from_survival(vec![1.0, 1.0], 3.0, None);
        let state = DecodeState::new(&request(100, 31), 1, 0, None, Some(&three_per_step));
        assert_eq!(state.next_milestone(), 10);
        assert_eq!(state.progress(4), Progress { num_steps: 4, num_tokens: 12 });
        assert_eq!(state.context().tokens_at(4), 101 + 12);

        let state = DecodeState::new(&request(100, 31), 0, 0, None, Some(&three_per_step));
        assert!(!state.has_ended(10) && state.has_ended(1 + 10));
    }
}
