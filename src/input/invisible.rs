//! Characters that look like a space, or like nothing, and that YAML does not take for one. Pasted text has them.

use serde_json::Value;

use crate::error::{Error, Result};
use crate::units::split_quantity;

/// The keys whose values are the user's own prose.
const PROSE: [&str; 3] = ["name", "note", "sources"];

fn kind(character: char) -> Option<&'static str> {
    match character {
        '\t' => Some("a tab"),
        '\u{a0}' | '\u{2007}' | '\u{202f}' => Some("a no-break space"),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => Some("an invisible character"),
        _ if character.is_whitespace() && !character.is_ascii() => Some("a typographic space"),
        _ => None,
    }
}

fn is_invisible(character: char) -> bool {
    kind(character).is_some()
}

/// Names the first such character, outside comments, on the lines that `is_suspect` picks by their number and text.
fn advice(text: &str, is_suspect: impl Fn(usize, &str) -> bool) -> Option<String> {
    let uncommented = text.lines().map(|line| line.split('#').next().unwrap_or_default());
    (1..).zip(uncommented).filter(|(number, line)| is_suspect(*number, line)).find_map(|(number, line)| {
        let (column, character) = (1..).zip(line.chars()).find(|(_, character)| is_invisible(*character))?;
        Some(format!(
            "line {number} has {} (U+{:04X}) at column {column}; YAML needs plain spaces",
            kind(character)?,
            u32::from(character)
        ))
    })
}

/// A parser's failure, with its likely cause if that came with pasting. The parser may fail lines below the cause.
pub(super) fn explain(failure: &serde_yaml::Error, text: &str) -> Error {
    if let Some(index) = text.lines().position(|line| line.starts_with("```")) {
        return Error::invalid(format!("line {} is a Markdown code fence; remove it", index + 1));
    }
    let failed_on = failure.location().map(|place| place.line());
    let cause = advice(text, |number, _| Some(number) == failed_on).or_else(|| advice(text, |_, _| true));
    Error::invalid(cause.map_or_else(|| failure.to_string(), |cause| format!("{failure}; {cause}")))
}

/// Refuses a document in which such a character has become part of a key or a name. `tree` was parsed from `text`.
pub(super) fn check(tree: &Value, text: &str) -> Result<()> {
    let Some(word) = spoilt_word(tree) else { return Ok(()) };
    // A word that runs over several lines is on none of them whole.
    let cause = advice(text, |_, line| line.contains(word)).or_else(|| advice(text, |_, _| true));
    cause.map_or(Ok(()), |cause| Err(Error::invalid(cause)))
}

fn spoilt_word(tree: &Value) -> Option<&str> {
    match tree {
        Value::String(text) => {
            let is_quantity =
                split_quantity(text).is_some_and(|(_, unit)| !unit.is_empty() && !unit.contains(is_invisible));
            (is_spoilt(text) && !is_quantity).then_some(text)
        }
        Value::Array(items) => items.iter().find_map(spoilt_word),
        Value::Object(entries) => entries.iter().find_map(|(key, value)| match key.as_str() {
            key if is_spoilt(key) => Some(key),
            key if PROSE.contains(&key) => None,
            _ => spoilt_word(value),
        }),
        _ => None,
    }
}

/// It has such a character where YAML's own spaces go. Between two words, one is the user's text.
fn is_spoilt(word: &str) -> bool {
    let after_marks = word.split(':').skip(1).chain(word.strip_prefix('-'));
    word.ends_with(is_invisible) || after_marks.chain([word]).any(|rest| rest.starts_with(is_invisible))
}
